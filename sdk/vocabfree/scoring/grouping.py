"""Finding the images of a collection that show the same thing, with no count of classes and no all-pairs matrix."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest

import numpy as np
from scipy.sparse import csr_array

from vocabfree.arrays import Floats, Indices, top_indices, unit
from vocabfree.models.profile import Profile

_SEARCHED_NAMES = 6  # an image is compared with those that have one of its best names among theirs
_LARGEST_BLOCK = 512
_NEIGHBOURS = 6
_ROUNDS = 8


def group(images: Floats, shares: Sequence[Mapping[str, float]], profile: Profile) -> list[Indices]:
    """The images of each group, largest group first. `shares` has each image's likeliest names, best first."""
    # A burst of near copies are all each other's neighbours, so the groups are grouped once more.
    small = _settle(images, shares, profile)
    merged = _settle(
        prototypes(images, small), [_mean_shares([shares[each] for each in members]) for members in small], profile
    )
    return sorted((np.concatenate([small[each] for each in members]) for members in merged), key=len, reverse=True)


def prototypes(images: Floats, groups: Sequence[Indices]) -> Floats:
    return unit(np.stack([images[members].mean(axis=0) for members in groups]))


def _mean_shares(shares: Sequence[Mapping[str, float]]) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for each in shares:
        for name, share in each.items():
            totals[name] += share / len(shares)
    return dict(nlargest(max(map(len, shares)), totals.items(), key=lambda item: item[1]))


def _settle(images: Floats, shares: Sequence[Mapping[str, float]], profile: Profile) -> list[Indices]:
    """The images that end with each best name.

    Neighbours that look alike and have the same names in mind pass their shares to each other until they settle. An
    image only ever moves to a name that it had in mind, so a collection in which every image differs stays apart.
    """
    numbers: dict[str, int] = {}
    ranked = [[numbers.setdefault(name, len(numbers)) for name in each] for each in shares]
    values = np.fromiter((share for each in shares for share in each.values()), np.float32)
    columns = np.fromiter((number for each in ranked for number in each), np.intp)
    own = csr_array((values, columns, np.cumsum([0, *map(len, ranked)])), shape=(len(images), len(numbers) + 1))
    links = _links(images, ranked, own, profile)
    beliefs = own
    for _ in range(_ROUNDS):
        beliefs = own + own * (links @ beliefs) * profile.collection_weight
        beliefs = csr_array(beliefs * (1 / np.maximum(beliefs.sum(axis=1), 1e-9))[:, None])
    # Images with no name at all must not join the first name's group.
    best = np.where(list(map(bool, ranked)), beliefs.argmax(axis=1), len(numbers))
    order = np.argsort(best, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(best[order])) + 1)


def _links(images: Floats, ranked: list[list[int]], shares: csr_array, profile: Profile) -> csr_array:
    """How much say each image has over each of its neighbours."""
    neighbours, cosines = _neighbours(images, ranked)
    found = cosines > profile.unlike
    left, right = np.nonzero(found)[0], neighbours[found]
    roots = shares.sqrt()
    agreement = (roots[left] * roots[right]).sum(axis=1)
    weights = np.interp(cosines[found], (profile.unlike, profile.alike), (0, 1)) * agreement**2
    links = csr_array((weights, (left, right)), shape=(len(images), len(images)))
    return links.maximum(links.T)


def _neighbours(images: Floats, ranked: list[list[int]]) -> tuple[Indices, Floats]:
    """Each image's nearest others, with their cosines, which are -1 where there are too few."""
    by_name: dict[int, list[int]] = {}
    for image, names in enumerate(ranked):
        for name in names[:_SEARCHED_NAMES]:
            by_name.setdefault(name, []).append(image)
    neighbours = np.full((len(images), _NEIGHBOURS), -1, np.intp)
    cosines = np.full(neighbours.shape, -1, np.float32)
    for block in (block for members in by_name.values() for block in _blocks(images, np.array(members))):
        new = images[block] @ images[block].T
        new[(neighbours[block][:, :, None] == block).any(axis=1) | np.eye(len(block), dtype=bool)] = -1
        all_cosines = np.hstack([cosines[block], new])
        best = top_indices(all_cosines, _NEIGHBOURS)
        all_neighbours = np.hstack([neighbours[block], np.broadcast_to(block, new.shape)])
        neighbours[block] = np.take_along_axis(all_neighbours, best, axis=1)
        cosines[block] = np.take_along_axis(all_cosines, best, axis=1)
    return neighbours, cosines


def _blocks(images: Floats, members: Indices) -> list[Indices]:
    """Halved along the line between two of them, until they are few enough to compare in pairs."""
    if len(members) <= _LARGEST_BLOCK:
        return [members] if len(members) > 1 else []
    one, other = images[np.random.default_rng(len(members)).choice(members, 2, replace=False)]
    halves = np.array_split(members[np.argsort(images[members] @ (one - other), kind="stable")], 2)
    return [block for half in halves for block in _blocks(images, half)]
