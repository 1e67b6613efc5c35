"""The time of the store calls that classifying makes, on each kind of store.

    python benchmarks/store_calls.py

For a batch of images these are three searches, two look-ups by id, and a write of one memory an image. The memory is
full, so that the oldest are deleted now and then. Figures are medians in milliseconds, and `batch` is a mean.
"""

import argparse
import itertools
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable

import anyio
import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.stores.protocol import Kind, Partition, Record, Store, VectorSpace, record_id
from vocabfree.stores.resolve import open_store

SPACE = VectorSpace("benchmark", 768, "benchmark")
LOCATIONS = {"memory": None, "folder": "{}", "qdrant": "qdrant+file://{}"}
K = 10
LOOKED_UP = 100
BATCHES_A_SWEEP = 10
RANDOM = np.random.default_rng(0)


def vectors(count: int) -> Floats:
    return unit(RANDOM.standard_normal((count, SPACE.dimensions), np.float32))


def records(numbers: range) -> list[Record]:
    return [
        Record(record_id(str(n)), vector, {"name": f"thing {n}", "time": n})
        for n, vector in zip(numbers, vectors(len(numbers)), strict=True)
    ]


async def classify_batches(store: Store, images: int, batches: int, memories: range) -> tuple[dict[str, float], range]:
    """The times, and the numbers of the memories that the store then holds."""
    seconds = defaultdict(list)

    async def timed(name: str, call: Awaitable[object]) -> None:
        began = time.perf_counter()
        await call
        seconds[name].append(time.perf_counter() - began)

    searched: list[Kind] = ["captions", "corrections", "memories"]
    ids, partition = [record_id(str(n)) for n in range(LOOKED_UP)], Partition("", "memories")
    for batch in range(1, batches + 1):
        for kind in searched:
            await timed(f"search {kind}", store.search(Partition("", kind), vectors(images), K))
        await timed("get names", store.get(Partition("", "names"), ids))
        await timed("get pins", store.get(Partition("", "pins"), ids))
        await timed("put", store.put(partition, records(range(memories.stop, memories.stop + images))))
        memories = range(memories.start, memories.stop + images)
        if batch % BATCHES_A_SWEEP == 0:
            oldest, memories = memories[: images * BATCHES_A_SWEEP], memories[images * BATCHES_A_SWEEP :]
            await timed("counts", store.counts(partition))
            await timed("scan 100", store.scan(partition, limit=100))
            await timed("delete", store.delete(partition, [record_id(str(n)) for n in oldest]))
    figures = {name: float(np.median(times)) for name, times in seconds.items()}
    figures["batch"] = sum(itertools.chain(*seconds.values())) / batches
    return {name: round(1000 * figure, 2) for name, figure in figures.items()}, memories


async def measure(name: str, folder: str, args: argparse.Namespace) -> None:
    location = LOCATIONS[name]
    store = open_store(location and location.format(folder))
    await store.bind(SPACE)
    memories = range(args.memories)
    began = time.perf_counter()
    await store.put(Partition("", "captions"), records(range(args.captions)))
    await store.put(Partition("", "names"), records(range(args.captions)))
    await store.put(Partition("", "memories"), records(memories))
    filled = time.perf_counter()
    await store.aclose()
    await store.search(Partition("", "memories"), vectors(1), K)
    print(
        json.dumps(
            {"store": name, "fill_s": round(filled - began, 2), "reopen_s": round(time.perf_counter() - filled, 2)}
        )
    )
    for images in (1, 8):
        figures, memories = await classify_batches(store, images, args.batches, memories)
        print(json.dumps({"store": name, "images": images, **figures}), flush=True)
    await store.aclose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stores", nargs="+", choices=LOCATIONS, default=list(LOCATIONS))
    parser.add_argument("--captions", type=int, default=1000, help="and as many names")
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--batches", type=int, default=100)
    args = parser.parse_args()
    for name in args.stores:
        with tempfile.TemporaryDirectory() as folder:
            anyio.run(measure, name, folder, args)


if __name__ == "__main__":
    main()
