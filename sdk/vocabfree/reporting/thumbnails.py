"""Small pictures as data URLs, without the original's metadata."""

import base64
import io

from PIL import Image

from vocabfree.errors import ImageError
from vocabfree.images.decode import decode
from vocabfree.images.sources import ImageSource
from vocabfree.reporting.entries import Outcome
from vocabfree.segmentation.results import Segmentation


def thumbnail(item: Outcome, side: int, image: ImageSource | None = None) -> str:
    """The overlay, or else `image`, or else the file at the result's source. Empty if there is none to read."""
    if isinstance(item, Segmentation):
        return _data_url(item.overlay(legend=False), side)
    source = item.source if image is None else image
    if item.error or source is None:
        return ""
    try:
        return decode(source, lambda picture: _data_url(picture, side), side // 2).value
    except ImageError:
        return ""


def _data_url(picture: Image.Image, side: int) -> str:
    picture.thumbnail((side, side))
    file = io.BytesIO()
    picture.save(file, "WEBP", quality=60, method=1)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
