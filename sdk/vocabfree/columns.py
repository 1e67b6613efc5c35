"""The names that people give a table's columns."""

import re
from collections.abc import Iterable, Sequence

from vocabfree.errors import CaptionError

# A column with one of these names stands in for the wanted one, if that is absent.
_SYNONYMS = {
    "label": re.compile(r"(class|category)(_?(name|label))?|label_?name"),
    "labels": re.compile(r"tags|classes|categories"),
    "file": re.compile(r"(file|image|img|photo)_?(name|path|file)|image|img|photo|path"),
}
_PLURALS = {"caption": {"captions"}, "label": {"labels", "classes", "categories"}}
# Only some words may come first, since "price tag" and "yoga class" are labels.
_NAMES = re.compile(
    r"((class|category|label|product|item|part|object|display|common|species|image|tag)_?)?"
    r"((label|name|tag|keyword)s?|class(es)?|categor(y|ies))|(product|item|breed)s?|species"
)
_TEXTS = re.compile(r"((image|photo|product|item|alt)_?)?(caption|description|prompt|sentence|text|title)s?|alt")


def column_key(name: str) -> str:
    """A column's name without its case, spacing, closing colon and byte-order mark."""
    return "_".join(re.findall(r"[^\s_\-\ufeff]+", name.casefold().rstrip(": ")))


def heads_names(key: str) -> bool:
    """Whether people call a column of names this, as with `label` or `product_name`."""
    return bool(_NAMES.fullmatch(key))


def heads_texts(key: str) -> bool:
    """Whether people call a column of sentences this, as with `caption` or `alt_text`."""
    return bool(_TEXTS.fullmatch(key))


def places_of(name: str, keys: Sequence[str]) -> list[int]:
    """The columns with this name, or else those with a synonym of it."""
    if name in keys or name not in _SYNONYMS:
        return [place for place, key in enumerate(keys) if key == name]
    return [place for place, key in enumerate(keys) if _SYNONYMS[name].fullmatch(key)]


def find_columns(where: str, keys: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """The place of each wanted column that is there. One that is ambiguous, or would be missed unnoticed, raises."""
    found = {}
    for name in wanted:
        places = places_of(column_key(name), keys)
        if len(places) > 1:
            called = " and ".join(dict.fromkeys(repr(keys[place]) for place in places[:2]))
            raise CaptionError(f"{where}: there are two columns called {called}. Call just one {name!r}.")
        if places:
            found[name] = places[0]
        elif missed := _near_miss(name, keys):
            raise CaptionError(f"{where}: the column {missed!r} would be ignored. Rename it to {name!r}, or remove it.")
    return found


def _near_miss(name: str, keys: Sequence[str]) -> str | None:
    # In a wide table, `name` or `tags` is more likely to be a data set's own detail than the label.
    may_be_label = name == "label" and sum(map(bool, keys)) == 2
    return next((key for key in keys if key in _PLURALS.get(name, ()) or (may_be_label and heads_names(key))), None)
