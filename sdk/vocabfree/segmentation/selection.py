"""Which few names an image needs, and each cell's share in them."""

from collections.abc import Sequence
from functools import partial
from itertools import count

import numpy as np

from vocabfree.arrays import Dense, Floats, Indices, on_host, softmax
from vocabfree.models.matmul import matmul
from vocabfree.models.profile import Profile
from vocabfree.pipeline.dense import GRID, Cells
from vocabfree.scoring.mixtures import Mixtures
from vocabfree.segmentation.vocabulary import RegionClass

_NAME_COST = 0.004 * GRID**2  # the least that a name must gain over all cells, in logits
_MOST_NAMES = 32
_SPREADS = 3
_LEAST_COHESION = 0.18  # the share of a region's affinities that go to its other cells
_TAUGHT_MARGIN = 2.0


def class_logits(vectors: Dense, classes: Sequence[RegionClass], scale: float) -> Floats:
    """(vectors, classes): log(the sum over a class's appearances of exp(scale * cosine)) + its prior."""
    rows, numbers = np.array([vector for each in classes for vector in each.appearances.values()]), count()
    weights = [{next(numbers): 1 for _ in each.appearances} for each in classes]
    sums = on_host(Mixtures(weights, lambda _: partial(_cosines, rows)).at(vectors, scale))
    return np.log(sums).T + np.array([each.prior for each in classes], np.float32)


def _cosines(rows: Floats, vectors: Dense) -> Dense:
    return matmul(rows, vectors.T).T  # so that each row's are contiguous, for summing


def _cell_logits(cells: Cells, classes: Sequence[RegionClass], profile: Profile, plainness: Floats) -> Floats:
    is_stuff, is_plain = np.array([(each.is_stuff, each.is_plain) for each in classes], np.float32).T
    priors = profile.stuff_prior * is_stuff + profile.plain_prior * np.outer(plainness, is_plain)
    return np.asarray(class_logits(cells.vectors, classes, profile.cell_scale) + priors, np.float32)


def choose_names(cells: Cells, classes: Sequence[RegionClass], profile: Profile) -> list[RegionClass]:
    """Each name has to explain its cells better than the others would. So of two synonyms, only one is chosen."""
    logits = _cell_logits(cells, classes, profile, 0.5 * cells.plainness)  # or a smooth thing would bring in "sky"
    contenders = np.flatnonzero((logits >= logits.max(axis=1, keepdims=True) - 1).any(axis=0))
    return [classes[each] for each in contenders[_cover(logits[:, contenders], profile.least_lead)]]


def _cover(logits: Floats, least_lead: float) -> Indices:
    chosen = [int(logits.sum(axis=0).argmax())]
    while len(chosen) < _MOST_NAMES:
        gains = (logits - logits[:, chosen].max(axis=1, keepdims=True) - least_lead).clip(0).sum(axis=0)
        if gains.max() < _NAME_COST:
            break
        chosen.append(int(gains.argmax()))
    while len(chosen) > 1:  # later names may have made an earlier one needless
        leads = np.diff(np.sort(logits[:, chosen], axis=1)[:, -2:]).ravel()
        losses = np.bincount(logits[:, chosen].argmax(axis=1), (leads - least_lead).clip(0), len(chosen))
        if losses.min() >= _NAME_COST:
            break
        chosen.pop(losses.argmin())
    return np.array(chosen)


def _logits_with_parts(cells: Cells, classes: Sequence[RegionClass], profile: Profile) -> Floats:
    logits = _cell_logits(cells, classes, profile, cells.plainness)
    for place, region in enumerate(classes):
        if region.parts:
            best = profile.cell_scale * on_host(_cosines(np.stack(list(region.parts.values())), cells.vectors)).max(
                axis=1
            )
            logits[:, place] = np.maximum(logits[:, place], best + profile.part_prior + region.prior)
    return logits


def assign(cells: Cells, chosen: Sequence[RegionClass], profile: Profile) -> tuple[list[RegionClass], Floats]:
    """The classes that keep a region, and the cells' shares in them.

    A region that cuts through an object, as a second name for it does, is given up to its neighbours.
    """
    logits, kept = _logits_with_parts(cells, chosen, profile), list(range(len(chosen)))
    itself = cells.affinities.diagonal()[:, None]
    while True:
        shares = softmax(logits[:, kept])
        for _ in range(_SPREADS):
            shares = matmul(cells.affinities, shares)
        inside = (shares.argmax(axis=1)[:, None] == np.arange(len(kept))).astype(np.float32)
        cohesion = ((matmul(cells.affinities, inside) - itself) * inside).sum(axis=0) / inside.sum(axis=0).clip(1)
        if len(kept) == 1 or cohesion.min() > _LEAST_COHESION:
            return [chosen[each] for each in kept], shares
        kept.pop(cohesion.argmin())


def with_taught_names(
    cells: Cells, chosen: Sequence[RegionClass], shares: Floats, taught: Sequence[RegionClass], profile: Profile
) -> list[RegionClass]:
    """A name from the user's captions takes over the region that it fits about as well as the region's own name."""
    renamed, present = list(chosen), {region.name for region in chosen}
    if missing := [region for region in reversed(taught) if region.name not in present]:
        regions = matmul((shares / shares.sum(axis=0)).T, cells.vectors)
        own = class_logits(regions, chosen, profile.cell_scale).diagonal()
        for region, logits in zip(missing, class_logits(regions, missing, profile.cell_scale).T, strict=True):
            place = int(logits.argmax())
            if logits[place] >= own[place] - _TAUGHT_MARGIN - np.log(len(chosen[place].appearances)):
                renamed[place] = region
    return renamed
