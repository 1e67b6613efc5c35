"""A stream of 24-megapixel JPEGs against a stream of small ones.

    python benchmarks/speed_large_photos.py PHOTOS

The large ones are mosaics with grain.
"""

import argparse
import tempfile
from itertools import cycle, product
from pathlib import Path

import anyio
import numpy as np
from PIL import Image

from speed_tools import drain, first_images, timed, with_grain
from vocabfree import Classifier

SIZE, TILE = (6000, 4000), (1000, 800)
KINDS = {
    "quality 85": {"quality": 85},
    "quality 92": {"quality": 92},
    "quality 92, progressive": {"quality": 92, "progressive": True},
    "quality 96, 4:2:2": {"quality": 96, "subsampling": 1},
}
COUNT = 48


def mosaic(photos: list[Path]) -> Image.Image:
    picture = Image.new("RGB", SIZE)
    for corner, photo in zip(product(*map(range, (0, 0), SIZE, TILE)), cycle(photos)):
        picture.paste(Image.open(photo).convert("RGB").resize(TILE), corner)
    return with_grain(picture)


async def stream_time(files: list[Path]) -> float:
    return (await timed(lambda: drain(Classifier.open().stream(files)), len(files))).milliseconds


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    photos = first_images(parser.parse_args().photos, COUNT)
    await stream_time(photos[:8])
    small, large = await stream_time(photos), mosaic(photos)
    print(f"{'small':26}{np.mean([photo.stat().st_size for photo in photos]) / 1e6:6.2f} MB{small:6.1f} ms an image")
    with tempfile.TemporaryDirectory() as folder:
        for kind, options in KINDS.items():
            large.save(path := Path(folder) / "large.jpg", **options)
            each = await stream_time([path] * COUNT)
            print(f"{kind:26}{path.stat().st_size / 1e6:6.2f} MB{each:6.1f} ms an image{each / small:6.2f} times")


if __name__ == "__main__":
    anyio.run(main)
