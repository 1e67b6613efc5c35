"""Finding the labels in a file: a plain list, a table or JSON."""

import json
import reprlib
from collections.abc import Iterator, Sequence

from vocabfree.columns import column_key, find_columns, heads_names
from vocabfree.errors import CaptionError
from vocabfree.tables import MAX_TITLE_ROWS, NOT_TEXT, Header, PathLike, Table, extension


def listed_labels(path: PathLike) -> Iterator[str]:
    table = Table(path)
    if table.is_json or extension(path) in {".json", ".jsonl", ".ndjson"}:
        return _json_labels(table)
    header = _named_header(table) or _inferred_header(table)
    if header is None:
        labels = table.lines()
    else:
        column = header.columns[_label_place(f"{path}, line {header.line}", header.columns)]
        labels = (row[column] for row in table.rows(header, [column]))
    return (label for label in labels if not label.startswith("# "))  # a comment, where "#sunset" is a label


def _is_spreadsheet(table: Table) -> bool:
    return extension(table.path) in {".csv", ".tsv"}


def _named_header(table: Table) -> Header | None:
    """A word such as "tag" may be a label too, so only its place can make it a header."""
    named = [header for header in table.headers() if any(map(heads_names, header.columns))]
    for header in sorted(named, key=lambda each: (len(each.columns) == 1, each.line)):
        rows = table.sample(header.delimiter)
        above = sum(number < header.line for number, _ in rows)
        if len(header.columns) > 1:
            heads_rows = len(rows) > above + 1 and all(len(cells) > 1 for _, cells in rows[above:])
            if heads_rows or (above == 0 and (_is_spreadsheet(table) or ", " not in table.first_line)):
                return header
        elif above == 0:
            return header
        elif _is_spreadsheet(table) and above <= MAX_TITLE_ROWS:
            raise CaptionError(
                f"{table.path}, line {header.line}: {header.columns[0]!r} may be a header or a label. "
                "Make a header the first line, or name a file of one label a line .txt."
            )
    return None


def _inferred_header(table: Table) -> Header | None:
    """None if each line is a label as it stands."""
    for delimiter in table.splitting() if table.first_line else []:
        if header := table.infer_header(delimiter, "label"):
            return header
        is_prose = delimiter == "," and ", " in table.first_line and len(table.sample(",")) > 1  # "salt, coarse"
        if _is_spreadsheet(table) or not is_prose:
            raise CaptionError(
                f"{table.path} has several cells on a line, as in {table.first_line[:80]!r}. Put one label on each "
                "line, in quotes if it has a comma, or add a header that calls their column 'label'."
            )
    if _is_spreadsheet(table) or (table.first_line.startswith('"') and table.first_line.endswith('"')):
        return Header(0, table.delimiters[0], ["label"])
    return None


def _label_place(where: str, keys: Sequence[str]) -> int:
    if "label" in keys:
        return find_columns(where, keys, ["label"])["label"]
    places = [place for place, key in enumerate(keys) if heads_names(key)]
    if len(places) != 1:
        among = [keys[place] for place in places] or list(keys)
        raise CaptionError(f"{where}: cannot tell which of {among[:10]} holds the labels. Call that one 'label'.")
    return places[0]


def _json_labels(table: Table) -> Iterator[str]:
    is_lines = extension(table.path) in {".jsonl", ".ndjson"}
    try:
        found = list(map(json.loads, table.lines())) if is_lines else json.loads("\n".join(table.lines()))
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "its brackets or numbers are too long"
        raise CaptionError(f'{table.path} is not valid JSON ({reason}). Write it as ["cat", "dog"].') from error
    if isinstance(found, dict):
        found = _list_in(table.path, found)
    if not isinstance(found, list):
        raise CaptionError(f'{table.path} holds no list of labels. Write it as ["cat", "dog"].')
    for number, item in enumerate(found, start=1):
        where = f"{table.path}, item {number}"
        label = _value_of_label(where, item) if isinstance(item, dict) else item
        if not isinstance(label, str) or NOT_TEXT.search(label):
            raise CaptionError(f"{where}: a label must be text, not {reprlib.repr(label)}.")
        yield label


def _list_in(path: PathLike, found: dict[str, object]) -> object:
    """The labels of {"0": "cat"}, as models list theirs, or of {"categories": [...]}."""
    if all(map(str.isdecimal, found)):
        return [found[key] for key in sorted(found, key=int)]
    return _value_of_label(str(path), found)


def _value_of_label(where: str, record: dict[str, object]) -> object:
    return list(record.values())[_label_place(where, [column_key(key) for key in record])]
