"""Captions to a file that `read_captions` reads back, in the format that the extension names."""

import codecs
import csv
import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from vocabfree.captions.caption import Caption
from vocabfree.errors import CaptionError
from vocabfree.runtime.files import replacing
from vocabfree.tables import NOT_TEXT, PathLike, escape_cell, extension, is_gzip

_COLUMNS = ("caption", "label", "domain")
_LONGEST_CELL = 50_000
Rows = Iterator[tuple[str, str | None, str]]


def write_captions(path: PathLike, rows: Iterable[tuple[Caption, str]]) -> int:
    """Write captions with their domains, and count them. The file appears whole, or stays as it was."""
    writer = _WRITERS.get(extension(path))
    if writer is None:
        raise CaptionError(
            f"Cannot tell the format of {path}. Its name must end in {', '.join(_WRITERS)}, with or without .gz."
        )
    count = 0

    def counted() -> Rows:
        nonlocal count
        for caption, domain in rows:
            count += 1
            if any(
                len(cell) > _LONGEST_CELL or NOT_TEXT.search(cell)
                for cell in (caption.text, caption.label or "", domain)
            ):
                raise CaptionError(
                    f"Cannot write {caption.text[:60]!r} to {path}: it has a NUL, a lone surrogate or more than "
                    f"{_LONGEST_CELL:,} characters, so it could not be read back. Remove that caption."
                )
            yield caption.text, caption.label, domain

    try:
        with (
            replacing(Path(path).resolve()) as file,
            gzip.GzipFile("", "wb", fileobj=file, mtime=0) if is_gzip(path) else nullcontext(file) as target,
        ):
            writer(cast(BinaryIO, target), counted())
    except OSError as error:
        raise CaptionError(f"Cannot write {path}: {error.strerror or error}.") from error
    return count


def _write_table(file: BinaryIO, rows: Rows, delimiter: str) -> None:
    # Without the byte-order mark, Excel garbles accents.
    text = codecs.getwriter("utf-8-sig")(file)
    text.write(delimiter.join(_COLUMNS) + "\n")
    table = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    table.writerows([escape_cell(cell or "") for cell in row] for row in rows)


def _write_json_lines(file: BinaryIO, rows: Rows) -> None:
    for row in rows:
        file.write(json.dumps(dict(zip(_COLUMNS, row, strict=True)), ensure_ascii=False).encode() + b"\n")


def _write_parquet(file: BinaryIO, rows: Rows) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    schema = pyarrow.schema([(name, pyarrow.string()) for name in _COLUMNS])
    with ParquetWriter(file, schema) as table:
        while batch := list(islice(rows, 65_536)):
            table.write_table(pyarrow.table(list(zip(*batch, strict=True)), schema=schema))


_WRITERS: dict[str, Callable[[BinaryIO, Rows], None]] = {
    ".csv": partial(_write_table, delimiter=","),
    ".tsv": partial(_write_table, delimiter="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
}
