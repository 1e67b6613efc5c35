"""The concepts: their names, their tree, their kinds and the prompts that stand for them. No vectors."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from vocabfree.arrays import Flags, Indices, Objects
from vocabfree.runtime.process import once_per_process

type Kind = Literal["thing", "stuff", "part", "scene", "medium"]
type Ensemble = dict[str, float]  # prompts with weights; their vectors' weighted mean stands for a name

KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
DATA = Path(__file__).parent / "data"
NO_SUBJECT = "no subject"  # the realm of blank and noise images
# The realms whose members are parts when they lie on a thing of these other realms.
WHOLES = {"clothing": ("person",), "body part": ("person", "animal"), "part": ("vehicle", "machine", "appliance")}

REGION_TEMPLATES = ("a photo of a {}", "a photo of the {}", "there is a {} in the scene")
# How a picture may be made, each with templates that are filled with all of the subjects. Model-written.
MEDIA = {
    "photo": ("a photo of a {}", "a close-up photo of a {}", "a snapshot of a {}"),
    "painting": ("a painting of a {}", "an oil painting of a {}", "a watercolor painting of a {}"),
    "drawing": ("a drawing of a {}", "a pencil sketch of a {}", "an illustration of a {}"),
    "cartoon": ("a cartoon of a {}", "clip art of a {}"),
    "statue": ("a statue of a {}", "a sculpture of a {}"),
    "toy": ("a toy {}", "a plush toy {}"),
    "document": (
        "a page of printed text about a {}",
        "a printed list with the word {}",
        "a scanned document about a {}",
    ),
    "screenshot": ("a screenshot of a website about a {}", "a screenshot of an app with the word {}"),
}
_SUBJECTS = ("dog", "cat", "bird", "car", "house", "tree", "flower", "person", "boat", "chair", "fish", "mountain")
_OWN_NAME_WEIGHT, _BARE_NAME_WEIGHT = 1.3, 0.7  # beside a synonym's 1, and beside all the templates' 1


def name_key(name: str) -> str:
    """The spelling in which names are looked up."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def fill(template: str, name: str) -> str:
    """The template with the name for its `{}`. The name is only ever text."""
    if name[:1].lower() in tuple("aeio"):
        template = re.sub(r"\ba \{\}", "an {}", template)
    return template.replace("{}", name)


def ensemble(name: str, templates: Sequence[str]) -> Ensemble:
    return {fill(template, name): 1 for template in templates}


class RegionConcept(NamedTuple):
    """A concept that fills large parts of everyday photos, with phrases for how it looks close up."""

    concept: int
    appearances: list[str]  # the first is the name that a region gets
    parts: list[str]
    is_plain: bool  # it often has no detail, as a wall or the sky


class Taxonomy:
    """A concept is its number in this build; `id_of` gives the name that lasts.

    A realm such as "animal" has depth 0, a basic name such as "dog" has depth 1, and its kinds lie below.
    """

    def __init__(self, path: Path) -> None:
        text = path.read_bytes()
        table, self.version = json.loads(text), hashlib.sha256(text).hexdigest()[:16]
        self.names: Objects = np.array(table["names"], object)
        self.synonyms: list[list[str]] = table["synonyms"]
        self.rarities: Indices = np.array(table["rarities"])  # from 0, everyday, to 4, obscure
        self.kinds: Objects = np.array(KINDS, object)[table["kinds"]]
        self.parents: list[int] = table["parents"]  # -1 for a realm
        self.proper_names: list[int] = table["proper_names"]  # of one place or one work
        self.scientific_names: Objects = np.full(len(self.names), None)
        for concept, name in table["scientific_names"]:
            self.scientific_names[concept] = name
        self.branches: dict[str, list[int]] = table["branches"]  # of the long tail, with the parents of their names
        self.regions = [RegionConcept(*each) for each in table["regions"]]
        # For each file of vectors, the concept and the template of each of its rows.
        self.shards: dict[str, list[tuple[int, str]]] = {
            shard: [(concept, template) for template, members in groups.items() for concept in members]
            for shard, groups in table["shards"].items()
        }

    def __len__(self) -> int:
        return len(self.names)

    def id_of(self, concept: int) -> str:
        """Such as "animal/beagle". It holds while the name and its realm do, wherever else the concept moves."""
        realm = self.realm(concept)
        return realm if self.parents[concept] < 0 else f"{realm}/{name_key(self.names[concept])}"

    def chain(self, concept: int) -> list[int]:
        """The concept and its broader ones, up to its realm."""
        chain = [concept]
        while (parent := self.parents[chain[-1]]) >= 0:
            chain.append(parent)
        return chain

    def broader(self, concept: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names[self.chain(concept)]))[1:]

    def realm(self, concept: int) -> str:
        return str(self.names[self.chain(concept)[-1]])

    def narrower(self, among: Iterable[int]) -> dict[int, list[int]]:
        """For each concept that has any, those of `among` that lie below it."""
        found: dict[int, list[int]] = {}
        for member in among:
            for concept in self.chain(member)[1:]:
                found.setdefault(concept, []).append(member)
        return found

    def find(self, name: str) -> list[int]:
        """The concepts of this name, commonest first, and then those that have it as a synonym."""
        return self._by_key.get(name_key(name), [])

    def ensembles(self, shard: str) -> list[Ensemble]:
        """One for each row of a file of vectors."""
        if shard == "media":
            return [{fill(template, name): 1 for template in each for name in _SUBJECTS} for each in MEDIA.values()]
        if shard == "regions":
            return [ensemble(phrase, REGION_TEMPLATES) for phrase in self.region_phrases]
        return [self._ensemble(*row) for row in self.shards[shard]]

    def _ensemble(self, concept: int, template: str) -> Ensemble:
        name, synonyms = self.names[concept], self.synonyms[concept]
        weights = {fill(template, each): 1 / (_OWN_NAME_WEIGHT + len(synonyms)) for each in (name, *synonyms)}
        weights[fill(template, name)] *= _OWN_NAME_WEIGHT
        weights[name] = weights.get(name, 0) + _BARE_NAME_WEIGHT
        return weights

    @cached_property
    def lineages(self) -> Indices:
        """(concepts, depth): each concept's chain, padded with -1, with room for a name of the long tail."""
        parents, columns = np.append(self.parents, -1), [np.arange(len(self))]
        while (above := parents[columns[-1]]).max() >= 0:
            columns.append(above)
        return np.column_stack([*columns, above])

    @cached_property
    def by_id(self) -> dict[str, int]:
        return {self.id_of(concept): concept for concept in range(len(self))}

    @cached_property
    def branch_parents(self) -> dict[str, Flags]:
        """(concepts + 1,) for each branch: whether it has names under the concept. The last is for a padding of -1."""
        return {branch: np.bincount(parents, minlength=len(self) + 1) > 0 for branch, parents in self.branches.items()}

    @cached_property
    def depths(self) -> Indices:
        return np.asarray((self.lineages >= 0).sum(axis=1) - 1)

    @cached_property
    def is_subject(self) -> Flags:
        """(concepts,): the basic names of things."""
        return np.asarray((self.depths == 1) & np.isin(self.kinds, ("thing", "part")))

    @cached_property
    def is_texture(self) -> Flags:
        return np.asarray(self.names[self.lineages[np.arange(len(self)), self.depths]] == "texture")

    @cached_property
    def everyday(self) -> list[int]:
        return [int(concept) for concept in np.flatnonzero(self.rarities == 0)]

    @cached_property
    def everyday_kinds(self) -> dict[int, list[int]]:
        return self.narrower(self.everyday)

    @cached_property
    def background(self) -> list[int]:
        """The basic names of everyday things and places. An activity is left out: it shows wherever its things do."""
        return [each for each in self.everyday if self.depths[each] == 1 and self.realm(each) != "activity"]

    @cached_property
    def region_phrases(self) -> list[str]:
        return sorted({phrase for region in self.regions for phrase in (*region.appearances, *region.parts)})

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Every name and synonym, by its casefolded form."""
        return {name.casefold(): name for names in (*self.synonyms, self.names.tolist()) for name in names}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        commonest_first = np.argsort(self.rarities, kind="stable").tolist()
        for concept in commonest_first:
            found.setdefault(name_key(self.names[concept]), []).append(concept)
        for concept in commonest_first:
            for synonym in self.synonyms[concept]:
                found.setdefault(name_key(synonym), []).append(concept)
        return found


@once_per_process
def load_taxonomy() -> Taxonomy:
    return Taxonomy(DATA / "taxonomy.json")
