"""The names that an image's regions may have when labels are given."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.bank.concepts import load_concepts, name_key
from vocabfree.encoder.base import Encoder
from vocabfree.labels import label_key
from vocabfree.segmentation.everyday import TEMPLATES, Entry, embed_names, load_everyday

OTHER = "other"

_OTHER_PRIOR = -0.5
_LONE_PRIOR = 1.0  # makes up for having one look where everyday names have several
_SYNONYM, _AKIN = 0.975, 0.935  # cosines between names


class _Label(NamedTuple):
    text: str
    vector: Floats
    keys: set[str]  # its own, and those of the names that mean the same
    kin: Entry | None  # the everyday name that it is, or is a kind of


def with_other(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels of the mask. A label that says "other" already is used for it."""
    return tuple(labels) if OTHER in map(label_key, labels) else (*labels, OTHER)


@lru_cache(maxsize=16)
def given_entries(
    encoder: Encoder, texts: tuple[str, ...], other: bool, templates: tuple[str, ...] | None
) -> list[Entry]:
    """Each label borrows the looks and parts of the everyday names that it covers. The rest stand for "other"."""
    rest = next(text for text in with_other(texts) if label_key(text) == OTHER) if other else None
    everyday = load_everyday(encoder)
    labels = _understood(encoder, [text for text in texts if text != rest], templates or TEMPLATES, everyday)
    by_key = {key: label for label in reversed(labels) for key in label.keys}
    by_key |= {name_key(label.text): label for label in labels}
    with_kinds = {label.kin.name for label in labels if label.kin}  # as "other", these would beat their own kinds

    def covering(*names: str) -> list[_Label]:
        return [by_key[key] for key in map(name_key, names) if key in by_key]

    def borrowing(entry: Entry) -> Entry:
        """Without the looks and parts that have a label of their own."""
        looks = {name: vector for name, vector in entry.looks.items() if not covering(name)}
        parts = {name: vector for name, vector in entry.parts.items() if not covering(name, *_broader(name))}
        return entry._replace(looks=looks, parts=parts)

    entries, others = {}, []
    for text, vector, _, kin in labels:
        like = borrowing(kin) if kin else Entry(text, "", {})
        entries[text] = like._replace(name=text, looks={text: vector}, prior=_LONE_PRIOR)
    for entry in everyday:
        borrowed = borrowing(entry)
        if label := by_key.get(name_key(entry.name)):
            entries[label.text] = borrowed._replace(name=label.text, looks=borrowed.looks | entries[label.text].looks)
        elif broader := covering(*_broader(entry.name), entry.coarse):
            others.append(borrowed._replace(name=broader[0].text))
        elif rest and entry.name not in with_kinds:
            others.append(borrowed._replace(name=rest, prior=_OTHER_PRIOR))
    return [*entries.values(), *others]


def _understood(encoder: Encoder, texts: list[str], templates: Sequence[str], everyday: list[Entry]) -> list[_Label]:
    concepts, labels = load_concepts(), []
    owners = {name_key(look): entry for entry in everyday for look in entry.looks}
    centres = unit(np.array([np.mean(list(entry.looks.values()), axis=0) for entry in everyday]))
    for text, vector in zip(texts, embed_names(encoder, texts, templates) if texts else (), strict=True):
        meaning = concepts.find(text)[:1]
        names = [text, *(concepts.names[each] for each in meaning)]
        keys = set(map(name_key, names))
        wider = _broader(text)[:-1] if meaning else label_key(text).split()[-1:]  # "red car" is a car; "hot dog" no dog
        kin = next((owners[key] for key in map(name_key, (*names, *wider)) if key in owners), None)
        is_basic = any(len(concepts.chain(each)) == 2 and concepts.rarities[each] <= 1 for each in meaning)
        if kin is None and not is_basic and (cosines := centres @ vector).max() >= _AKIN:
            kin = everyday[cosines.argmax()]
            keys |= {name_key(kin.name)} if cosines.max() >= _SYNONYM else set()
        labels.append(_Label(text, vector, keys, kin))
    return labels


def _broader(name: str) -> tuple[str, ...]:
    concepts = load_concepts()
    return next((concepts.broader(each) for each in concepts.find(name)), ())
