"""The names that the finder looks for: the bank's basic names of things, or the given labels."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from vocabfree.arrays import Flags, Floats, Indices, Objects
from vocabfree.models.base import Encoder
from vocabfree.models.matmul import matmul
from vocabfree.models.owl import OWL, Proposals, load_owl_texts
from vocabfree.progress import progress
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import once_per_process
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import REGION_TEMPLATES, ensemble, load_taxonomy
from vocabfree.taxonomy.vectors import embed, name_cache

_TEMPLATES = ("{}", "a photo of a {}")
_COUNTED_REALMS = ("plant", "building", "artwork")  # the taxonomy calls these stuff or media, but one can count trees
_STEP_PRIOR = -1.0  # for a name that is a step rarer than an everyday one, and for a kind that speaks for its name
_PERSON_PRIOR = 0.5  # the finder is surer of a face or a suit than of who has it


@dataclass(frozen=True, eq=False)
class Queries:
    """A name has one or more rows: its own, and those of its everyday kinds, since a woman is a person."""

    labels: tuple[str, ...]  # those that were given, which are the first of the names
    names: Objects
    concepts: Indices  # (names,): -1 for a label that the bank lacks
    is_thing: Flags  # (names,): or else a place or stuff, which claims its box so that no thing is seen there
    crop_vectors: Floats  # (names, dimensions): the encoder's, to compare with crops
    starts: Indices  # (names,): its first row
    rows: Floats  # (rows, dimensions): the finder's
    priors: Floats  # (rows,)

    @property
    def is_given(self) -> Flags:
        return np.arange(len(self.names)) < len(self.labels)

    def lineage(self, place: int) -> tuple[str, ...]:
        """A name, and then its broader ones."""
        concept = self.concepts[place]
        return self.names[place], *(load_taxonomy().broader(concept) if concept >= 0 else ())

    def logits(self, proposals: Proposals) -> Floats:
        """(boxes, names): the finder's log odds, from each name's best row."""
        by_row = matmul(proposals.vectors, self.rows.T) + self.priors
        return np.asarray(np.maximum.reduceat(by_row, self.starts, axis=1) + proposals.biases)


def objectness(proposals: Proposals) -> Floats:
    """(boxes,): the finder's best log odds for anything that the bank knows, whichever labels are given."""
    return np.asarray((matmul(proposals.vectors, _known()[1].T) + proposals.biases).max(axis=1))


def is_countable(concept: int) -> bool:
    taxonomy = load_taxonomy()
    is_counted = taxonomy.realm(concept) in _COUNTED_REALMS and taxonomy.names[concept] != "grass"
    return (taxonomy.kinds[concept] in ("thing", "part") or is_counted) and concept not in taxonomy.proper_names


@lru_cache(maxsize=16)
def load_queries(
    encoder: Encoder, labels: tuple[str, ...], templates: tuple[str, ...] | None, with_bank: bool
) -> Queries:
    """The labels, and then `with_bank` the basic names that they do not cover."""
    taxonomy, bank, known = load_taxonomy(), load_bank(encoder), dict(zip(*_known(), strict=True))
    meanings = [next(iter(taxonomy.find(label)), -1) for label in labels]
    basic = [each for each in known if with_bank and taxonomy.depths[each] == 1 and each not in meanings]
    concepts = [*meanings, *basic]
    own = embed(load_owl_texts(), [ensemble(label, _TEMPLATES) for label in labels]) if labels else ()
    rows = [[(vector, 0.0)] for vector in own]
    rows += [[(known[each], _STEP_PRIOR * taxonomy.rarities[each])] for each in basic]
    places = {concept: place for place, concept in reversed(list(enumerate(concepts)))}
    for kind in filter(known.__contains__, taxonomy.everyday):
        owner = next((places[each] for each in taxonomy.chain(kind) if each in places), None)
        if owner is not None and (owner < len(labels) or concepts[owner] != kind):
            rows[owner].append((known[kind], 0 if concepts[owner] == kind else _STEP_PRIOR))

    named = {} if templates else bank.named(labels)
    others = [label for label in labels if label not in named]
    named |= dict(zip(others, name_cache(encoder).embed(others, templates or REGION_TEMPLATES), strict=True))
    is_person = np.isin(concepts, taxonomy.find("person"))
    vectors, priors = zip(*(row for each in rows for row in each), strict=True)
    return Queries(
        labels,
        np.array([*labels, *taxonomy.names[basic]], object),
        np.array(concepts),
        np.array([*(True for _ in labels), *map(is_countable, basic)]),
        np.vstack([*(named[label] for label in labels), bank.of(basic)]),
        np.cumsum([0, *map(len, rows[:-1])]),
        np.array(vectors),
        np.array(priors + _PERSON_PRIOR * np.repeat(is_person, list(map(len, rows))), np.float32),
    )


@once_per_process
def _known() -> tuple[list[int], Floats]:
    """Everyday things, places and stuff, and the basic names of things a step rarer, with the finder's vectors."""
    taxonomy = load_taxonomy()
    is_common = (taxonomy.depths > 0) & (taxonomy.rarities <= (taxonomy.depths == 1))
    background = [each for each in taxonomy.background if taxonomy.kinds[each] in ("scene", "stuff")]
    concepts = sorted({*filter(is_countable, np.flatnonzero(is_common).tolist()), *background})

    def build(folder: Path) -> None:
        with progress("Embedding names for the detector", len(concepts)) as advance:
            vectors = embed(
                load_owl_texts(), [ensemble(taxonomy.names[each], _TEMPLATES) for each in concepts], advance
            )
        np.savez(folder / "names.npz", concepts=concepts, vectors=vectors)

    with np.load(cached_folder(f"{OWL.cache_name}/names-{taxonomy.version}", build) / "names.npz") as saved:
        return saved["concepts"].tolist(), saved["vectors"]
