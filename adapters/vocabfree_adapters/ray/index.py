"""Adding images to an index."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray.data

from vocabfree import Failure, ImageError, ImageIndex, IndexReport
from vocabfree.errors import SettingsError, encodable
from vocabfree.index.files import File, find_files
from vocabfree.index.given import Additions
from vocabfree_adapters.ray.cluster import connect
from vocabfree_adapters.ray.images import Images, as_dataset, image_in
from vocabfree_adapters.ray.workers import Opener, StoreSource, Workers, map_on_workers

_BATCH_SIZE = 256
_COUNTS = ("added", "updated", "moved", "unchanged")
_REPORT = pa.schema(
    dict.fromkeys(_COUNTS, pa.int64())
    | {"failures": pa.list_(pa.struct({"source": pa.string(), "error": pa.string()}))}
)


def add_images(
    images: Images,
    store: StoreSource,
    *,
    id_column: str | None = None,
    column: str = "image",
    workers: Workers | int | None = None,
    **options: Any,
) -> IndexReport:
    """Add a folder to an index, or with `id_column`, the images of a Parquet set or a dataset under their ids.

    What is there already is not encoded again, so a retried batch or a second run stores nothing twice.
    """
    if store is None:
        raise SettingsError("Give the store that the images go to.")
    opener = Opener.checked(ImageIndex.open, store, options)
    if id_column is None:
        data, additions = _files(images), partial(_files_in)
    else:
        data, additions = as_dataset(images, column), partial(_pairs_in, id_column=id_column, column=column)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    reports = map_on_workers(data, opener, partial(_add, additions=additions), pool, _BATCH_SIZE)
    if opener.folder:
        opener.folder.mkdir(parents=True, exist_ok=True)
    rows = reports.take_all()
    failures = (
        Failure(source=each["source"], error=ImageError(each["error"])) for row in rows for each in row["failures"]
    )
    return IndexReport(**{name: sum(row[name] for row in rows) for name in _COUNTS}, failures=tuple(failures))


def _files(folder: Images) -> ray.data.Dataset:
    """Names need not be UTF-8, so they travel as bytes."""
    files = list(find_files([folder])) if isinstance(folder, str | os.PathLike) and Path(folder).is_dir() else []
    if not files:
        raise SettingsError("Give a folder with images in it. A Parquet set or a dataset needs id_column=.")
    connect()
    columns = {name: [os.fsencode(getattr(each, name)) for each in files] for name in ("path", "root")}
    return ray.data.from_arrow(pa.table(columns))


def _files_in(batch: pa.Table) -> Additions:
    return [File(os.fsdecode(row["path"]), os.fsdecode(row["root"])) for row in batch.to_pylist()]


def _pairs_in(batch: pa.Table, id_column: str, column: str) -> Additions:
    if missing := {id_column, column} - set(batch.column_names):
        raise SettingsError(f"There is no column {missing.pop()!r} among {batch.column_names}.")
    rows = zip(batch[id_column].to_pylist(), batch[column].to_pylist(), strict=True)
    return [(str(name) if isinstance(name, int) else name, image_in(cell, column)) for name, cell in rows]


async def _add(index: ImageIndex, batch: pa.Table, additions: partial[Additions]) -> pa.Table:
    report = await index.add(additions(batch))
    failures = [{"source": encodable(each.title), "error": encodable(str(each.error))} for each in report.failures]
    return pa.Table.from_pylist([report.model_dump(include=set(_COUNTS)) | {"failures": failures}], _REPORT)
