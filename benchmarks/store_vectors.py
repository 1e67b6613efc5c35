"""Real image and caption vectors for store_scale.py, from the default encoder.

    python benchmarks/store_vectors.py OUT --data ../shared/data

Writes OUT/images.npy, from every file in a folder named `images` one level inside a task's folder, and
OUT/captions.npy, from a seeded sample of the distinct captions in the files under `captions`.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from rich.progress import track

from vocabfree.captions.read import read_captions
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.encoder.load import best_device, load_encoder
from vocabfree.images.decode import decode

TEXTS_A_CALL = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--images", type=int, default=3300, help="at most")
    parser.add_argument("--captions", type=int, default=50_000, help="at most")
    args = parser.parse_args()
    paths = sorted(args.data.glob("*/*/images/*"))
    texts = sorted({caption.text for file in args.data.glob("captions/*.gz") for caption in read_captions(file)})
    if not (paths and texts):
        parser.error(f"{args.data} lacks images or captions")
    paths = random.Random(0).sample(paths, min(args.images, len(paths)))
    texts = random.Random(0).sample(texts, min(args.captions, len(texts)))

    encoder = load_encoder(DEFAULT_MODEL, best_device())
    args.out.mkdir(parents=True, exist_ok=True)
    pixels = (decode(path, encoder.checkpoint.preprocessing.resize, None).value for path in track(paths, "Images"))
    np.save(args.out / "images.npy", np.concatenate([encoder.encode_images(each[None]).pooled for each in pixels]))
    starts = track(range(0, len(texts), TEXTS_A_CALL), "Captions")
    vectors = [encoder.encode_texts(texts[start : start + TEXTS_A_CALL]) for start in starts]
    np.save(args.out / "captions.npy", np.concatenate(vectors))


if __name__ == "__main__":
    main()
