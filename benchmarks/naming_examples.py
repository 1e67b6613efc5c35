"""What 10,000 labels of 5 examples add to naming an image, and how soon one more counts. The vectors are made up.

python benchmarks/naming_examples.py
"""

import tempfile
import time

import anyio
import numpy as np

from naming_sets import images
from vocabfree import Classifier, Example, InMemoryStore
from vocabfree.arrays import unit
from vocabfree.stores.protocol import Record, record_id

LABELS, SHOTS, QUERIES = 10_000, 5, 64


def photos_of(things, random):
    return unit(things + random.normal(0, 0.012, things.shape)).astype(np.float32)


async def milliseconds(namer, vectors, size):
    await namer.name(vectors)  # adding examples would have encoded their labels
    started = time.perf_counter()
    for start in range(0, len(vectors), size):
        await namer.name(vectors[start : start + size])
    return 1000 * (time.perf_counter() - started) / len(vectors)


async def measure(title, store):
    random = np.random.default_rng(0)
    kinds = unit(random.normal(size=(LABELS // 20, 768)))
    things = unit(kinds.repeat(20, axis=0) + random.normal(0, 0.02, (LABELS, 768)))
    queries = photos_of(things[random.choice(LABELS, QUERIES)], random)
    async with Classifier.open(store=store) as classifier:
        namer = await classifier._namer()
        before = [await milliseconds(namer, queries, size) for size in (32, 1)]
        for shot in range(SHOTS):
            records = [
                Record(record_id(f"{label} {shot}"), vector, {"label": f"SKU {label}", "file": "", "time": 0}, "shop")
                for label, vector in enumerate(photos_of(things, random))
            ]
            await namer.store.put(namer.examples.partition, records)
        namer = await classifier._namer()
        for size, base in zip((32, 1), before, strict=True):
            print(f"{title}, batches of {size}: {await milliseconds(namer, queries, size) - base:.1f} ms more an image")
        waits = []
        for number, image in enumerate(images("imagenet")[:9]):
            await classifier.classify(image.path)  # encodes the labels of its made-up neighbours
            started = time.perf_counter()
            await namer.engine.encode(image.path, namer.engine.whole_image)
            encoded = time.perf_counter()
            await classifier.add_examples(Example(image=image.path, label=f"{title} {number}"))
            waits.append((time.perf_counter() - encoded) - (encoded - started))
            assert (await classifier.classify(image.path)).label == f"{title} {number}"
        print(f"{title}: adding an example takes {1000 * np.median(waits):.0f} ms more than encoding its photo")


async def main() -> None:
    await measure("In memory", InMemoryStore())
    with tempfile.TemporaryDirectory() as folder:
        await measure("In a folder", folder)


if __name__ == "__main__":
    anyio.run(main)
