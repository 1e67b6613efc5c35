"""Reading the bank's lists into one tree of concepts. bank/README.md describes their format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vocabfree.taxonomy.concepts import name_key

LISTS = Path(__file__).parent / "lists"
DEFAULT_TEMPLATE = "a photo of a {}"
RARITY = {"*": 0, "": 1, "?": 2, "??": 3, "???": 4}

_LINE = re.compile(r"(?P<indent>(?:  )*)(?P<names>[^=]*?)\s*(?P<mark>\*|\?{1,3})?\s*(?:= (?P<template>.*\{\}.*))?")


@dataclass(eq=False)
class Concept:
    names: list[str]
    source: str
    rarity: int
    parent: "Concept | None"
    templates: dict[str, str] = field(default_factory=dict)  # each with the list that asks for it

    @property
    def id(self) -> str:
        """As `Taxonomy.id_of` gives it."""
        return f"{self.chain[-1].names[0]}/{name_key(self.names[0])}" if self.parent else self.names[0]

    @property
    def chain(self) -> list["Concept"]:
        """From this concept up to its realm."""
        return [self, *(self.parent.chain if self.parent else [])]


def key(name: str) -> str:
    return name.casefold().replace("-", " ")


def list_files() -> list[Path]:
    """WordNet's come last, so that the other lists give a concept its spelling and its shard."""
    return sorted(LISTS.glob("*.txt"), key=lambda path: (path.stem.startswith("wordnet"), path))


def read_tree(paths: Iterable[Path]) -> list[Concept]:
    """Lines of one name in one realm are one concept. It keeps its deepest place and its commonest mark."""
    concepts: dict[tuple[str, ...], Concept] = {}
    for path in paths:
        branch: list[Concept] = []
        for depth, names, mark, template in _read_lines(path):
            parent = branch[depth - 1] if depth else None
            place = (branch[0].names[0], key(names[0])) if depth else (names[0],)
            is_reference = place in concepts and len(names) == 1 and not mark and path.stem.startswith("wordnet")
            concept = concepts.setdefault(place, Concept([], path.stem, RARITY[mark], parent))
            branch[depth:] = [concept]
            if is_reference:
                continue
            concept.names += [name for name in names if key(name) not in map(key, concept.names)]
            concept.rarity = min(concept.rarity, RARITY[mark])
            for each in template.split(" | "):
                concept.templates.setdefault(each, path.stem)
            if parent and len(parent.chain) >= len(concept.chain) and concept not in parent.chain:
                concept.parent = parent
    return list(concepts.values())


def _read_lines(path: Path) -> Iterator[tuple[int, list[str], str, str]]:
    templates = [DEFAULT_TEMPLATE]  # for the lines at each depth
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match or match["names"].startswith(" ") or len(match["indent"]) // 2 >= len(templates):
            raise SystemExit(f"{path}, line {number} does not follow the format in bank/README.md: {line!r}")
        depth = len(match["indent"]) // 2
        template = match["template"] or templates[depth]
        if match["names"]:
            templates[depth + 1 :] = [template]
            yield depth, match["names"].split(" | "), match["mark"] or "", template
        else:
            templates[depth:] = [template]


def read_kinds() -> dict[str, str]:
    """By realm."""
    pairs = (line.split(": ") for line in lines_of("kinds.txt"))
    return {realm: kind for kind, realms in pairs for realm in realms.split(", ")}


def read_regions(tree: list[Concept]) -> Iterator[tuple[Concept, list[str], list[str], int]]:
    """Each concept of regions.txt, with its appearances, its parts and its number of tildes."""
    by_name = {(each.chain[-1].names[0], key(name)): each for each in tree for name in each.names[1:]}
    by_name |= {(each.chain[-1].names[0], key(each.names[0])): each for each in tree}

    def listed(text: str) -> list[str]:
        return [each.strip(" ~") for each in re.split("[:,]", text) if each.strip()]

    realm = ""
    for line in lines_of("regions.txt"):
        if line.startswith(" "):
            appearances, _, parts = line.partition("/")
            yield (
                by_name[realm, key(listed(appearances)[0])],
                listed(appearances),
                listed(parts),
                appearances.count("~"),
            )
        else:
            realm = line


def lines_of(name: str) -> list[str]:
    return [line for line in (LISTS.parent / name).read_text(encoding="utf-8").splitlines() if line[:1] != "#"]
