"""Which few names an image needs, and each cell's share in them."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, Indices, softmax
from vocabfree.naming.pool import SCALE
from vocabfree.segmentation.everyday import Entry
from vocabfree.segmentation.patches import GRID, Cells

_LEAST_LEAD = 1.0  # in logits: a name gains nothing on a cell where it leads by less
_NAME_COST = 0.004 * GRID**2  # the least that it must gain over all cells
_MOST_NAMES = 32
# A thing's meaning leaks into the patches around it, most of all into those that show nothing themselves.
_STUFF_PRIOR, _PLAIN_PRIOR = 2.2, 4.0
_PLAIN_PRIOR_TO_CHOOSE = 2.0  # lower, or a smooth thing would bring in "water" or "sky"
_PART_PRIOR = -1.0
_SPREADS = 3
_LEAST_COHESION = 0.25  # the share of a region's affinities that go to its other cells
_TAUGHT_MARGIN = 2.0


def logits_of(vectors: Floats, entries: Sequence[Entry]) -> Floats:
    """(vectors, entries). The evidence for an entry's looks adds up."""
    rows = np.array([vector for entry in entries for vector in entry.looks.values()])
    counts = np.array([len(entry.looks) for entry in entries])
    by_look = SCALE * (rows @ vectors.T)
    top = by_look.max(axis=0)
    summed = np.add.reduceat(np.exp((by_look - top).clip(-60)), counts.cumsum() - counts)
    return np.asarray((np.log(summed) + top).T + np.array([entry.prior for entry in entries], np.float32))


def _cell_logits(cells: Cells, entries: Sequence[Entry], plain_prior: float) -> Floats:
    is_stuff, is_plain = np.array([(each.form != "thing", each.form == "plain") for each in entries], np.float32).T
    priors = _STUFF_PRIOR * is_stuff + plain_prior * np.outer(cells.plainness, is_plain)
    return np.asarray(logits_of(cells.vectors, entries) + priors, np.float32)


def choose_names(cells: Cells, entries: Sequence[Entry]) -> list[Entry]:
    """Each name has to explain its cells better than the others would. So of two synonyms, only one is chosen."""
    logits = _cell_logits(cells, entries, _PLAIN_PRIOR_TO_CHOOSE)
    contenders = np.flatnonzero((logits >= logits.max(axis=1, keepdims=True) - 1).any(axis=0))
    return [entries[each] for each in contenders[_cover(logits[:, contenders])]]


def _cover(logits: Floats) -> Indices:
    chosen = [int(logits.sum(axis=0).argmax())]
    while len(chosen) < _MOST_NAMES:
        gains = (logits - logits[:, chosen].max(axis=1, keepdims=True) - _LEAST_LEAD).clip(0).sum(axis=0)
        if gains.max() < _NAME_COST:
            break
        chosen.append(int(gains.argmax()))
    while len(chosen) > 1:  # later names may have made an earlier one needless
        leads = np.diff(np.sort(logits[:, chosen], axis=1)[:, -2:]).ravel()
        losses = np.bincount(logits[:, chosen].argmax(axis=1), (leads - _LEAST_LEAD).clip(0), len(chosen))
        if losses.min() >= _NAME_COST:
            break
        chosen.pop(losses.argmin())
    return np.array(chosen)


def _logits_with_parts(cells: Cells, entries: Sequence[Entry]) -> Floats:
    logits = _cell_logits(cells, entries, _PLAIN_PRIOR)
    for place, entry in enumerate(entries):
        if entry.parts:
            best = SCALE * (cells.vectors @ np.stack(list(entry.parts.values())).T).max(axis=1)
            logits[:, place] = np.maximum(logits[:, place], best + _PART_PRIOR + entry.prior)
    return logits


def assign(cells: Cells, chosen: Sequence[Entry]) -> tuple[list[Entry], Floats]:
    """The entries that keep a region, and the cells' shares in them.

    A region that cuts through an object, as a second name for it does, is given up to its neighbours.
    """
    logits, kept = _logits_with_parts(cells, chosen), list(range(len(chosen)))
    itself = cells.affinities.diagonal()[:, None]
    while True:
        shares = softmax(logits[:, kept])
        for _ in range(_SPREADS):
            shares = cells.affinities @ shares
        inside = (shares.argmax(axis=1)[:, None] == np.arange(len(kept))).astype(np.float32)
        cohesion = ((cells.affinities @ inside - itself) * inside).sum(axis=0) / inside.sum(axis=0).clip(1)
        if len(kept) == 1 or cohesion.min() > _LEAST_COHESION:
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
