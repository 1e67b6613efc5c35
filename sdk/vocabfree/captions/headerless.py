"""Tables with no header, as caption data sets are often published: one column of sentences, and maybe ids or URLs."""

from vocabfree.columns import column_key, heads_names, heads_texts
from vocabfree.tables import Header, Table

_ARTICLES = {"a", "an", "the"}


def is_heading(key: str) -> bool:
    return heads_texts(key) or heads_names(key)


def infer_header(table: Table) -> Header | None:
    """The layout, if the first rows leave no doubt about which column holds the captions."""
    splitting = table.splitting()
    # Commas in every line of a .tsv file are only punctuation, unless they set off an id.
    fallback = table.delimiters[:1] if not splitting or (table.delimiters[0], splitting) == ("\t", [","]) else []
    for delimiter in [*splitting, *fallback]:
        if header := table.infer_header(delimiter, "caption"):
            _, first = table.sample(delimiter)[0]
            if _is_sentence(first[header.columns.index("caption")], has_id=sum(map(bool, first)) > 1):
                return header
    return None


def _is_sentence(cell: str, has_id: bool) -> bool:
    """Whether a first cell is a caption, and no header such as "spare part" or "name of the product"."""
    words = cell.casefold().split()
    if len(words) < 2:
        return False
    if has_id or words[0] in _ARTICLES or len(words) > 4:
        return True
    return len(words) > 2 and not is_heading(column_key(words[0])) and not is_heading(column_key(words[-1]))
