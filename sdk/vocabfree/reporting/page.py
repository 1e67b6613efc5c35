"""The web page. Users' text goes into it only as JSON, which its scripts put into text nodes."""

import base64
import hashlib
import json
import os
import re
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Item

# Later pictures are a third of the bytes, so that a page of 10,000 still opens quickly.
_LARGE_PICTURES, _LARGE_SIDE, _SMALL_SIDE = 1000, 384, 192
_SCRIPTS = ("parts.js", "search.js", "review.js", "groups.js", "details.js", "view.js")  # one script, in this order
_BEGINNING = re.compile(rb'<!doctype html>\s*<html lang="en" data-generator="vocabfree">')


class PageWriter:
    """Writes each result as it comes. The browser does the grouping."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._count, self._folder = file, 0, ""
        self._script, style = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS)), _asset("page.css")
        policy = f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(self._script)}"
        file.write(_asset("page.html").format(policy=policy, style=style).encode())

    @staticmethod
    def wrote(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(_BEGINNING.match(file.read(256)))

    def add(self, item: Item, image: ImageSource | None) -> None:
        shown = {name: value for name, value in item.card()._asdict().items() if name not in ("cells", "note")}
        picture = item.thumbnail(_LARGE_SIDE if self._count < _LARGE_PICTURES else _SMALL_SIDE, image)
        if isinstance(item, Classification) and item.source:
            shown["reviewable"] = True
            with suppress(OSError, ValueError):
                shown["size"] = Path(item.source).stat().st_size
                if not self._folder and not Path(item.source).is_absolute():
                    self._folder = _working_folder()
        self._write_data(f'data-picture="{picture}"', {"source": item.title, **shown})
        self._count += 1

    def finish(self) -> None:
        self._write_data('id="folder"', self._folder)
        self._file.write(f"<script>{self._script}</script>\n</body>\n</html>\n".encode())

    def _write_data(self, attribute: str, value: object) -> None:
        data = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")  # only "<" can end a script element
        self._file.write(f'<script type="application/json" {attribute}>{data}</script>\n'.encode())


def _working_folder() -> str:
    """For a review to find relative paths from. The home folder is "~", which keeps the user's name out of the page."""
    folder, home = Path.cwd(), os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111 - Path.home may raise
    return str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)


def _asset(name: str) -> str:
    return files(__package__).joinpath("web", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
