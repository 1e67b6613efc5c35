"""Real image and text vectors for store_scale.py and store_qdrant.py, from the default encoder.

    python benchmarks/store_vectors.py OUT --data ../shared/data --store STORE

Writes OUT/images.npy from the classification sets at full resolution, OUT/names.npy from the bank, and OUT/captions.npy
from the captions that `vocabfree captions add` has put in STORE.
"""

import argparse
from contextlib import aclosing
from pathlib import Path

import anyio
import numpy as np
from rich.progress import track

from vocabfree.arrays import Floats
from vocabfree.images.decode import decode
from vocabfree.models.load import best_device, load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.stores.protocol import scan_all
from vocabfree.stores.resolve import open_store
from vocabfree.taxonomy.bank import load_bank


async def caption_vectors(location: str) -> Floats:
    async with aclosing(open_store(location)) as store:
        partitions = [partition for partition in await store.shelves() if partition.kind == "captions"]
        return np.array(
            [each.vector for partition in partitions async for page in scan_all(store, partition) for each in page]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--store", help="leave out for no captions.npy")
    args = parser.parse_args()
    paths = [path for path in sorted(args.data.glob("classification/*/images/*")) if "lowres" not in path.parts[-3]]
    if not paths:
        parser.error(f"{args.data} lacks images")

    encoder = load_encoder(DEFAULT_MODEL, best_device())
    args.out.mkdir(parents=True, exist_ok=True)
    pixels = (decode(path, encoder.checkpoint.preprocessing.resize, None).value for path in track(paths, "Images"))
    np.save(args.out / "images.npy", np.concatenate([encoder.encode_images(each[None]).pooled for each in pixels]))
    np.save(args.out / "names.npy", load_bank(encoder).vectors[:])
    if args.store:
        np.save(args.out / "captions.npy", anyio.run(caption_vectors, args.store))


if __name__ == "__main__":
    main()
