"""Counting stock: shelves are composed from half of a folder's photos, and the other half are taught.

    python benchmarks/detect_shelves.py ../shared/data/classification/grocery

Each item is one whole photo, which may show a carton or a heap of fruit. It is found if an object with a taught label
has its centre on it, and rightly named if the best of those has its label. The detector has its default settings.
"""

import argparse
import random
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

import anyio
from PIL import Image, ImageDraw, ImageOps

from vocabfree import Detector, Example
from vocabfree.evaluation import read_classification

ROWS, COLUMNS, SIDE, GAP, BOARD = 3, 5, 256, 24, 20
TAUGHT = 3


def compose(items):
    """The shelf, and each item's box."""
    shelf = Image.new("RGB", (COLUMNS * (SIDE + GAP) + GAP, ROWS * (SIDE + GAP + BOARD)), "#d8d4cc")
    boxes = []
    for item, (row, column) in zip(items, product(range(ROWS), range(COLUMNS)), strict=False):
        left, top = GAP + column * (SIDE + GAP), GAP + row * (SIDE + GAP + BOARD)
        shelf.paste(ImageOps.fit(Image.open(item.path).convert("RGB"), (SIDE, SIDE)), (left, top))
        ImageDraw.Draw(shelf).rectangle((0, top + SIDE, shelf.width, top + SIDE + BOARD), "#7a5c3c")
        boxes.append((left, top, left + SIDE, top + SIDE))
    return shelf, boxes


def lies_on(found, box):
    return all(box[axis] <= (found.box[axis] + found.box[axis + 2]) / 2 < box[axis + 2] for axis in (0, 1))


async def run(folder, shelves, seed):
    by_label = defaultdict(list)
    for image in read_classification(folder):
        by_label[image.label].append(image)
    detector = Detector.open()
    await detector.add_examples(
        [Example(image=each.path, label=label) for label, own in by_label.items() for each in own[:TAUGHT]]
    )
    await detector.prepare()
    items = [each for own in by_label.values() for each in own[TAUGHT:]]
    random.Random(seed).shuffle(items)
    items, found, right, taught, wrong = items[: shelves * ROWS * COLUMNS], 0, 0, 0, 0
    starts, began = range(0, len(items), ROWS * COLUMNS), time.perf_counter()
    for start in starts:
        shelf, boxes = compose(items[start:])
        objects = (await detector.detect(shelf)).objects
        for item, box in zip(items[start:], boxes, strict=False):
            labels = [each.label for each in objects if each.label in by_label and lies_on(each, box)]
            found, right = found + bool(labels), right + (labels[:1] == [item.label])
            taught += len(labels)
            wrong += sum(label != item.label for label in labels)
    print(f"{len(items)} items: {found / len(items):.1%} found, {right / len(items):.1%} found and rightly named")
    print(f"{taught} objects have a taught label, and {wrong} of them lie on another product's photo")
    print(f"{(time.perf_counter() - began) / len(starts):.1f} s a shelf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shelves", type=int, default=6)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    anyio.run(run, arguments.folder, arguments.shelves, arguments.seed)


if __name__ == "__main__":
    main()
