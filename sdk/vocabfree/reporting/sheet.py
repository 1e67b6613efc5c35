"""The CSV file: one row for each image."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.results import Item
from vocabfree.tables import escape_cell, written_header
from vocabfree.tagging.results import Tagging

# Exactly the headers that are written below, so that a column which a person added is noticed.
_HEADER = re.compile(
    r'"source",("label","score","confident","broader","candidates",|"tags","scores",|"regions","areas",'
    r'|"objects","counts",)?'
    r'"error"(,"score: ([^"]|"")*")*'
)


class SheetWriter:
    """The first result decides the columns, so failures before it wait."""

    def __init__(self, file: BinaryIO, labels: Sequence[str]) -> None:
        # As in exported captions: the mark keeps accents in Excel, and quotes keep a semicolon from starting a cell.
        text = codecs.getwriter("utf-8-sig")(file, "backslashreplace")
        self._table = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
        self._labels = labels
        self._columns: list[str] = []
        self._waiting: list[dict[str, str]] = []

    @staticmethod
    def wrote(path: Path) -> bool:
        return bool(_HEADER.fullmatch(written_header(path) or ""))

    def add(self, item: Item, image: ImageSource | None) -> None:
        row = {"source": item.source or "", **item.card().cells, "error": str(item.error or "")}
        if isinstance(item, Tagging):
            row |= {f"score: {label}": f"{item.scores[label]:.4f}" for label in self._labels if label in item.scores}
        if self._columns and not row.keys() <= set(self._columns):
            raise SettingsError("One CSV file holds the results of one task. Give each task its own.")
        self._waiting.append(row)
        if self._columns or not item.error:
            self._flush(row)

    def finish(self) -> None:
        self._flush(["source", "error"])

    def _flush(self, columns: Iterable[str]) -> None:
        if not self._columns:
            self._columns = list(columns)
            self._table.writerow(self._columns)
        self._table.writerows([escape_cell(row.get(name, "")) for name in self._columns] for row in self._waiting)
        self._waiting.clear()
