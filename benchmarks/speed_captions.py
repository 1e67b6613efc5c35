"""Adding captions against open_clip encoding them, and naming from them against the paper's recipe.

    python benchmarks/speed_captions.py PHOTOS CAPTIONS

Adding also parses the captions and encodes each name that is new, and at the start most are. The paper's recipe
encodes an image, its ten nearest captions and their candidate words, all in open_clip.
"""

import argparse
from collections import Counter
from itertools import islice
from pathlib import Path

import anyio

from speed_tools import OpenClip, drain, first_images, milliseconds, timed
from vocabfree import Classifier, read_captions
from vocabfree.arrays import Floats, top_indices
from vocabfree.captions.parse import tagged
from vocabfree.knowledge.corpus import CAPTIONS
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.load import load_encoder
from vocabfree.models.profile import shipped_profile
from vocabfree.papers.cased import multimodal_scores
from vocabfree.papers.words import find_words
from vocabfree.settings import DEFAULT_MODEL


def as_the_paper_does(model: OpenClip, photo: Path, captions: list[str], index: Floats) -> str:
    image = model.images([photo])[0]
    near = [captions[row] for row in top_indices(index @ image, CAPTIONS)]
    counts = Counter(word for tokens, _ in tagged(near) for word in find_words(tokens))
    words = [word for word, count in counts.items() if count > 1] or list(counts)
    scores = multimodal_scores(image, model.texts(near), model.texts(words), shipped_profile(DEFAULT).logit_scale)
    return words[scores.argmax()]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--count", type=int, default=1024, help="captions")
    arguments = parser.parse_args()
    warm_up, *captions = dict.fromkeys(each.text for each in islice(read_captions(arguments.captions), arguments.count))
    photos, classifier = first_images(arguments.photos, 64), Classifier.open(device="cpu")

    await drain(classifier.stream(photos[:4]))
    first = await timed(lambda: classifier.add_captions(warm_up), 1)
    adding = await timed(lambda: classifier.add_captions(captions), len(captions))
    naming = await timed(lambda: drain(classifier.stream(photos)), len(photos))

    model, indexed = OpenClip(), captions[:256]
    index = load_encoder(DEFAULT_MODEL, "cpu").encode_texts(indexed)
    as_the_paper_does(model, photos[0], indexed, index)
    encoding = milliseconds(lambda: model.texts(captions[:96]), len(captions[:96]))
    paper = milliseconds(lambda: [as_the_paper_does(model, photo, indexed, index) for photo in photos[:8]], 8)

    print(f"Loading the text tower and spaCy: {first.milliseconds:.0f} ms, stall {first.stall:.0f} ms")
    for what, (each, stall), other, theirs in [
        ("Adding a caption", adding, "open_clip encoding it", encoding),
        ("Naming an image", naming, "the paper's recipe", paper),
    ]:
        print(f"{what}: {each:.1f} ms, stall {stall:.0f} ms; {other}: {theirs:.0f} ms; ratio {theirs / each:.1f}")


if __name__ == "__main__":
    anyio.run(main)
