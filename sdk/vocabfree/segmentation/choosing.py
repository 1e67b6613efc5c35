"""Which few names an image needs, and each cell's share in them."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, Indices, softmax
from vocabfree.naming.pool import SCALE
from vocabfree.segmentation.everyday import Entry
from vocabfree.segmentation.patches import GRID, Cells

_NAME_COST = 0.01  # in logits, on average over a panel's cells
_MOST_NAMES = 32
_STUFF_PRIOR = 2.5  # a thing's meaning leaks into the patches around it, and that of stuff does not
_PART_PRIOR = -1.0
_SPREADS = 3
_LEAST_COHESION = 0.0
_TAUGHT_MARGIN = 2.0
_LOOKS_DISCOUNT = 0.0


def logits_of(vectors: Floats, entries: Sequence[Entry]) -> Floats:
    """(vectors, entries). The evidence for an entry's looks adds up."""
    rows = np.stack([vector for entry in entries for vector in entry.looks.values()])
    counts = np.array([len(entry.looks) for entry in entries])
    by_look = SCALE * (rows @ vectors.T)
    top = by_look.max(axis=0)
    summed = np.add.reduceat(np.exp((by_look - top).clip(-60)), counts.cumsum() - counts)
    priors = np.array([entry.prior + _STUFF_PRIOR * entry.is_stuff for entry in entries]) - _LOOKS_DISCOUNT * np.log(
        counts
    )
    return np.asarray((np.log(summed) + top).T + priors.astype(np.float32), np.float32)


def choose_names(cells: Cells, entries: Sequence[Entry]) -> list[Entry]:
    """Each name has to explain its cells better than the others would. So of two synonyms, only one is chosen."""
    logits = logits_of(cells.vectors, entries)
    contenders = np.flatnonzero((logits >= logits.max(axis=1, keepdims=True) - 1).any(axis=0))
    return [entries[each] for each in contenders[_cover(logits[:, contenders], _NAME_COST * GRID**2)]]


def _cover(logits: Floats, cost: float) -> Indices:
    chosen = [int(logits.sum(axis=0).argmax())]
    while len(chosen) < _MOST_NAMES:
        gains = (logits - logits[:, chosen].max(axis=1, keepdims=True)).clip(0).sum(axis=0)
        if gains.max() < cost:
            break
        chosen.append(int(gains.argmax()))
    while len(chosen) > 1:  # later names may have made an earlier one needless
        leads = np.diff(np.sort(logits[:, chosen], axis=1)[:, -2:]).ravel()
        losses = np.bincount(logits[:, chosen].argmax(axis=1), leads, len(chosen))
        if losses.min() >= cost:
            break
        chosen.pop(losses.argmin())
    return np.array(chosen)


def logits_with_parts(cells: Cells, entries: Sequence[Entry]) -> Floats:
    logits = logits_of(cells.vectors, entries)
    for place, entry in enumerate(entries):
        if entry.parts:
            best = SCALE * (cells.vectors @ np.stack(list(entry.parts.values())).T).max(axis=1)
            logits[:, place] = np.maximum(logits[:, place], best + _PART_PRIOR + entry.prior)
    return logits


def assign(cells: Cells, chosen: Sequence[Entry]) -> tuple[list[Entry], Floats]:
    """The entries that keep a region, and the cells' shares in them.

    A region that cuts through an object, as a second name for it does, is given up to its neighbours.
    """
    logits, kept = logits_with_parts(cells, chosen), list(range(len(chosen)))
    while True:
        shares = softmax(logits[:, kept])
        for _ in range(_SPREADS):
            shares = cells.affinities @ shares
        inside = (shares.argmax(axis=1)[:, None] == np.arange(len(kept))).astype(np.float32)
        cohesion = ((cells.affinities @ inside) * inside).sum(axis=0) / inside.sum(axis=0).clip(1)
        if cohesion.min() > _LEAST_COHESION:
            return [chosen[each] for each in kept], shares
        kept.pop(cohesion.argmin())


def with_taught_names(cells: Cells, chosen: Sequence[Entry], shares: Floats, taught: Sequence[Entry]) -> list[Entry]:
    """A name from the user's captions takes over the region that it fits about as well as the region's own name."""
    renamed, present = list(chosen), {entry.name for entry in chosen}
    if missing := [entry for entry in reversed(taught) if entry.name not in present]:
        regions = (shares / shares.sum(axis=0)).T @ cells.vectors
        own = logits_of(regions, chosen).diagonal()
        for entry, logits in zip(missing, logits_of(regions, missing).T, strict=True):
            place = int(logits.argmax())
            if logits[place] >= own[place] - _TAUGHT_MARGIN - np.log(len(chosen[place].looks)):
                renamed[place] = entry
    return renamed
