"""Lists of labels as people type them. A label keeps its spelling, and one that repeats an earlier label is dropped."""

import os
import unicodedata
from collections.abc import Iterable

from vocabfree.errors import CaptionError, SettingsError
from vocabfree.label_files import listed_labels
from vocabfree.tables import NOT_TEXT


def label_key(label: str) -> str:
    """The spelling in which labels are compared: `Hot_Dog` and `hot  dog` are one label."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def read_labels(path: str | os.PathLike[str]) -> list[str]:
    """The labels in a UTF-8 file: one on each line, a table's column of names, or a JSON list."""
    if labels := _distinct(label.replace("\xa0", " ") for label in listed_labels(path)):
        return labels
    raise CaptionError(f"{path} has no labels. Write one on each line.")


def checked_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """The labels of a `labels=` argument, stripped, without blanks and repeats."""
    if isinstance(labels, str | bytes | os.PathLike) or not isinstance(labels, Iterable):
        raise SettingsError(
            f"labels={labels!r} cannot be used: give a list of names. vocabfree.read_labels reads a file of them."
        )
    given = list(labels)
    for label in given:
        if not isinstance(label, str) or NOT_TEXT.search(label):
            raise SettingsError(f"labels= cannot be used: {label!r} is not text.")
    if distinct := _distinct(given):
        return tuple(distinct)
    raise SettingsError("labels= has no labels. Give one or more, or leave it out to have names found for you.")


def _distinct(labels: Iterable[str]) -> list[str]:
    first_spellings: dict[str, str] = {}
    for label in labels:
        stripped = label.lstrip("\ufeff").strip()
        if key := label_key(stripped):
            first_spellings.setdefault(key, stripped)
    return list(first_spellings.values())
