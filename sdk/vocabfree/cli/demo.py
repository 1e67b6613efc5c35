"""`vocabfree demo`."""

from importlib.util import find_spec
from pathlib import Path

from vocabfree.cli.classify import classify
from vocabfree.errors import missing_extra

_PHOTOS = ("astronaut.png", "brick.png", "chelsea.png", "coffee.png", "coins.png", "motorcycle_left.png", "rocket.jpg")


def sample_photos() -> list[Path]:
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise missing_extra("The demo's photos come with scikit-image", "demo")
    return [Path(package.origin).parent / "data" / name for name in _PHOTOS]


def demo() -> None:
    """Name a few sample photos. The first run downloads the model (1.5 GB)."""
    classify(sample_photos())
