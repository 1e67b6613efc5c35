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
from vocabfree.captions.read import EXPORT_COLUMNS
from vocabfree.errors import CaptionError, require_extra
from vocabfree.runtime.files import replacing_own
from vocabfree.tables import (
    NOT_TEXT,
    PathLike,
    escape_cell,
    extension,
    is_gzip,
    numbered_lines,
    open_bytes,
    written_header,
)

Rows = Iterator[tuple[str, str | None, str]]


def write_captions(path: PathLike, rows: Iterable[tuple[Caption, str]]) -> int:
    """Write captions with their domains, and count them. The file appears whole, and replaces only an export."""
    if extension(path) not in _FORMATS:
        raise CaptionError(
            f"Cannot tell the format of {path}. Its name must end in {', '.join(_FORMATS)}, with or without .gz."
        )
    if extension(path) == ".parquet":
        require_extra("parquet", "pyarrow", f"Writing {path}")
    write, is_own = _FORMATS[extension(path)]
    count = 0

    def counted() -> Rows:
        nonlocal count
        for caption, domain in rows:
            count += 1
            yield _readable(caption.text), caption.label and _readable(caption.label), _readable(domain)

    def is_export(_: Path) -> bool:
        try:
            return is_own(path)  # a link's own name tells the format
        except (CaptionError, ValueError, RecursionError):
            return False

    try:
        with (
            replacing_own(path, "earlier export", is_export, is_empty=lambda: not count) as file,
            gzip.GzipFile("", "wb", fileobj=file, mtime=0) if is_gzip(path) else nullcontext(file) as target,
        ):
            write(cast(BinaryIO, target), counted())
    except OSError as error:
        raise CaptionError(f"Cannot write {path}: {error.strerror or error}. Give another path.") from error
    return count


def _readable(text: str) -> str:
    """A store may hold a NUL, which would get the whole file refused when it is added again."""
    return NOT_TEXT.sub("\N{REPLACEMENT CHARACTER}", text)


def _write_table(file: BinaryIO, rows: Rows, delimiter: str) -> None:
    # Without the byte-order mark, Excel garbles accents.
    text = codecs.getwriter("utf-8-sig")(file)
    text.write(delimiter.join(EXPORT_COLUMNS) + "\n")
    table = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    table.writerows([escape_cell(cell or "") for cell in row] for row in rows)


def _is_table(path: PathLike, delimiter: str) -> bool:
    return written_header(path, delimiter) == delimiter.join(EXPORT_COLUMNS)


def _write_json_lines(file: BinaryIO, rows: Rows) -> None:
    file.writelines(_json_line(row).encode() for row in rows)


def _json_line(row: Iterable[object]) -> str:
    return json.dumps(dict(zip(EXPORT_COLUMNS, row, strict=True)), ensure_ascii=False) + "\n"


def _is_json_lines(path: PathLike) -> bool:
    records = ((line, json.loads(line)) for _, line in numbered_lines(path))
    return all(isinstance(record, dict) and line == _json_line(record.values()) for line, record in records)


def _write_parquet(file: BinaryIO, rows: Rows) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    schema = pyarrow.schema([(name, pyarrow.string()) for name in EXPORT_COLUMNS])
    with ParquetWriter(file, schema) as table:
        while batch := list(islice(rows, 65_536)):
            table.write_table(pyarrow.table(list(zip(*batch, strict=True)), schema=schema))


def _is_parquet(path: PathLike) -> bool:
    from pyarrow.parquet import read_schema

    with open_bytes(path) as file:
        schema = read_schema(file)
    return tuple(schema.names) == EXPORT_COLUMNS and not schema.metadata  # pandas and Spark sign their files


# How each format is written, and how a file that was written so is recognised.
_FORMATS: dict[str, tuple[Callable[[BinaryIO, Rows], None], Callable[[PathLike], bool]]] = {
    ".csv": (partial(_write_table, delimiter=","), partial(_is_table, delimiter=",")),
    ".tsv": (partial(_write_table, delimiter="\t"), partial(_is_table, delimiter="\t")),
    ".jsonl": (_write_json_lines, _is_json_lines),
    ".ndjson": (_write_json_lines, _is_json_lines),
    ".parquet": (_write_parquet, _is_parquet),
}
