"""The tail's rows: finding their parents, screening them and writing the best known."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sources import table

from vocabfree.taxonomy.concepts import DATA, load_taxonomy, name_key

TAIL = DATA / "tail"
BANK = load_taxonomy()
BY_ID = {BANK.id_of(concept): concept for concept in range(len(BANK))}

_SCREENED = re.compile(rf"\b(?:{'|'.join(table('screened'))})(?:e?s)?\b")


class Row(NamedTuple):
    name: str
    parent: int
    rarity: int
    scientific_name: str = ""


def find(name: str, within: int) -> list[int]:
    """The concepts of this name at or below another."""
    return [concept for concept in BANK.find(name) if within in BANK.chain(concept)]


def endings(name: str) -> list[str]:
    """What a name may be a kind of, narrowest first: "sea eagle", then "eagle"."""
    words = name_key(name).split()
    return [" ".join(words[start:]) for start in range(1, len(words))]


def rarity(fame: float, bars: tuple[float, float, float]) -> int:
    """From 1 to 4, given the least fame for 1, 2 and 3."""
    return 1 + sum(fame < bar for bar in bars)


def write_branch(branch: str, rows: Iterable[Row], most: int, taken: set[str]) -> None:
    """Keeps the first `most` new names of the least rarity. `taken` gathers the names of all branches."""
    kept = []
    for row in sorted(rows, key=lambda row: row.rarity):
        key, realm = name_key(row.name), BANK.chain(row.parent)[-1]
        if len(kept) < most and key not in taken and not _SCREENED.search(key) and not find(key, realm):
            taken.add(key)
            kept.append(f"{row.name}\t{BANK.id_of(row.parent)}\t{row.rarity}\t{row.scientific_name}")
    write_lines(TAIL / f"{branch}.tsv", ["name\tparent\trarity\tscientific_name", *sorted(kept, key=str.casefold)])
    print(f"{branch}: {len(kept)} names")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    TAIL.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
