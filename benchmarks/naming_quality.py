"""How often copies of an image keep its label.

python benchmarks/naming_quality.py
"""

import io
import random
from pathlib import Path

import anyio
from PIL import Image

from naming_sets import SEVEN, images
from vocabfree import Classifier

COPIES_A_SET = 60


def copy_of(path: Path, chance: random.Random) -> bytes:
    image, saved, scale = Image.open(path), io.BytesIO(), chance.uniform(0.6, 1.5)
    image = image.resize((int(image.width * scale), int(image.height * scale)), Image.Resampling.LANCZOS)
    image.save(saved, "JPEG", quality=chance.choice([60, 70, 80, 90]))
    return saved.getvalue()


async def main() -> None:
    chance = random.Random(1)
    for name in (*SEVEN, "imagenet"):
        classifier, labelled = Classifier.open(), images(name)
        results = [each async for each in classifier.stream([image.path for image in labelled])]
        originals = chance.sample(results, COPIES_A_SET)
        copies = classifier.stream([copy_of(Path(each.source), chance) for each in originals])
        kept = sum([copy.label == originals[copy.index].label async for copy in copies])
        print(f"{name}: {kept} of {COPIES_A_SET} copies keep their label", flush=True)


if __name__ == "__main__":
    anyio.run(main)
