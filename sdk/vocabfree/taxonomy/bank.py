"""The bank: the taxonomy's vectors for one encoder, and their priors."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats, Indices, unit
from vocabfree.models.base import Encoder
from vocabfree.models.profile import Profile
from vocabfree.models.quantised import QuantisedIndex, QuantisedVectors
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child
from vocabfree.runtime.process import once_per_process
from vocabfree.taxonomy.concepts import ensemble, load_taxonomy, name_key
from vocabfree.taxonomy.tail import Branch
from vocabfree.taxonomy.vectors import list_vectors, shipped_folder

_TEXTURES, _AERIAL, _SCENES, _BLANKS = ("textures",), ("land_cover",), ("places", "activities"), ("no_subject",)
_SAMPLE_STEP = 15


class Bank:
    """A concept has a row for each way of seeing it: a river from its bank, and from a satellite."""

    def __init__(self, encoder: Encoder) -> None:
        self.taxonomy = taxonomy = load_taxonomy()

        def build(folder: Path) -> None:
            shards = [list_vectors(encoder, shard, partial(taxonomy.ensembles, shard)) for shard in taxonomy.shards]
            in_child(QuantisedIndex.write, QuantisedVectors.joined(shards), folder)

        self.vectors = QuantisedIndex(
            cached_folder(f"{encoder.checkpoint.identity}/bank-index-{taxonomy.version}", build)
        )
        self.owners: Indices = np.array([concept for rows in taxonomy.shards.values() for concept, _ in rows])
        self.blanks: Indices = np.flatnonzero(self.rows_in(_BLANKS))  # the rows for images of nothing
        self.rows = _rows_by_concept(self.owners, self.rows_in(_TEXTURES + _AERIAL))
        self.media = list_vectors(encoder, "media", partial(taxonomy.ensembles, "media"))[:]  # (MEDIA, dimensions)
        self.branch = once_per_process(partial(Branch, encoder, taxonomy))

    def rows_in(self, shards: Sequence[str]) -> Indices:
        """(rows,): 1 for the rows of these files, and 0 for the others."""
        sizes = self.taxonomy.shards
        return np.repeat([int(shard in shards) for shard in sizes], list(map(len, sizes.values())))

    def of(self, concepts: Sequence[int] | Indices) -> Floats:
        """(concepts, dimensions): each as it is in an ordinary photo."""
        return self.vectors[self.rows[np.asarray(concepts, np.intp), 0]]

    def named(self, names: Sequence[str]) -> dict[str, Floats]:
        """For those that are a concept's own name, the mean of its rows. A synonym's vector is not in the bank."""
        return {
            name: unit(self.vectors[np.unique(self.rows[concept])].mean(axis=0))
            for name in names
            for concept in self.taxonomy.find(name)[:1]
            if name_key(self.taxonomy.names[concept]) == name_key(name)
        }


load_bank = once_per_process(Bank)


@once_per_process
def semantic_basis(encoder: Encoder) -> Floats:
    """(dimensions, dimensions): it stretches the directions in which names differ, and shrinks the others.

    It is the fourth root of the covariance of a sample of the names, which costs little to embed for any encoder.
    """
    taxonomy = load_taxonomy()
    sample = range(0, len(taxonomy), _SAMPLE_STEP)
    if shipped_folder(encoder).is_dir():
        vectors = load_bank(encoder).of(sample)
    else:
        vectors = list_vectors(
            encoder, "sample", lambda: [ensemble(taxonomy.names[each], ["a photo of a {}"]) for each in sample]
        )[:]
    variances, directions = np.linalg.eigh(np.cov(vectors.T))
    roots = np.sqrt(variances.clip(0)) + 1e-9
    return np.asarray((directions * np.sqrt(roots / roots.mean())) @ directions.T, np.float32)


@lru_cache(maxsize=8)
def priors(bank: Bank, profile: Profile) -> Floats:
    """(rows,): log priors, beside 0 for an everyday name that has no narrower ones."""
    taxonomy = bank.taxonomy
    above = taxonomy.lineages[:, 1:]
    narrower = np.bincount(above[above >= 0], minlength=len(taxonomy))
    rarities = np.where(taxonomy.depths > 0, taxonomy.rarities, taxonomy.rarities.max())  # "animal" says little
    by_concept = profile.rarity_prior * rarities + profile.breadth_prior * np.log1p(narrower)
    by_concept[taxonomy.proper_names] += profile.proper_name_prior * (1 + rarities[taxonomy.proper_names])
    by_field = (
        profile.texture_prior * bank.rows_in(_TEXTURES)
        + profile.aerial_prior * bank.rows_in(_AERIAL)
        + profile.scene_prior * bank.rows_in(_SCENES)
    )
    return np.asarray(by_concept[bank.owners] + by_field * (taxonomy.depths[bank.owners] > 0), np.float32)


@lru_cache(maxsize=8)
def depiction_priors(bank: Bank, profile: Profile) -> Floats:
    """(rows,): what is added for a painting, a statue or the like. Its subject is wanted, and it shows no breed."""
    taxonomy = bank.taxonomy
    is_medium = np.isin(taxonomy.kinds, ("medium", "scene")) & ~np.isin(np.arange(len(taxonomy)), taxonomy.proper_names)
    by_concept = np.where(is_medium, profile.medium_prior, profile.depicted_kind_prior * (taxonomy.depths > 1))
    return np.asarray(by_concept[bank.owners], np.float32)


def _rows_by_concept(owners: Indices, is_unusual: Indices) -> Indices:
    """(concepts, most rows): each concept's rows, the usual view first, and padded with that."""
    counts = np.bincount(owners)[:, None]
    places = np.arange(counts.max())
    starts: Indices = np.cumsum(counts, axis=0) - counts
    rows: Indices = np.lexsort((is_unusual, owners))[starts + np.where(places < counts, places, 0)]
    return rows
