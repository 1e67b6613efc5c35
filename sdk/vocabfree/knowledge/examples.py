"""One namespace's example photos in a store. Nothing here needs an encoder."""

import codecs
import csv
import os
import unicodedata
from collections.abc import AsyncIterator, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import CaptionError, SettingsError
from vocabfree.images.sources import find_images
from vocabfree.knowledge.captions import check_domains
from vocabfree.results import Frozen
from vocabfree.runtime.files import replacing_own, writing
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.examples import NEAREST, Exemplar
from vocabfree.stores.protocol import Partition, Record, Store, check_writable, scan_all
from vocabfree.stores.revisions import revise
from vocabfree.tables import PathLike, escape_cell, read_table, written_header

_COLUMNS = ("file", "label", "example_domain", "id")


class Example(Frozen):
    """A photo of a thing, with the label that other photos of it should get."""

    image: Any
    """A path, bytes, a binary file, a PIL image or an array."""
    label: str
    name: str | None = None
    """What evidence and lists call it. By default, the file's own name without its folder."""
    domain: str | None = None
    """Where it goes unless `add_examples` is given a domain."""


class StoredExample(Frozen):
    id: str
    name: str
    label: str
    domain: str


def read_examples(path: PathLike) -> list[Example]:
    """A table of `file` and `label`, a folder with such a `labels.csv`, or a folder with a folder for each label."""
    source = Path(path)
    if source.is_dir() and (source / "labels.csv").is_file():
        source /= "labels.csv"
    if examples := list(_in_folders(source) if source.is_dir() else _in_table(source)):
        return examples
    raise CaptionError(f"There are no examples in {path}. Give it a folder of photos for each label.")


def _in_folders(root: Path) -> Iterator[Example]:
    for path in find_images(root):
        label, *rest = path.relative_to(root).parts
        if not rest:
            raise CaptionError(f"{path} has no label. Move it into a folder of {root} that is named after its label.")
        yield Example(image=path, label=label, name="/".join([label, *rest]))


def _in_table(table: Path) -> Iterator[Example]:
    for row in read_table(table, _COLUMNS[:2], _COLUMNS[2:3]):
        if not (row["file"] and row["label"]):
            raise CaptionError(f"{table} has a row with only {row['file'] or row['label']!r}. Give a file and a label.")
        name = None if Path(row["file"]).is_absolute() else row["file"]
        path = listed_file(table.parent, row["file"]) or table.parent / row["file"]
        yield Example(image=path, label=row["label"], name=name, domain=row["example_domain"] or None)


def listed_file(root: Path, file: str) -> Path | None:
    """The file that a table's cell names, in `root` or in its `images`.

    The table may come from Windows, and either it or the files from macOS, which may store accents apart from letters.
    """
    slashed = file.replace("\\", "/")
    names = file, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)
    places = (folder / name for name in names for folder in (root, root / "images"))
    return next(filter(os.path.isfile, places), None)


class ExampleRecords:
    def __init__(self, store: Store, namespace: str) -> None:
        self.store, self.partition = store, Partition(namespace, "examples")

    async def nearest(self, images: Floats, domains: Collection[str] | None, corrections: bool) -> list[list[Exemplar]]:
        """For each image, nearest first."""
        found = await self.store.search(self.partition, images, NEAREST, domains)
        if corrections:
            more = await self.store.search(self.partition._replace(kind="corrections"), images, NEAREST)
            found = [
                sorted([*one, *other], key=lambda hit: -hit[1])[:NEAREST]
                for one, other in zip(found, more, strict=True)
            ]
        return [[as_exemplar(record) for record, _ in hits] for hits in found]

    async def entries(self, domain: str | None) -> AsyncIterator[StoredExample]:
        domains = None if domain is None else [domain]
        await check_domains(self.store, self.partition.namespace, domains, ["examples"])
        async for page in scan_all(self.store, self.partition, domains):
            for each in page:
                yield StoredExample(
                    id=each.id, name=each.payload["file"], label=each.payload["label"], domain=each.domain
                )

    async def remove(self, names: Collection[str] | str | None, label: str | None, domain: str | None) -> int:
        if names is None and label is None and domain is None:
            raise SettingsError("Say which examples to remove: by their names or ids, their label or their domain.")
        await check_writable(self.store)
        wanted = {names} if isinstance(names, str) else set(names or ())
        ids = [
            each.id
            async for each in self.entries(domain)
            if label in (None, each.label) and (names is None or wanted & {each.id, each.name})
        ]
        removed = await self.store.delete(self.partition, ids)
        await revise(self.store, self.partition)
        return removed

    async def export(self, path: PathLike, domain: str | None) -> int:
        rows = sorted([(each.name, each.label, each.domain, each.id) async for each in self.entries(domain)])
        await in_thread("files", _write, path, rows)
        return len(rows)


def as_exemplar(record: Record) -> Exemplar:
    get, vector = record.payload.get, np.asarray(record.vector, np.float32)
    if "label" in record.payload:
        return Exemplar(record.id, get("label", ""), vector, get("time", 0), get("file", ""), record.domain)
    return Exemplar(record.id, get("name", ""), vector, get("time", 0), "", None, get("fingerprint"), get("instead_of"))


def _write(path: PathLike, rows: list[tuple[str, str, str, str]]) -> None:
    def is_export(other: Path) -> bool:
        return written_header(other) == ",".join(_COLUMNS)

    if Path(path).suffix.lower() != ".csv":
        raise SettingsError(f"Cannot write {path}: examples are exported as CSV, so its name must end in .csv.")
    with writing(path), replacing_own(path, "earlier export", is_export, is_empty=lambda: not rows) as file:
        text = codecs.getwriter("utf-8-sig")(file)
        text.write(",".join(_COLUMNS) + "\n")
        csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(map(escape_cell, row) for row in rows)
