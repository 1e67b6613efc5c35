"""How often labels are right at each score, and how often copies of an image keep its label.

python benchmarks/naming_quality.py
"""

import io
import random
from pathlib import Path

import anyio
import numpy as np
from PIL import Image

from naming_sets import SEVEN, images
from vocabfree import Classifier
from vocabfree.evaluation import SentenceSimilarity
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

COPIES_A_SET = 60
similarity = SentenceSimilarity()


def is_right(label: str, truth: str) -> bool:
    """The true name, a synonym, a broader or narrower name, or nearly the same words."""
    concepts, said, meant = load_taxonomy(), name_key(label), name_key(truth)
    pairs = [(one, other) for one in concepts.find(said) for other in concepts.find(meant)]
    words, true_words = set(said.split()), set(meant.split())
    return (
        any(one in concepts.chain(other) or other in concepts.chain(one) for one, other in pairs)
        or words <= true_words
        or words >= true_words
        or similarity([said], [meant])[0, 0] > 0.8
    )


def copy_of(path: Path, chance: random.Random) -> bytes:
    image, saved, scale = Image.open(path), io.BytesIO(), chance.uniform(0.6, 1.5)
    image = image.resize((int(image.width * scale), int(image.height * scale)), Image.Resampling.LANCZOS)
    image.save(saved, "JPEG", quality=chance.choice([60, 70, 80, 90]))
    return saved.getvalue()


async def main() -> None:
    chance, judged = random.Random(1), []
    for name in (*SEVEN, "imagenet"):
        classifier, labelled = Classifier.open(), images(name)
        results = [each async for each in classifier.stream([image.path for image in labelled])]
        judged += [
            (each.score, is_right(each.label, image.label)) for each, image in zip(results, labelled, strict=True)
        ]
        originals = chance.sample(results, COPIES_A_SET)
        copies = classifier.stream([copy_of(Path(each.source), chance) for each in originals])
        kept = sum([copy.label == originals[copy.index].label async for copy in copies])
        print(f"{name}: {kept} of {COPIES_A_SET} copies keep their label", flush=True)
    scores, right = np.array(judged).T
    for low in np.arange(0, 1, 0.2):
        band = (scores >= low) & (scores < low + 0.2001)
        print(f"score {low:.1f} to {low + 0.2:.1f}: {band.sum()} images, {right[band].mean():.0%} right")
    confident = scores >= 0.5
    print(f"confident: {confident.mean():.0%} of images, of which {right[confident].mean():.0%} are right")


if __name__ == "__main__":
    anyio.run(main)
