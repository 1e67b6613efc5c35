"""The names that an image's regions may have when none are given."""

from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.labels import label_key
from vocabfree.models.base import Encoder
from vocabfree.runtime.process import once_per_process
from vocabfree.scoring.candidates import Candidates
from vocabfree.scoring.taught import Match
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import WHOLES, load_taxonomy, name_key
from vocabfree.taxonomy.vectors import list_vectors

_WHOLES = {part: wholes[0] for part, wholes in WHOLES.items()}  # a region has one owner
_BUILT = ("building", "structure")  # these realms' things fill whole views, and the list of regions has their parts
_PULL = 0.5  # of each appearance towards the mean of its name's
_LEAST_MASS = 0.3  # of a view's evidence, for a name to be proposed
_LEAST_SHARE_UNBANKED = 0.01


class RegionClass(NamedTuple):
    """A name that a region may have."""

    name: str
    realm: str
    appearances: dict[str, Floats]  # the evidence for these adds up
    parts: dict[str, Floats] = {}  # noqa: RUF012  # they extend its region, but are no evidence that it is there
    is_stuff: bool = False
    is_plain: bool = False
    prior: float = 0.0


class Vocabulary(NamedTuple):
    classes: list[RegionClass]
    taught: list[RegionClass]  # those of the classes that users taught, likeliest first


@once_per_process
def listed_classes(encoder: Encoder) -> list[RegionClass]:
    """The taxonomy's regions."""
    taxonomy, classes = load_taxonomy(), []
    phrases = list_vectors(encoder, "regions", partial(taxonomy.ensembles, "regions"))[:]
    vectors = dict(zip(taxonomy.region_phrases, phrases, strict=True))
    for concept, appearances, parts, is_plain in taxonomy.regions:
        own = np.stack([vectors[each] for each in appearances])
        pulled = dict(zip(appearances, unit((1 - _PULL) * own + _PULL * unit(own.mean(axis=0))), strict=True))
        realm, is_stuff = taxonomy.realm(concept), taxonomy.kinds[concept] == "stuff"
        classes.append(
            RegionClass(appearances[0], realm, pulled, {each: vectors[each] for each in parts}, is_stuff, is_plain)
        )
    return classes


@lru_cache(maxsize=8)
def standing_classes(encoder: Encoder, common_prior: float) -> list[RegionClass]:
    """What is looked for in every image: the listed regions, and the commonest other things."""
    listed, taxonomy, common = listed_classes(encoder), load_taxonomy(), {}
    known = set(map(name_key, taxonomy.region_phrases))
    for concept, vector in zip(taxonomy.everyday, load_bank(encoder).of(taxonomy.everyday), strict=True):
        name, realm = taxonomy.names[concept], taxonomy.realm(concept)
        if _is_object(concept) and name_key(name) not in known and realm not in _WHOLES:
            common[name] = RegionClass(name, realm, {name: vector}, prior=common_prior)
    return [*listed, *common.values()]


def _is_object(concept: int) -> bool:
    """Whether it is the basic name of a thing or a part, rather than of a whole scene or what a region is made of."""
    taxonomy = load_taxonomy()
    is_thing = taxonomy.kinds[taxonomy.parents[concept]] in ("thing", "part")
    return bool(taxonomy.depths[concept] == 1 and is_thing and taxonomy.realm(concept) not in _BUILT)


def vocabulary_of(standing: Sequence[RegionClass], views: Candidates, excluded: Collection[str]) -> Vocabulary:
    """Adds what the classifier sees in the image's views, which brings in the whole bank and the captions."""
    classes = {each.name: each for each in standing}
    owners = {phrase: each.name for each in standing for phrase in each.appearances} | {name: name for name in classes}
    taught = []
    is_proposed = views.masses >= _LEAST_MASS if standing else views.shares >= _LEAST_SHARE_UNBANKED
    for view, column in np.argwhere(is_proposed).tolist():
        name, concept, origin = views.names[view, column], views.concepts[view, column], views.origins[view, column]
        is_label = bool(origin and origin.is_label)
        if not (is_label or concept < 0 or _is_object(concept)):
            continue
        best = np.where(views.under(view, column), views.logits[view], -np.inf).argmax()
        owner = name if is_label else owners.get(name, name)
        known = classes.get(owner, RegionClass(owner, views.names[view, views.lineage(view, column)[-1]], {}))
        if not known.appearances or known.prior:
            appearances = known.appearances | {views.names[view, best]: views.vectors[view, best]}
            classes[owner] = known._replace(appearances=appearances, prior=0)
        if standing and (is_label or concept < 0):
            taught.append(owner)
    allowed = {name: each for name, each in classes.items() if name_key(name) not in excluded}
    return Vocabulary(list(allowed.values()), [allowed[name] for name in dict.fromkeys(taught) if name in allowed])


def with_examples(
    vocabulary: Vocabulary, views: Candidates, taught: Sequence[Sequence[Match]], labels: Sequence[str] | None
) -> Vocabulary:
    """An example's label may be a code, so it borrows the appearance of the best name for the view that it fits."""
    given = {label_key(label): label for label in labels or ()}
    classes: dict[str, RegionClass] = {}
    for view, matches in enumerate(taught):
        best = views.ranking[view, 0]
        realm, appearances = views.names[view, views.lineage(view, best)[-1]], {"": views.vectors[view, best]}
        for name in (given.get(label_key(match.label)) if labels else match.label for match in matches):
            if name:
                classes.setdefault(name, RegionClass(name, realm, appearances))
    return Vocabulary(vocabulary.classes or list(classes.values()), [*classes.values(), *vocabulary.taught])


def with_parts_in_wholes(chosen: Sequence[RegionClass]) -> list[RegionClass]:
    """A coat is a region of its own only if nobody wears it, and a mudguard only if there is no vehicle."""
    present = {each.realm for each in chosen}
    parts = [each for each in chosen if _WHOLES.get(each.realm) in present]

    def with_parts(whole: RegionClass) -> RegionClass:
        own = [part for part in parts if _WHOLES[part.realm] == whole.realm]
        return whole._replace(
            parts=whole.parts | {name: vector for part in own for name, vector in part.appearances.items()}
        )

    return [with_parts(each) for each in chosen if _WHOLES.get(each.realm) not in present]
