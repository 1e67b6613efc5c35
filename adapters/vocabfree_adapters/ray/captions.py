"""Embedding a corpus of captions into a store."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray.data
from ray.data import Dataset

from vocabfree import Classifier, StoredCaption, read_captions
from vocabfree.errors import CaptionError, SettingsError
from vocabfree.knowledge.captions import DEFAULT_DOMAIN, own_domain
from vocabfree.tables import PathLike
from vocabfree_adapters.ray.cluster import connect
from vocabfree_adapters.ray.workers import Opener, StoreSource, Workers, map_on_workers

_BATCH_SIZE = 1024
_ROWS_A_READ = 16_384
_OWN_DOMAIN = "exported_domain"  # not "domain", which in a dataset of web captions is a host
_SCHEMA = pa.schema({"caption": pa.string(), "label": pa.string(), _OWN_DOMAIN: pa.string()})


def add_captions(
    captions: Dataset | PathLike | Iterable[PathLike],
    store: StoreSource,
    *,
    domain: str | None = None,
    workers: Workers | int | None = None,
    **options: Any,
) -> int:
    """Add caption files, folders of them, or a dataset with `caption` and, optionally, `label`.

    Returns how many were read. An id comes from the content, so a retried batch or a second run stores nothing twice.
    """
    if store is None:
        raise SettingsError("Give the store that the captions go to.")
    opener = Opener.checked(Classifier.open, store, options)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    added = map_on_workers(_dataset(captions), opener, partial(_add, domain=domain), pool, _BATCH_SIZE)
    if opener.folder:
        opener.folder.mkdir(parents=True, exist_ok=True)
    return sum(row["captions"] for row in added.iter_rows())


def _dataset(captions: Dataset | PathLike | Iterable[PathLike]) -> Dataset:
    if isinstance(captions, Dataset):
        connect()
        return captions
    paths = [Path(each).absolute() for each in ([captions] if isinstance(captions, str | os.PathLike) else captions)]
    files = [file for path in paths for file in _files(path)]
    if not files:
        raise CaptionError(f"There are no caption files in {', '.join(map(str, paths)) or 'an empty list'}.")
    for file in files:
        read_captions(file)  # refuses an unknown format, and reads nothing yet
    connect()
    listed = ray.data.from_items([{"path": bytes(file)} for file in files], override_num_blocks=len(files))
    return listed.map_batches(_read, batch_size=None, batch_format="pyarrow")


def _files(path: Path) -> list[Path]:
    """Names that begin with a dot or an underscore are not data, as with Spark's _SUCCESS."""
    if path.is_dir():
        return [file for each in sorted(path.iterdir()) if each.name[0] not in "._" for file in _files(each)]
    if not path.exists():
        raise CaptionError(f"There is no file or folder at {path}. For object storage, pass a Ray dataset.")
    return [path]


def _read(files: pa.Table) -> Iterator[pa.Table]:
    captions = (each for path in files["path"].to_pylist() for each in read_captions(os.fsdecode(path)))
    while chunk := list(islice(captions, _ROWS_A_READ)):
        yield pa.table(list(zip(*((c.text, c.label, own_domain(c)) for c in chunk), strict=True)), schema=_SCHEMA)


async def _add(task: Classifier, batch: pa.Table, domain: str | None) -> pa.Table:
    if "caption" not in batch.column_names:
        raise CaptionError(f"The dataset needs a column called 'caption'; it has {batch.column_names}.")
    rows = [[_text(row.get(name)) for name in _SCHEMA.names] for row in _wanted(batch).to_pylist()]
    captions = [
        StoredCaption(text=text or label, label=label or None, domain=own or DEFAULT_DOMAIN)
        for text, label, own in rows
        if text or label
    ]
    await task.add_captions(captions, domain=domain)
    return pa.table({"captions": [len(captions)]})


def _wanted(batch: pa.Table) -> pa.Table:
    return batch.select([name for name in _SCHEMA.names if name in batch.column_names])


def _text(cell: object) -> str:
    if cell is None or isinstance(cell, str):
        return (cell or "").strip()
    raise CaptionError(f"A caption and its label must be text, not {cell!r:.80}. Convert or drop that column.")
