"""The bank's everyday concepts, which every label is measured against."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.bank.concepts import Concepts, fill, load_concepts
from vocabfree.bank.load import load_bank
from vocabfree.encoder.base import Encoder
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import cached_property, once_per_process

NO_SUBJECT = "no subject"  # the realm of blank and noise images

_UNUSUAL_VIEWS = ("land_cover", "textures")  # a river from a satellite, and wood as a texture


@dataclass(frozen=True, eq=False)
class Everyday:
    """A member is referred to by its position."""

    concepts: Concepts
    members: list[int]
    vectors: Floats

    @cached_property
    def realms(self) -> list[str]:
        return list(map(self.concepts.realm, self.members))

    @cached_property
    def under(self) -> dict[int, list[int]]:
        """For a concept, the members that are narrower than it."""
        found: dict[int, list[int]] = {}
        for position, member in enumerate(self.members):
            for concept in self.concepts.chain(member)[1:]:
                found.setdefault(concept, []).append(position)
        return found

    @cached_property
    def rivals(self) -> Indices:
        """The basic names of things and places. An activity is no rival: it shows wherever its things do."""
        basic = [len(self.concepts.chain(member)) == 2 for member in self.members]
        return np.flatnonzero(np.logical_and(basic, np.not_equal(self.realms, "activity")))

    def within(self, *realms: str) -> Indices:
        return np.flatnonzero(np.isin(self.realms, realms))


@once_per_process
def load_everyday(encoder: Encoder) -> Everyday:
    concepts = load_concepts()
    members = np.flatnonzero(concepts.rarities == 0).tolist()
    if encoder.checkpoint.is_default:
        return Everyday(concepts, members, concept_vectors(encoder, members))

    def build(folder: Path) -> None:
        np.save(folder / "vectors.npy", encoder.encode_texts(_texts(members)))

    version = hashlib.sha256(repr(_texts(members)).encode()).hexdigest()[:16]
    folder = cached_folder(f"{encoder.checkpoint.identity}/everyday-{version}", build)
    return Everyday(concepts, members, np.load(folder / "vectors.npy"))


def concept_vectors(encoder: Encoder, concepts: Sequence[int]) -> Floats:
    """From the shipped bank. Another encoder embeds just these, since given labels need few of the bank's names."""
    if not concepts:
        return np.empty((0, encoder.checkpoint.dimensions), np.float32)
    if encoder.checkpoint.is_default:
        return load_bank(encoder).vectors[[_usual_views()[concept][0] for concept in concepts]]
    everyday = load_everyday(encoder)
    vectors = dict(zip(everyday.members, everyday.vectors, strict=True))
    if others := [concept for concept in concepts if concept not in vectors]:
        vectors.update(zip(others, encoder.encode_texts(_texts(others)), strict=True))
    return np.array([vectors[concept] for concept in concepts])


@once_per_process
def embedded_concepts(encoder: Encoder) -> dict[str, list[int]]:
    """By realm, the concepts whose vectors cost nothing."""
    concepts, by_realm = load_concepts(), dict[str, list[int]]()
    for concept in range(len(concepts)) if encoder.checkpoint.is_default else load_everyday(encoder).members:
        by_realm.setdefault(concepts.realm(concept), []).append(concept)
    return by_realm


def _texts(concepts: Sequence[int]) -> list[str]:
    return [fill(_usual_views()[concept][1], load_concepts().names[concept]) for concept in concepts]


@once_per_process
def _usual_views() -> dict[int, tuple[int, str]]:
    """For each concept, the bank's row for it in an ordinary photo, and that row's template."""
    rows = ((shard, *row) for shard, rows in load_concepts().shards.items() for row in rows)
    views: dict[int, tuple[int, str]] = {}
    for row, (_, concept, template) in sorted(enumerate(rows), key=lambda each: each[1][0] in _UNUSUAL_VIEWS):
        views.setdefault(concept, (row, template))
    return views
