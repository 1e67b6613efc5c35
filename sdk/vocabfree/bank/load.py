"""The bank's vectors: shipped for the default encoder, and embedded once for any other."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats, Indices, unit
from vocabfree.bank.concepts import DATA, Concepts, load_concepts, name_key
from vocabfree.bank.shards import read_shard, write_shard
from vocabfree.encoder.base import Encoder
from vocabfree.progress import progress
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import cached_property, once_per_process

_PRIORS = (0.0, -1.45, -2.9, -3.95, -5.2)  # by rarity: an obscure name needs more evidence
_BREADTH_PRIOR = -0.2  # for each e-fold of narrower names, whose evidence counts for a broad name as well
# Few captions speak of textures or land cover, so encoders under-rate these. Scenes and actions show in most photos of
# things, and would take their place.
_FIELD_PRIORS = {"textures": 2.0, "land_cover": 2.0, "places": -0.7, "activities": -0.7}
_BLANKS = "no_subject"
_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Bank:
    """A concept has a row for each way of seeing it: a river from its bank, and from a satellite."""

    concepts: Concepts
    vectors: Floats  # (rows, dimensions), unit length
    owners: Indices  # the concept of each row
    rows: Indices  # (concepts, most rows): each concept's rows, padded with its first
    priors: Floats  # the log prior of each row
    similarities: Callable[[Floats], Floats]  # from (n, dimensions) to (n, rows), on the encoder's device

    def vectors_named(self, names: Sequence[str]) -> dict[str, Floats]:
        """For those that are a concept's own name, the mean of its rows. A synonym's vector is not in the bank."""
        concepts = self.concepts
        return {
            name: unit(self.vectors[np.unique(self.rows[concept])].mean(axis=0))
            for name in names
            for concept in concepts.find(name)[:1]
            if name_key(concepts.names[concept]) == name_key(name)
        }

    @cached_property
    def blanks(self) -> Indices:
        """The rows for blank and noise images."""
        return np.flatnonzero(np.isin(self.owners, [concept for concept, _ in self.concepts.shards.get(_BLANKS, [])]))


@once_per_process
def load_bank(encoder: Encoder) -> Bank:
    concepts, folder = load_concepts(), DATA
    if not encoder.checkpoint.is_default:
        version = hashlib.sha256(repr((concepts.names, concepts.synonyms, concepts.shards)).encode()).hexdigest()[:16]
        build = partial(_embed, encoder, concepts)
        folder = cached_folder(f"{encoder.checkpoint.identity}/bank-{version}", build, resume=True)
    owners = np.array([concept for rows in concepts.shards.values() for concept, _ in rows])
    vectors = np.empty((len(owners), encoder.checkpoint.dimensions), np.float32)
    ends = np.cumsum([len(rows) for rows in concepts.shards.values()])
    for shard, part in zip(concepts.shards, np.split(vectors, ends[:-1]), strict=True):
        read_shard(folder / f"{shard}.npz", part)
    rows, priors = _rows_by_concept(owners), _priors(concepts, owners)
    return Bank(concepts, vectors, owners, rows, priors, encoder.products_with(vectors))


def _priors(concepts: Concepts, owners: Indices) -> Floats:
    parents = above = np.array(concepts.parents)
    narrower = np.zeros(len(concepts))
    while len(above := above[above >= 0]):
        narrower += np.bincount(above, minlength=len(concepts))
        above = parents[above]
    priors = np.array(_PRIORS)[concepts.rarities[owners]]
    priors += [_FIELD_PRIORS.get(shard, 0) for shard, rows in concepts.shards.items() for _ in rows]
    priors[parents[owners] < 0] = _PRIORS[-1]  # "animal" or "texture" says next to nothing
    return np.asarray(priors + _BREADTH_PRIOR * np.log1p(narrower[owners]), np.float32)


def _rows_by_concept(owners: Indices) -> Indices:
    counts = np.bincount(owners)[:, None]
    places = np.arange(counts.max())
    starts: Indices = np.cumsum(counts, axis=0) - counts
    return np.take(np.argsort(owners, kind="stable"), starts + np.where(places < counts, places, 0))


def _embed(encoder: Encoder, concepts: Concepts, folder: Path) -> None:
    missing = [shard for shard in concepts.shards if not (folder / f"{shard}.npz").exists()]
    total = sum(len({text for row in concepts.shards[shard] for text in concepts.texts(*row)}) for shard in missing)
    with progress(f"Embedding the bank for {encoder.checkpoint.name}", total) as advance:

        def encode(texts: Sequence[str]) -> Floats:
            chunks = []
            for start in range(0, len(texts), _CHUNK):
                chunks.append(encoder.encode_texts(texts[start : start + _CHUNK]))
                advance(len(chunks[-1]))
            return np.concatenate(chunks)

        for shard in missing:
            write_shard(folder / f"{shard}.npz", concepts, shard, encode)
