"""The web page. Users' text goes into it only as JSON, which page.js puts into text nodes."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.results import Item

# Later pictures are a third of the bytes, so that a page of 10,000 still opens quickly.
_LARGE_PICTURES, _LARGE_SIDE, _SMALL_SIDE = 1000, 384, 192
_BEGINNING = re.compile(rb'<!doctype html>\s*<html lang="en" data-generator="vocabfree">')


class PageWriter:
    """Writes each result as it comes. The browser does the grouping."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._count = file, 0
        self._script, style = _asset("page.js"), _asset("page.css")
        policy = f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(self._script)}"
        file.write(_asset("page.html").format(policy=policy, style=style).encode())

    @staticmethod
    def wrote(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(_BEGINNING.match(file.read(256)))

    def add(self, item: Item, image: ImageSource | None) -> None:
        shown = {name: value for name, value in item.card()._asdict().items() if name not in ("cells", "note")}
        picture = item.thumbnail(_LARGE_SIDE if self._count < _LARGE_PICTURES else _SMALL_SIDE, image)
        data = json.dumps({"source": item.title, **shown}, separators=(",", ":"))
        data = data.replace("<", "\\u003c")  # only "<" can end a script element
        self._file.write(f'<script type="application/json" data-picture="{picture}">{data}</script>\n'.encode())
        self._count += 1

    def finish(self) -> None:
        self._file.write(f"<script>{self._script}</script>\n</body>\n</html>\n".encode())


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
