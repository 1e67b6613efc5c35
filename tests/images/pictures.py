"""Pictures that the tests make for themselves."""

import io

import numpy as np
from PIL import Image

from vocabfree.images.decode import decode

WRITABLE = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")


def scene(width=96, height=64):
    """Smooth enough for lossy formats, and different under every flip and turn."""
    corners = np.array([[[250, 20, 20], [20, 220, 20]], [[20, 20, 240], [230, 230, 60]]], dtype=np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def pixels(source, at_least=None):
    return decode(source, np.asarray, at_least).value


def distance(picture, other):
    """The mean difference, in 8-bit levels."""
    picture, other = np.asarray(picture, dtype=float), np.asarray(other, dtype=float)
    assert picture.shape == other.shape
    return np.abs(picture - other).mean()
