"""What is shown of a result, in one shape for every task. Notebooks, the report's page and its CSV file draw it."""

import base64
import io
from html import escape
from typing import NamedTuple

from PIL import Image

from vocabfree.errors import encodable

_LEFT = "text-align:left;padding:1px 8px 1px 0"


class Shape(NamedTuple):
    """Where a line's subject is in the picture. Every number is a fraction of the picture's width or height."""

    outlines: list[list[float]]  # closed, each as x, y, x, y...; one inside another is a hole
    x: float  # where its name goes
    y: float
    is_centred: bool  # whether that is the name's centre, or its top left corner


class Line(NamedTuple):
    text: str
    score: float | None = None
    note: str = ""
    colour: str = ""
    shape: Shape | None = None


class Card(NamedTuple):
    names: list[Line]  # the groups that the image belongs to
    sections: dict[str, list[Line]]
    cells: dict[str, str]  # its row of a table, by column
    note: str = ""
    unsure: bool = False
    error: str = ""


def data_url(picture: Image.Image, side: int) -> str:
    """A small copy, without the original's metadata."""
    picture.thumbnail((side, side))
    file = io.BytesIO()
    picture.save(file, "WEBP", quality=60, method=1)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def notebook_html(card: Card, title: str, picture: str) -> str:
    """Plain HTML, since notebooks drop scripts and style sheets."""
    heading = "Could not be read" if card.error else ", ".join(name.text for name in card.names) or "No tags"
    parts = [
        # The classes stop MathJax from reading the text between two dollar signs as a formula.
        '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;flex-wrap:wrap;gap:16px;align-items:start">',
        f'<img src="{picture}" alt="">' if picture else "",
        f'<div><b style="font-size:1.3em">{escape(heading)}</b> {card.note}',
        f'<div style="opacity:.7">{escape(card.error or title)}</div>',
        '<div style="display:flex;flex-wrap:wrap;gap:16px;align-items:start">',
        *(_table(name, lines) for name, lines in card.sections.items() if lines),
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
