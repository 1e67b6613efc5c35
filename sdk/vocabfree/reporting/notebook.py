"""A result as a notebook shows it: plain HTML, since notebooks drop scripts and style sheets."""

from html import escape

from vocabfree.errors import encodable
from vocabfree.reporting.entries import Line, entry_of, title_of
from vocabfree.reporting.thumbnails import thumbnail
from vocabfree.results import Classification, Failure, Item
from vocabfree.tagging.results import Tagging

_SIDE = 256
_LEFT = "text-align:left;padding:1px 8px 1px 0"


def notebook_html(item: Item) -> str | None:
    """None tells the notebook to use another form, such as a segmentation's overlay."""
    if not isinstance(item, Classification | Tagging | Failure):
        return None
    entry, picture = entry_of(item), thumbnail(item, _SIDE)
    heading = "Could not be read" if entry.error else ", ".join(name.text for name in entry.names) or "No tags"
    note = f"{item.score:.2f}{', unsure' * entry.unsure}" if isinstance(item, Classification) else ""
    parts = [
        # The classes stop MathJax from reading the text between two dollar signs as a formula.
        '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;flex-wrap:wrap;gap:16px;align-items:start">',
        f'<img src="{picture}" alt="">' if picture else "",
        f'<div><b style="font-size:1.3em">{escape(heading)}</b> {note}',
        f'<div style="opacity:.7">{escape(entry.error or title_of(item))}</div>',
        '<div style="display:flex;flex-wrap:wrap;gap:16px;align-items:start">',
        *(_table(title, lines) for title, lines in entry.sections.items() if lines),
        "</div></div></div>",
    ]
    return encodable("".join(parts))


def _table(title: str, lines: list[Line]) -> str:
    rows = "".join(
        f'<tr><td style="{_LEFT}">{escape(line.text)}</td><td>{"" if line.score is None else f"{line.score:.2f}"}</td>'
        f'<td style="{_LEFT};opacity:.7">{escape(line.note)}</td></tr>'
        for line in lines
    )
    return f'<table><tr><th colspan="3" style="{_LEFT}">{title}</th></tr>{rows}</table>'
