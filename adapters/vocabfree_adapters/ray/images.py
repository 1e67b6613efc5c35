"""One row of results for each row of images."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray.data
from ray.data import Dataset

from vocabfree import Classifier, Detector, Segmenter, Tagger
from vocabfree.errors import SettingsError, encodable
from vocabfree.images.sources import ImageSource, find_images
from vocabfree.labels import checked_labels
from vocabfree.tables import PathLike
from vocabfree_adapters.ray import rows
from vocabfree_adapters.ray.cluster import connect
from vocabfree_adapters.ray.workers import Opener, StoreSource, Workers, map_on_workers

type Images = Dataset | PathLike

_BATCH_SIZE = 64


def classify(images: Images, **options: Any) -> Dataset:
    """Name each image of a folder, a Parquet set or a dataset. The work starts when the result is consumed.

    Takes `workers`, the images' `column`, a `prefix` for the new columns, and the arguments of `Classifier.open`.
    """
    return _map(images, Classifier.open, rows.CLASSIFICATION, **options)


def tag(images: Images, *, load: PathLike | None = None, **options: Any) -> Dataset:
    """As `classify`, with the arguments of `Tagger.open`. `load` is a saved tagger, at one path on every node."""
    open_tagger = Tagger.open if load is None else partial(Tagger.load, Path(load).absolute())
    return _map(images, open_tagger, rows.TAGGING, **options)


def segment(images: Images, **options: Any) -> Dataset:
    """As `classify`, with the arguments of `Segmenter.open`. A mask is the bytes of an index PNG."""
    return _map(images, Segmenter.open, rows.SEGMENTATION, **options)


def detect(images: Images, **options: Any) -> Dataset:
    """As `classify`, with the arguments of `Detector.open`. A mask is COCO's compressed RLE."""
    return _map(images, Detector.open, rows.DETECTION, **options)


def _map(
    images: Images,
    open_task: Callable[..., Any],
    schema: pa.Schema,
    *,
    workers: Workers | int | None = None,
    column: str = "image",
    prefix: str = "",
    store: StoreSource = None,
    labels: Iterable[str] | None = None,
    **options: Any,
) -> Dataset:
    # With memory, a result would depend on which worker got the image, and on whether it was retried.
    options = {"memory": False} | options | ({} if labels is None else {"labels": checked_labels(labels)})
    opener = Opener.checked(open_task, store, options)
    work = partial(_results, column=column, schema=schema, prefix=prefix)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    data = as_dataset(images, column)
    if known := data.schema(fetch_if_missing=False):  # a worker's error would arrive wrapped in Ray's own
        _check_columns(known.names, column, schema, prefix)
    return map_on_workers(data, opener, work, pool, _BATCH_SIZE)


def as_dataset(images: Images, column: str) -> Dataset:
    if isinstance(images, Dataset):
        connect()
        return images
    location = os.fspath(images)
    if "://" not in location:
        path = Path(location).absolute()
        if not path.exists():
            raise SettingsError(f"There is no file or folder at {path}.")
        if (path.is_dir() or path.suffix.lower() != ".parquet") and (files := list(find_images(path))):
            # Names need not be UTF-8, so the path that is opened travels as bytes.
            sources, paths = [encodable(str(file)) for file in files], [{"path": bytes(file)} for file in files]
            connect()
            return ray.data.from_arrow(pa.table({"source": sources, column: paths}))
        if path.is_dir() and not any(path.rglob("*.parquet")):
            raise SettingsError(f"There are no images and no Parquet files in {path}.")
        location = str(path)
    connect()
    return ray.data.read_parquet(location, file_extensions=["parquet"])


def _check_columns(names: list[str], column: str, schema: pa.Schema, prefix: str) -> None:
    if column not in names:
        raise SettingsError(f"There is no column {column!r} among {names}. Name the images' with column=.")
    if taken := [prefix + name for name in schema.names if prefix + name in names]:
        raise SettingsError(f"The input has the columns {taken} already. Give the new ones a prefix=.")


async def _results(task: Any, batch: pa.Table, column: str, schema: pa.Schema, prefix: str) -> pa.Table:
    _check_columns(batch.column_names, column, schema, prefix)
    images = [image_in(cell, column) for cell in batch[column].to_pylist()]
    kept = batch if _is_text(batch[column].type) else batch.drop_columns(column)
    results = pa.Table.from_pylist([rows.row_of(item) async for item in task.stream(images)], schema)
    columns = dict(zip(kept.column_names, kept.columns, strict=True))
    return pa.table(columns | {prefix + name: results[name] for name in schema.names})


def image_in(cell: Any, column: str) -> ImageSource:
    """An empty cell is an empty image, which fails by itself."""
    if isinstance(cell, dict) and cell.keys() & {"bytes", "path"}:  # as Hugging Face's datasets keep images
        return cell.get("bytes") or os.fsdecode(cell.get("path") or "") or b""
    if cell is None or isinstance(cell, str | bytes) or hasattr(cell, "__array__"):
        return b"" if cell is None else cell
    raise SettingsError(f"The column {column!r} must hold paths, bytes or arrays, not {type(cell).__name__} values.")


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())
