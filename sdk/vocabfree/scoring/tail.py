"""Searching the long tail, only under the branches that each image is in."""

from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices, top_indices
from vocabfree.models.profile import Profile
from vocabfree.taxonomy.bank import Bank

_LEADING_ROWS = 4  # of the bank, whose lineages say which branches an image is in
_NAMES_A_BRANCH = 8
# An encoder reads a logo or a sign, so its name can fit far better than the word "logo" does. In logits.
_REACH = {"brands": 8, "signs": 4}


class Leaf(NamedTuple):
    name: str
    vector: Floats
    cosine: float
    prior: float
    parent: int
    scientific_name: str | None


def search_tail(images: Floats, logits: Floats, best: Indices, bank: Bank, profile: Profile) -> list[list[Leaf]]:
    """`logits` are (images, the bank's rows), and `best` has each image's best rows in order."""
    taxonomy, found = bank.taxonomy, [list[Leaf]() for _ in images]
    lineages, top = taxonomy.lineages[bank.owners[best[:, :_LEADING_ROWS]]], np.take_along_axis(logits, best[:, :1], 1)
    for name, is_parent in taxonomy.branch_parents.items():
        is_inside = is_parent[lineages].any(axis=(1, 2))
        if name in _REACH:
            is_inside |= (logits[:, bank.rows[is_parent[:-1], 0]] >= top - _REACH[name]).any(axis=1)
        if not len(inside := np.flatnonzero(is_inside)):
            continue
        branch = bank.branch(name)
        priors = _branch_prior(name, profile) + profile.tail_rarity_prior * (branch.rarities - 1).astype(np.float32)
        rows = top_indices(profile.scale * branch.vectors.products(images[inside]) + priors, _NAMES_A_BRANCH)
        vectors = branch.vectors[rows]
        for image, own, own_vectors, cosines in zip(
            inside, rows.tolist(), vectors, np.vecdot(vectors, images[inside, None]).tolist(), strict=True
        ):
            found[image] += [
                Leaf(
                    branch.names[row],
                    vector,
                    cosine,
                    priors[row],
                    branch.parents[row],
                    branch.scientific_names[row] or None,
                )
                for row, vector, cosine in zip(own, own_vectors, cosines, strict=True)
                if profile.scale * cosine + priors[row] >= logits[image, best[image, -1]]
            ]
    return found


def _branch_prior(branch: str, profile: Profile) -> float:
    priors = {"brands": profile.brand_prior, "landmarks": profile.tail_prior + 2 * profile.proper_name_prior}
    return priors.get(branch, profile.tail_prior)
