"""Text files and tables as people and spreadsheets save them: the rows they meant, or an error that names the cause."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, cast

from vocabfree.columns import column_key, find_columns, places_of
from vocabfree.errors import CaptionError

PathLike = str | os.PathLike[str]
Numbered = tuple[int, str]
Record = tuple[int, list[str]]

MAX_LINE_LENGTH = 1_000_000
MAX_TITLE_ROWS = 5
HEAD_LINES = 100
NOT_TEXT = re.compile("[\0\ud800-\udfff]")

_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
# Programs write TSV without quoting, so a cell may merely begin with a quotation: "Open" sign on a door.
_QUOTATION_IN_TSV = re.compile(r'(?:(?: *"(?:[^"]|"")*+"|(?! *")[^\t]*+)\t)*+ *"(?:[^"\t]|"")*+" *+[^\t\r\n]')
# Apostrophes already in front count too, which is what makes the escape reversible.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# Where Excel separates cells with semicolons, it leaves commas unquoted, and a sheet of one column shows no semicolon.
_PROSE_WITH_COMMAS = re.compile(r'[^",]+(?:, [^",]+)+')
# Short codes such as "M8" are left out on purpose: they may be labels.
_IDENTIFIER = re.compile(r"[\d#_.-]+|[\da-f-]{8,}|\w+://.+|\S+\.[a-z]\w{1,3}(#\d+)?", re.IGNORECASE)
# A bracket alone proves nothing: "[unknown]" may be a label.
_JSON_START = re.compile(r"""[\[{][\[{\s]*(["']|\]?$)""")
_CODE_FENCE = re.compile(r"```\w*\s*")


class NoHeaderError(CaptionError):
    """No line near the top of a table names the required columns."""


def escape_cell(text: str) -> str:
    """The text as a cell that a spreadsheet will not run as a formula. `read_table` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def extension(path: PathLike) -> str:
    """The extension that tells the format: `.csv` for `Parts.CSV.gz`."""
    return Path(Path(path).stem if is_gzip(path) else path).suffix.lower()


@contextmanager
def open_bytes(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if is_gzip(path) else Path(path).open("rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CaptionError(f"{path} is not a whole gzip file: {error}. Copy or compress it again.") from error
    except OSError as error:
        raise CaptionError(f"Cannot read {path}: {error.strerror or error}.") from error


def numbered_lines(path: PathLike) -> Iterator[Numbered]:
    """Every line with its number and its line ending."""
    # Bad bytes pass as surrogates, so that the error can name their line.
    with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), start=1):
            if NOT_TEXT.search(line):
                raise CaptionError(
                    f"{path}, line {number}: this is not UTF-8 text, or has a NUL byte. "
                    'Save the file as UTF-8 (in Excel, "CSV UTF-8").'
                )
            if len(line) > MAX_LINE_LENGTH:
                raise CaptionError(f"{path}, line {number}: longer than {MAX_LINE_LENGTH:,} characters. Split it.")
            yield number, line


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines that are not blank, stripped."""
    return _stripped(numbered_lines(path))


def read_table(path: PathLike, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """The rows of a CSV or TSV file. Each has every required and optional column, stripped, and "" where empty."""
    table = Table(path)
    header = table.find_header(required, optional)
    yield from table.rows(header, required, optional)


def written_header(path: PathLike, delimiter: str = ",") -> str | None:
    """The first line of a table that is still as we write them: a byte-order mark, and full rows of quoted cells."""
    with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8", "replace", newline="") as text:
        header = text.readline(MAX_LINE_LENGTH)
        try:
            width = len(next(csv.reader([header[1:]], delimiter=delimiter)))
            # This mode takes a cell without quotes for a number, so one that a person typed raises or is no string.
            rows = csv.reader(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
            is_intact = header.startswith("\ufeff") and all([*map(type, row)] == [str] * width for row in rows if row)
        except (csv.Error, ValueError):
            return None
    return header[1:].removesuffix("\n") if is_intact else None


@dataclass(frozen=True)
class Header:
    """A table's column names, as `column_key` spells them, and the line before its first row."""

    line: int
    delimiter: str
    columns: list[str]


class Table:
    """One pass over a text file, which may be a pipe, with its first lines held back to work out the layout."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._rest = numbered_lines(path)
        self._head = list(islice(self._rest, HEAD_LINES))
        self.first_line = next(_stripped(self._head), "")
        self.is_json = bool(_JSON_START.match(self.first_line))
        self.delimiters = sorted(_DELIMITERS, key=lambda each: each != ("," if extension(path) == ".csv" else "\t"))
        if self._head and (declared := _SEP_LINE.fullmatch(self._head[0][1])) and declared[1] != '"':
            self.delimiters = [declared[1]]
            del self._head[0]

    def lines(self) -> Iterator[str]:
        """For a file that turns out to be no table: the lines that are not blank, stripped."""
        return _stripped(chain(self._head, self._rest))

    def sample(self, delimiter: str) -> list[Record]:
        """The first lines that are not blank, each split on its own, forgiving bad quotes."""
        limit = csv.field_size_limit()
        split = ((number, _split([line[:limit]], delimiter, strict=False)) for number, line in self._head)
        return [(number, cells) for number, cells in split if any(cells)]

    def splitting(self) -> list[str]:
        """The delimiters that split every one of the first lines."""
        return [each for each in self.delimiters if all(len(cells) > 1 for _, cells in self.sample(each))]

    def headers(self) -> Iterator[Header]:
        """Each of the first lines as a header, with each delimiter."""
        for delimiter in self.delimiters:
            for number, cells in self.sample(delimiter):
                yield Header(number, delimiter, [column_key(cell) for cell in cells])

    def find_header(self, required: Sequence[str], optional: Sequence[str]) -> Header:
        def count(header: Header, names: Sequence[str]) -> int:
            return sum(bool(places_of(column_key(name), header.columns)) for name in names)

        candidates = [header for header in self.headers() if count(header, required) == len(required)]
        if not candidates:
            found = f"it begins with {self.first_line[:80]!r}" if self.first_line else "it is empty"
            raise NoHeaderError(f"{self.path} needs a header row that names {', '.join(map(repr, required))}; {found}.")
        return min(candidates, key=lambda each: (-count(each, optional), each.line))

    def infer_header(self, delimiter: str, name: str) -> Header | None:
        """For a table with no header: the layout, if all columns but one hold ids, file names or URLs."""
        rows = [cells for _, cells in self.sample(delimiter)]
        columns = zip(*(cells for cells in rows if len(cells) == len(rows[0])), strict=True)
        names = ["id" if all(_IDENTIFIER.fullmatch(cell) for cell in cells if cell) else name for cells in columns]
        return Header(0, delimiter, names) if names.count(name) == 1 else None

    def rows(self, header: Header, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[dict[str, str]]:
        self._check_titles(header)
        empty = dict.fromkeys([*required, *optional], "")
        places = find_columns(f"{self.path}, line {header.line}", header.columns, empty)
        fewest = max((places[name] + 1 for name in required), default=0)
        for number, cells in self._records(header):
            if not any(cells) or _repeats(header, cells):
                continue
            if problem := _misfit(header, cells, fewest):
                raise CaptionError(f"{self.path}, line {number}: {problem}")
            yield empty | {name: unescape_cell(cells[place]) for name, place in places.items() if place < len(cells)}

    def _check_titles(self, header: Header) -> None:
        """Rows above the header are dropped, so they must not be data, as they are after sorting a whole sheet."""
        width = sum(map(bool, header.columns))
        above = [(number, cells) for number, cells in self.sample(header.delimiter) if number < header.line]
        for count, (number, cells) in enumerate(above, start=1):
            if count > MAX_TITLE_ROWS or sum(map(bool, cells)) >= max(width, 2):
                raise CaptionError(
                    f"{self.path}, line {number}: this looks like data, but the header is below it, on line "
                    f"{header.line}. Make the header the first line."
                )

    def _records(self, header: Header) -> Iterator[Record]:
        lines = (pair for pair in chain(self._head, self._rest) if pair[0] > header.line)
        # A file whose lines end in CRLF has them inside its cells too.
        ending = next((line[len(line.rstrip("\r\n")) :] for _, line in self._head), "") or "\n"
        has_one_comma_column = (header.delimiter, len(header.columns)) == (",", 1)
        for number, line in lines:
            if has_one_comma_column and _PROSE_WITH_COMMAS.fullmatch(line):
                yield number, [line.strip()]
                continue
            try:
                cells = _split(chain([line], (more for _, more in lines)), header.delimiter, strict=True)
            except csv.Error as error:
                raise CaptionError(
                    f"{self.path}, line {number}: a quote is not closed at the end of its cell ({error}). "
                    'Put the whole cell in quotes, and write a quote inside it as "".'
                ) from error
            yield number, [cell.replace(ending, "\n") for cell in cells]


def _stripped(lines: Iterable[Numbered]) -> Iterator[str]:
    return (text for _, line in lines if (text := line.lstrip("\ufeff").strip()))


def _split(lines: Iterable[str], delimiter: str, *, strict: bool) -> list[str]:
    """The cells of the first record, which takes further lines only while a quote is open."""
    rest = iter(lines)
    line = next(rest).lstrip("\ufeff")
    if _CODE_FENCE.fullmatch(line):
        return []
    if '"' not in line or (delimiter == "\t" and _QUOTATION_IN_TSV.match(line)):
        cells = line.split(delimiter)
    else:
        cells = next(csv.reader(chain([line], rest), delimiter=delimiter, skipinitialspace=True, strict=strict))
    return [cell.strip() for cell in cells]


def _repeats(header: Header, cells: list[str]) -> bool:
    """Files joined end to end have their header again further down."""
    return len(cells) == len(header.columns) and all(
        column_key(cell) == column for cell, column in zip(cells, header.columns, strict=True)
    )


def _misfit(header: Header, cells: list[str], fewest: int) -> str | None:
    """Why the cells cannot be matched to the columns, if they cannot."""
    width, mark = len(header.columns), _DELIMITERS.get(header.delimiter, repr(header.delimiter))
    named = max(place + 1 for place, column in enumerate(header.columns) if column)
    # Even an empty extra cell counts: under `caption,label`, the row `a dog, running,` has no label.
    if (len(cells) > width and any(cells[1:])) or any(cells[named:]):
        remedy = f"Put quotes around text that contains a {mark}"
        return f"{len(cells)} cells where the table has {named}. {remedy}, and give every column a header."
    if len(cells) < fewest:
        return f"only {len(cells)} of the table's {named} cells. Put quotes around text that contains a line break."
    if len(cells) == 1 < named and any(cells[0].count(other) == named - 1 for other in _DELIMITERS):
        return f"the cells are not separated by a {mark} as in the header. Separate them so, or end the row with one."
    return None
