"""Captions from files, streamed, in the format that the extension names."""

import codecs
import json
import re
import reprlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from io import BufferedReader
from itertools import chain
from typing import cast

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.captions.headerless import infer_header, is_heading
from vocabfree.columns import column_key, find_columns, heads_texts
from vocabfree.errors import CaptionError, require_extra
from vocabfree.tables import NOT_TEXT, NoHeaderError, PathLike, Table, extension, is_gzip, numbered_lines, open_bytes

EXPORT_COLUMNS = ("caption", "label", "domain")
_DEEPEST_JSON = 100
Rows = Iterator[dict[str, str]]
JsonEvents = Iterator[tuple[str, object]]


def read_captions(path: PathLike) -> Iterator[Caption]:
    """The captions in a file. Blank ones are skipped, and a label with no caption is its own text.

    The rows of an export are `StoredCaption`s, which keep their domains.
    A fault raises `CaptionError` when reading reaches it, so captions above it have been yielded by then.
    """
    reader = _READERS.get(extension(path))
    if reader is None:
        raise CaptionError(
            f"Cannot tell the format of {path}. Its name must end in {', '.join(_READERS)}, with or without .gz; "
            'save a spreadsheet as "CSV UTF-8".'
        )
    return (caption for row in reader(path) if (caption := _caption(**row)))


def _caption(caption: str = "", label: str = "", domain: str = "") -> Caption | None:
    if not (caption.strip() or label.strip()):
        return None
    if domain:  # Spelled as stored, or it would not be found there again.
        return StoredCaption(text=caption or label, label=label or None, domain=domain)
    # Text pasted from a web page has no-break spaces, which would make two labels that look like one.
    caption, label = (text.replace("\xa0", " ").strip() for text in (caption, label))
    return Caption(text=caption or label, label=label or None)


def _wanted(keys: Sequence[str]) -> tuple[str, ...]:
    """Only an export's `domain` is ours. In data sets from the web it is a host, and usually stands beside a URL."""
    is_export = set(EXPORT_COLUMNS) <= set(keys) and not any(re.search(r"(url|link)s?$", key) for key in keys)
    return EXPORT_COLUMNS if is_export else ("caption", "label")


def _read_text(path: PathLike) -> Rows:
    table = Table(path)
    if _is_header(table.first_line):  # Excel gives tab-separated tables the extension .txt
        yield from _table_rows(table, "Make that line 'caption', or 'caption,label', or remove it.")
    elif table.is_json:
        raise CaptionError(f"{path} holds JSON, not one caption a line. Name it .json or .jsonl.")
    else:
        yield from ({"caption": line} for line in table.lines())


def _is_header(line: str) -> bool:
    keys = [column_key(cell.strip('" ')) for cell in re.split("[,;\t]", line)]
    if ", " in line:  # "meme, caption, cat" is prose
        return all(map(is_heading, keys)) or {"caption", "label"} <= set(keys)
    return any(map(is_heading, keys))


def _read_table(path: PathLike) -> Rows:
    remedy = "Add one, with 'label' too if there are labels, or name a file of one caption a line .txt."
    yield from _table_rows(Table(path), remedy)


def _table_rows(table: Table, remedy: str) -> Rows:
    try:
        header = table.find_header(["caption"], ["label"])
    except NoHeaderError as error:
        inferred = infer_header(table)
        if inferred is None:
            raise CaptionError(f"{error} {remedy}") from None
        header = inferred
    return table.rows(header, ["caption"], _wanted(header.columns)[1:])


def _read_json_lines(path: PathLike) -> Rows:
    for number, line in numbered_lines(path):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise CaptionError(f"{where}: not valid JSON ({reason}). Put one object on each line.") from error
        yield _row(where, record)


def _read_json(path: PathLike) -> Rows:
    import ijson

    with open_bytes(path) as file:
        if cast(BufferedReader, file).peek(3).startswith(codecs.BOM_UTF8):  # which ijson refuses
            file.read(3)
        try:
            events = _shallow(path, ijson.basic_parse(file))
            first = next(events)
            is_list, number = first[0] == "start_array", 0
            records = ijson.items(ijson.parse(chain([first], events)), "item" if is_list else "annotations.item")
            for number, record in enumerate(records, start=1):
                yield _row(f"{path}, item {number}", record)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            reason = str(error).splitlines()[0][:100]
            raise CaptionError(
                f"{path} is not valid UTF-8 JSON ({reason}). If it has one object a line, name it .jsonl."
            ) from error
    if not number and not is_list:
        raise CaptionError(f"{path} has no captions in an 'annotations' list, as COCO files do, and is not a list.")


def _shallow(path: PathLike, events: JsonEvents) -> JsonEvents:
    """ijson keeps the path to every level, which takes memory by the square of the depth."""
    depth = 0
    for event in events:
        depth += (event[0] in {"start_array", "start_map"}) - (event[0] in {"end_array", "end_map"})
        if depth > _DEEPEST_JSON:
            raise CaptionError(f"{path} has brackets nested over {_DEEPEST_JSON} deep. Give a flat list of captions.")
        yield event


def _read_parquet(path: PathLike) -> Rows:
    require_extra("parquet", "pyarrow", f"Reading {path}")
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with open_bytes(path) as file, ExitStack() as stack:
        source = file
        if is_gzip(path) or not file.seekable():  # Parquet is read from its end and out of order.
            source = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, source)
        try:
            table = ParquetFile(source)
            names = table.schema_arrow.names
            keys = [column_key(name) for name in names]
            places = find_columns(str(path), keys, _wanted(keys))
            if "caption" not in places:
                raise CaptionError(f"{path} needs a column called 'caption'; it has {', '.join(names)}.")
            batches = table.iter_batches(4096, columns=[names[place] for place in places.values()])
            for number, record in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
                yield _row(f"{path}, row {number}", record)
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
            raise CaptionError(f"{path} is not a whole Parquet file: {error}") from error


def _row(where: str, record: object) -> dict[str, str]:
    """The wanted fields of a record, which may be a bare string."""
    if isinstance(record, str):
        record = {"caption": record}
    if not isinstance(record, Mapping):
        raise CaptionError(f"{where}: expected an object with a 'caption', not {reprlib.repr(record)}.")
    keys, values = [column_key(key) for key in record], list(record.values())
    places = find_columns(where, keys, _wanted(keys))
    if "caption" not in places and ("label" not in places or any(map(heads_texts, keys))):
        raise CaptionError(f"{where}: there is no 'caption' among {list(record)[:10]}. Give the text that name.")
    return {name: _text(where, keys[place], values[place]) for name, place in places.items()}


def _text(where: str, name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or NOT_TEXT.search(value):
        raise CaptionError(f"{where}: the {name} must be text, not {reprlib.repr(value)}.")
    return value


_READERS: dict[str, Callable[[PathLike], Rows]] = {
    ".txt": _read_text,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json,
    ".parquet": _read_parquet,
}
