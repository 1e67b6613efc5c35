"""Real image and text vectors for store_scale.py and store_qdrant.py, from the default encoder.

    python benchmarks/store_vectors.py OUT PHOTOS CAPTION_FILE...

Writes OUT/images.npy and OUT/captions.npy, from samples of the photos and of each caption file, and OUT/names.npy from
the bank.
"""

import argparse
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from rich.progress import track

from vocabfree import read_captions
from vocabfree.images.decode import decode
from vocabfree.images.sources import find_images
from vocabfree.models.load import best_device, load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.bank import load_bank


def sample[T](items: Iterable[T], count: int) -> list[T]:
    distinct = list(dict.fromkeys(items))
    return random.Random(0).sample(distinct, min(count, len(distinct)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("captions", type=Path, nargs="*")
    parser.add_argument("--most-photos", type=int, default=500)
    parser.add_argument("--most-captions", type=int, default=16_000, help="of each file")
    args = parser.parse_args()

    encoder = load_encoder(DEFAULT_MODEL, best_device())
    args.out.mkdir(parents=True, exist_ok=True)
    paths = track(sample(find_images(args.photos), args.most_photos), "Images")
    pixels = (decode(path, encoder.checkpoint.preprocessing.resize, None).value for path in paths)
    np.save(args.out / "images.npy", np.concatenate([encoder.encode_images(each[None]).pooled for each in pixels]))
    np.save(args.out / "names.npy", load_bank(encoder).vectors[:])
    files = [sample((each.text for each in read_captions(path)), args.most_captions) for path in args.captions]
    if files:
        np.save(args.out / "captions.npy", np.concatenate(list(map(encoder.encode_texts, track(files, "Captions")))))


if __name__ == "__main__":
    main()
