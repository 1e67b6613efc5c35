"""The names that an image's regions may have when labels are given."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.bank.concepts import load_concepts, name_key
from vocabfree.encoder.base import Encoder
from vocabfree.labels import label_key
from vocabfree.segmentation.everyday import TEMPLATES, Entry, embed_names, load_everyday

OTHER = "other"

_OTHER_PRIOR = -0.5
_SAME_MEANING = 0.95  # a cosine between names


def with_other(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels of the mask. A label that says "other" already is used for it."""
    return tuple(labels) if OTHER in map(label_key, labels) else (*labels, OTHER)


@lru_cache(maxsize=16)
def given_entries(
    encoder: Encoder, labels: tuple[str, ...], other: bool, templates: tuple[str, ...] | None
) -> list[Entry]:
    """Each label borrows the looks and parts of the everyday names that it covers. The rest stand for "other"."""
    rest = next(label for label in with_other(labels) if label_key(label) == OTHER) if other else None
    named = [label for label in labels if label != rest]
    vectors = dict(zip(named, embed_names(encoder, named, templates or TEMPLATES), strict=True)) if named else {}
    meanings = {label: _meanings(label) for label in named}
    claimed = set[str]().union(*meanings.values())

    def unclaimed(rows: dict[str, Floats]) -> dict[str, Floats]:
        return {name: vector for name, vector in rows.items() if name_key(name) not in claimed}

    entries, rivals = [Entry(label, label, {label: vector}) for label, vector in vectors.items()], []
    for entry in load_everyday(encoder):
        borrowed = entry._replace(looks=unclaimed(entry.looks), parts=unclaimed(entry.parts))
        if (place := _covering(entry, list(meanings.values()))) is not None:
            label = entries[place]
            if name_key(entry.name) in meanings[label.name]:
                entries[place] = borrowed._replace(name=label.name, looks=borrowed.looks | label.looks)
            else:
                entries.append(borrowed._replace(name=label.name))
        elif rest and not _overlaps(entry, vectors):
            rivals.append(borrowed._replace(name=rest, prior=_OTHER_PRIOR))
    return [entry for entry in (*entries, *rivals) if entry.looks]


def _meanings(label: str) -> set[str]:
    concepts = load_concepts()
    return {name_key(label), *(name_key(concepts.names[each]) for each in concepts.find(label)[:1])}


def _covering(entry: Entry, meanings: Sequence[set[str]]) -> int | None:
    """The narrowest label that is the entry's name or a broader one: "dog", or else "animal"."""
    names = (entry.name, *_broader(entry.name), entry.coarse)
    return next((place for name in names for place, keys in enumerate(meanings) if name_key(name) in keys), None)


def _broader(name: str) -> tuple[str, ...]:
    concepts = load_concepts()
    return next((concepts.broader(each) for each in concepts.find(name)), ())


def _overlaps(entry: Entry, labels: dict[str, Floats]) -> bool:
    """Whether a label is a kind of the entry, or another word for it. It would lose its pixels to such a rival."""
    looks, own = set(map(name_key, entry.looks)), unit(np.mean(list(entry.looks.values()), axis=0))
    return any(
        looks & {name_key(label), label_key(label).split()[-1], *map(name_key, _broader(label)[:-1])}
        or own @ vector >= _SAME_MEANING
        for label, vector in labels.items()
    )
