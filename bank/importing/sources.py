"""Reading the reference lists, and the model-written tables beside this file."""

import csv
import gzip
from functools import cache
from pathlib import Path

from vocabfree.taxonomy.concepts import name_key


@cache
def read(folder: Path, title: str) -> list[dict[str, str]]:
    with gzip.open(folder / f"{title}.tsv.gz", "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@cache
def photographed(folder: Path) -> set[str]:
    """The names that Open Images has, which people therefore photograph."""
    return {name_key(row["name"]) for row in read(folder, "open_images")}


@cache
def word_counts(folder: Path) -> dict[str, int]:
    return {row["word"]: int(row["count"]) for row in read(folder, "word_frequency")}


@cache
def table(title: str) -> dict[str, str]:
    """Each item with its heading, from lines of the form `heading: item, item`."""
    lines = Path(__file__).with_name(f"{title}.txt").read_text(encoding="utf-8").splitlines()
    pairs = (line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    return {item: heading for heading, items in pairs for item in items.split(", ")}
