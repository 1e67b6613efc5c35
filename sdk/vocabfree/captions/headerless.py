"""Tables with no header, as caption data sets are often published: one column of sentences, and maybe ids or URLs."""

import re

from vocabfree.tables import Header, Table

# What people call a column of captions. A first cell made of these words is a header, not a caption.
COLUMN_WORDS = frozenset(
    {"alt", "caption", "captions", "description", "descriptions", "prompt", "sentence", "sentences", "text", "title"}
)
# Short codes such as "M8" are left out on purpose: they may be labels.
_IDENTIFIER = re.compile(r"[\d#_.-]+|[\da-f-]{8,}|\w+://.+|\S+\.[a-z]\w{1,3}(#\d+)?", re.IGNORECASE)


def infer_header(table: Table) -> Header | None:
    """The layout, if the first rows leave no doubt about which column holds the captions."""
    splitting = [each for each in table.delimiters if all(len(cells) > 1 for _, cells in table.sample(each))]
    # Commas in every line of a .tsv file are only punctuation, unless they set off an id.
    fallback = table.delimiters[:1] if not splitting or (table.delimiters[0], splitting) == ("\t", [","]) else []
    layouts = (_layout(table, delimiter) for delimiter in [*splitting, *fallback])
    return next(filter(None, layouts), None)


def _layout(table: Table, delimiter: str) -> Header | None:
    rows = [cells for _, cells in table.sample(delimiter)]
    if not rows:
        return None
    width = len(rows[0])
    columns = [[cells[place] for cells in rows if len(cells) == width] for place in range(width)]
    texts = [place for place, cells in enumerate(columns) if not all(map(_is_identifier, cells))]
    if len(texts) != 1 or not _is_sentence(rows[0][texts[0]]):
        return None
    return Header(0, delimiter, ["caption" if place == texts[0] else "id" for place in range(width)])


def _is_identifier(cell: str) -> bool:
    return not cell or bool(_IDENTIFIER.fullmatch(cell))


def _is_sentence(cell: str) -> bool:
    words = cell.casefold().split()
    return len(words) > 2 or (len(words) == 2 and COLUMN_WORDS.isdisjoint(words))
