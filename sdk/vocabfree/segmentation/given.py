"""The names that an image's regions may have when labels are given."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.labels import label_key
from vocabfree.models.base import Encoder
from vocabfree.models.profile import Profile
from vocabfree.segmentation.vocabulary import RegionClass, listed_classes
from vocabfree.taxonomy.concepts import REGION_TEMPLATES, load_taxonomy, name_key
from vocabfree.taxonomy.vectors import name_cache

OTHER = "other"

_LONE_PRIOR = 1.0  # makes up for having one appearance where listed names have several


class _Label(NamedTuple):
    text: str
    vector: Floats
    keys: set[str]  # its own, and those of the names that mean the same
    kind_of: RegionClass | None  # the listed name that it is, or is a kind of


def with_other(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels of the mask. A label that says "other" already is used for it."""
    return tuple(labels) if OTHER in map(label_key, labels) else (*labels, OTHER)


@lru_cache(maxsize=16)
def given_classes(
    encoder: Encoder, profile: Profile, texts: tuple[str, ...], other: bool, templates: tuple[str, ...] | None
) -> list[RegionClass]:
    """Each label borrows the appearances and parts of the listed names that it covers. The rest stand for "other"."""
    rest = next(text for text in with_other(texts) if label_key(text) == OTHER) if other else None
    listed = listed_classes(encoder)
    own = [text for text in texts if text != rest]
    labels = _understood(own, name_cache(encoder).embed(own, templates or REGION_TEMPLATES), listed, profile)
    by_key = {key: label for label in reversed(labels) for key in label.keys}
    by_key |= {name_key(label.text): label for label in labels}
    with_kinds = {
        label.kind_of.name for label in labels if label.kind_of
    }  # as "other", these would beat their own kinds

    def covering(*names: str) -> list[_Label]:
        return [by_key[key] for key in map(name_key, names) if key in by_key]

    def borrowing(region: RegionClass) -> RegionClass:
        """Without the appearances and parts that have a label of their own."""
        appearances = {name: vector for name, vector in region.appearances.items() if not covering(name)}
        parts = {name: vector for name, vector in region.parts.items() if not covering(name, *_broader(name))}
        return region._replace(appearances=appearances, parts=parts)

    classes, others = {}, []
    for text, vector, _, kind_of in labels:
        like = borrowing(kind_of) if kind_of else RegionClass(text, "", {})
        classes[text] = like._replace(name=text, appearances={text: vector}, prior=_LONE_PRIOR)
    for region in listed:
        borrowed = borrowing(region)
        if label := by_key.get(name_key(region.name)):
            classes[label.text] = borrowed._replace(
                name=label.text, appearances=borrowed.appearances | classes[label.text].appearances
            )
        elif broader := covering(*_broader(region.name), region.realm):
            others.append(borrowed._replace(name=broader[0].text))
        elif rest and region.name not in with_kinds:
            others.append(borrowed._replace(name=rest, prior=profile.other_prior))
    return [*classes.values(), *others]


def _understood(texts: list[str], vectors: Floats, listed: list[RegionClass], profile: Profile) -> list[_Label]:
    taxonomy, labels = load_taxonomy(), []
    owners = {name_key(appearance): region for region in listed for appearance in region.appearances}
    centres = unit(np.array([np.mean(list(region.appearances.values()), axis=0) for region in listed]))
    for text, vector in zip(texts, vectors, strict=True):
        meaning = taxonomy.find(text)[:1]
        names = [text, *(taxonomy.names[each] for each in meaning)]
        keys = set(map(name_key, names))
        wider = _broader(text)[:-1] if meaning else label_key(text).split()[-1:]  # "red car" is a car; "hot dog" no dog
        kind_of = next((owners[key] for key in map(name_key, (*names, *wider)) if key in owners), None)
        is_basic = any(len(taxonomy.chain(each)) == 2 and taxonomy.rarities[each] <= 1 for each in meaning)
        if kind_of is None and not is_basic and (cosines := centres @ vector).max() >= profile.akin:
            kind_of = listed[cosines.argmax()]
            keys |= {name_key(kind_of.name)} if cosines.max() >= profile.synonym else set()
        labels.append(_Label(text, vector, keys, kind_of))
    return labels


def _broader(name: str) -> tuple[str, ...]:
    taxonomy = load_taxonomy()
    return next((taxonomy.broader(each) for each in taxonomy.find(name)), ())
