"""Captions from files, streamed, in the format that the extension names."""

import codecs
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO

from vocabfree.captions.caption import Caption
from vocabfree.captions.headerless import COLUMN_WORDS, infer_header
from vocabfree.errors import CaptionError
from vocabfree.tables import (
    NOT_TEXT,
    NoHeaderError,
    PathLike,
    Table,
    check_columns,
    column_key,
    extension,
    is_gzip,
    numbered_lines,
    open_bytes,
    read_lines,
)

_COLUMNS = ("caption", "label")
Pairs = Iterator[tuple[str, str]]


def read_captions(path: PathLike) -> Iterator[Caption]:
    """The captions in a file. Blank ones are skipped, and a label with no caption is its own text.

    A fault raises `CaptionError` when reading reaches it, so captions above it have been yielded by then.
    """
    reader = _READERS.get(extension(path))
    if reader is None:
        raise CaptionError(
            f"Cannot tell the format of {path}. Its name must end in {', '.join(_READERS)}, with or without .gz; "
            'save a spreadsheet as "CSV UTF-8".'
        )
    pairs = ((_tidy(text), _tidy(label)) for text, label in reader(path))
    return (Caption(text=text or label, label=label or None) for text, label in pairs if text or label)


def _tidy(text: str) -> str:
    # Text pasted from a web page has no-break spaces, which would make two labels that look like one.
    return text.replace("\xa0", " ").strip()


def _read_text(path: PathLike) -> Pairs:
    lines = read_lines(path)
    first = next(lines, "")
    if _is_header(first):  # Excel gives tab-separated tables the extension .txt
        yield from _read_table(path)
    else:
        yield from ((line, "") for line in chain([first], lines))


def _is_header(line: str) -> bool:
    columns = {column_key(cell.strip('" ')) for cell in re.split("[,;\t]", line)}
    is_prose = ", " in line and "label" not in columns  # "meme, caption, cat"
    return "caption" in columns and not is_prose


def _read_table(path: PathLike) -> Pairs:
    table = Table(path)
    try:
        header = table.find_header(["caption"], ["label"])
    except NoHeaderError as error:
        inferred = infer_header(table)
        if inferred is None:
            raise CaptionError(
                f"{error} Add one, with 'label' too if there are labels, or name a file of one caption a line .txt."
            ) from None
        header = inferred
    for row in table.rows(header, ["caption"], ["label"]):
        yield row["caption"], row["label"]


def _read_json_lines(path: PathLike) -> Pairs:
    for number, line in numbered_lines(path):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise CaptionError(f"{where}: not valid JSON ({reason}). Put one object on each line.") from error
        yield _pair(where, record)


def _read_json(path: PathLike) -> Pairs:
    import ijson

    with open_bytes(path) as file:
        try:
            is_list = next(ijson.parse(_rewound(file)))[1] == "start_array"
            number = 0
            for number, record in enumerate(ijson.items(_rewound(file), "item" if is_list else "annotations.item"), 1):
                yield _pair(f"{path}, item {number}", record)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            reason = str(error).splitlines()[0][:100]
            raise CaptionError(
                f"{path} is not valid UTF-8 JSON ({reason}). If it has one object a line, name it .jsonl."
            ) from error
    if not number and not is_list:
        raise CaptionError(f"{path} has no captions in an 'annotations' list, as COCO files do, and is not a list.")


def _rewound(file: BinaryIO) -> BinaryIO:
    """The file at its start, past any byte-order mark, which ijson refuses."""
    file.seek(0)
    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)
    return file


def _read_parquet(path: PathLike) -> Pairs:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with open_bytes(path) as file, ExitStack() as stack:
        source = file
        if is_gzip(path):  # Parquet is read from its end and out of order, which gzip cannot do cheaply.
            source = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, source)
        try:
            table = ParquetFile(source)
            names = table.schema_arrow.names
            keys = [column_key(name) for name in names]
            check_columns(str(path), keys, _COLUMNS)
            if "caption" not in keys:
                raise CaptionError(f"{path} needs a column called 'caption'; it has {', '.join(names)}.")
            batches = table.iter_batches(4096, columns=[name for name in names if column_key(name) in _COLUMNS])
            for number, record in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
                yield _pair(f"{path}, row {number}", record)
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
            raise CaptionError(f"{path} is not a whole Parquet file: {error}") from error


def _pair(where: str, record: object) -> tuple[str, str]:
    """The caption and the label of a record, which may be a bare string."""
    if isinstance(record, str):
        record = {"caption": record}
    if not isinstance(record, Mapping):
        raise CaptionError(f"{where}: expected an object with a 'caption', not {str(record)[:80]}.")
    keys = [column_key(key) for key in record]
    check_columns(where, keys, _COLUMNS)
    if "caption" not in keys and ("label" not in keys or not COLUMN_WORDS.isdisjoint(keys)):
        raise CaptionError(f"{where}: there is no 'caption' among {list(record)[:10]}. Give the text that name.")
    fields = dict(zip(keys, record.values(), strict=True))
    return _text(where, "caption", fields.get("caption")), _text(where, "label", fields.get("label"))


def _text(where: str, name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or NOT_TEXT.search(value):
        raise CaptionError(f"{where}: the {name} must be text, not {repr(value)[:80]}.")
    return value


_READERS: dict[str, Callable[[PathLike], Pairs]] = {
    ".txt": _read_text,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json,
    ".parquet": _read_parquet,
}
