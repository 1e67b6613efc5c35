"""The bank's concepts: their names, their tree, and the texts that stand for them. No vectors."""

import json
import re
from pathlib import Path

import numpy as np

from vocabfree.arrays import Indices
from vocabfree.runtime.process import cached_property, once_per_process

DATA = Path(__file__).parent / "data"


def name_key(name: str) -> str:
    """The spelling in which names are looked up."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def fill(template: str, name: str) -> str:
    """The template with the name for its `{}`. The name is only ever text."""
    if name[:1].lower() in tuple("aeio"):
        template = re.sub(r"\ba \{\}", "an {}", template)
    return template.replace("{}", name)


class Concepts:
    """A concept is a number. A realm such as "animal" has depth 0, "dog" has depth 1, and its kinds lie below."""

    def __init__(self, path: Path) -> None:
        table = json.loads(path.read_bytes())
        self.names: list[str] = table["names"]
        self.synonyms: list[list[str]] = table["synonyms"]
        self.rarities: Indices = np.array(table["rarities"])  # from 0, everyday, to 4, obscure
        self.parents: list[int] = table["parents"]  # -1 for a realm
        # For each file of vectors, the concept and the template of each of its rows.
        self.shards: dict[str, list[tuple[int, str]]] = {
            shard: [(concept, template) for template, members in groups.items() for concept in members]
            for shard, groups in table["shards"].items()
        }

    def __len__(self) -> int:
        return len(self.names)

    def chain(self, concept: int) -> list[int]:
        """The concept and its broader ones, up to its realm."""
        chain = [concept]
        while (parent := self.parents[chain[-1]]) >= 0:
            chain.append(parent)
        return chain

    def broader(self, concept: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names[other] for other in self.chain(concept)))[1:]

    def realm(self, concept: int) -> str:
        return self.names[self.chain(concept)[-1]]

    def find(self, name: str) -> list[int]:
        """The concepts of this name, commonest first, and then those that have it as a synonym."""
        return self._by_key.get(name_key(name), [])

    def texts(self, concept: int, template: str) -> dict[str, float]:
        """The texts whose weighted mean is a row's vector."""
        name, synonyms = self.names[concept], self.synonyms[concept]
        weights = {fill(template, each): 1 / (1.3 + len(synonyms)) for each in (name, *synonyms)}
        weights[fill(template, name)] *= 1.3
        weights[name] = weights.get(name, 0) + 0.7
        return weights

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Every name and synonym, by its casefolded form."""
        return {name.casefold(): name for names in (*self.synonyms, self.names) for name in names}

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
def load_concepts() -> Concepts:
    return Concepts(DATA / "concepts.json")
