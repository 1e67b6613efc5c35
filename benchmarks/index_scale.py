"""The time and recall of searching a large index, beyond encoding the query.

    python benchmarks/index_scale.py FOLDER --size 1000000 --data ../shared/data

The vectors are grown from those of 1,300 real photos, as in store_scale.py, and lie in folders of 100. The queries are
real captions. Recall@10 is against brute force at full precision. FOLDER takes 3 kB an image, and keeps what was made,
so that a second run only measures.
"""

import argparse
import csv
import time
from pathlib import Path

import anyio
import numpy as np

from store_scale import K, grown, report, timed
from vocabfree import ImageIndex
from vocabfree.arrays import top_indices
from vocabfree.index.records import Entry, _record
from vocabfree.stores.protocol import Partition

PHOTOS = ("search/flickr8k", "tagging/coco", "classification/imagenet")
_QUERIES = 200


class Encoded(ImageIndex):
    """A query is the number of a vector."""

    queries: np.ndarray

    async def embed(self, text=None, *, image=None):
        return self.queries[int(text)]


def source(row: int) -> str:
    return f"/photos/{row // 100_000}/{row // 100}/{row}"


async def encode(data: Path, texts: list[str], file: Path) -> None:
    index = ImageIndex.open()
    photos = [each.vector for name in PHOTOS async for each in index.embed_stream(data / name / "images")]
    np.savez(file, photos=photos, queries=await index.embed(texts))


async def fill(folder: Path, size: int) -> None:
    real, index, start = dict(np.load(folder / "real.npz")), ImageIndex.open(store=folder / "store"), 0
    await index.add([])
    cosines = np.empty((len(real["queries"]), size), np.float32)
    for vectors in grown(real["photos"], 0, size):
        entries = (
            Entry(source(row), f"{row:064}", "0" * 48, "/photos", "/", "0" * 88, vector)
            for row, vector in enumerate(vectors, start)
        )
        await index._store.put(Partition("", "images"), list(map(_record, entries)))
        cosines[:, start : start + len(vectors)] = real["queries"] @ vectors.T
        start += len(vectors)
    scopes = {"/photos": size, "/photos/0": 100_000, "/photos/0/0": 100}
    np.savez(
        folder / "truth.npz", **{name: [top_indices(row[:end], K) for row in cosines] for name, end in scopes.items()}
    )


async def measure(folder: Path) -> None:
    index = Encoded.open(store=folder / "store")
    index.queries = np.load(folder / "real.npz")["queries"]

    async def search(within: str | None, truth: np.ndarray) -> None:
        matches = []

        async def one(number: int) -> None:
            hits = await index.search(str(number), limit=K, min_score=0, within=within)
            matches.append(len({hit.source for hit in hits} & set(map(source, truth[number].tolist()))))

        first, began = await timed(one, 1), time.process_time()
        times = await timed(one, len(truth))
        times |= {"processor_ms": 1000 * (time.process_time() - began) / len(truth), "first_ms": first["mean_ms"]}
        report(images=await index.count(within=within), recall=np.mean(matches[1:]) / K, **times)

    await index.add([])
    for name, truth in np.load(folder / "truth.npz").items():
        await search(None if name == "/photos" else name, truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if not (args.folder / "real.npz").exists():
        with (args.data / PHOTOS[0] / "queries.csv").open(encoding="utf-8") as table:
            captions = [row["caption"] for row in csv.DictReader(table) if row["lang"] == "en"]
        anyio.run(encode, args.data, captions[:_QUERIES], args.folder / "real.npz")
    if not (args.folder / "truth.npz").exists():
        anyio.run(fill, args.folder, args.size)
    anyio.run(measure, args.folder)
