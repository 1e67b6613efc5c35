"""The time from vectors to names, beyond encoding: in batches and one at a time, with memory off, filling and full.

python benchmarks/naming_speed.py
"""

import time

import anyio
import numpy as np

from naming_sets import images
from vocabfree import Classifier
from vocabfree.arrays import unit
from vocabfree.evaluation.comparison import encode_labelled


async def milliseconds(namer, vectors, fingerprints, size):
    started = time.perf_counter()
    for start in range(0, len(vectors), size):
        await namer.name(vectors[start : start + size], fingerprints[start : start + size], remember=True)
    return 1000 * (time.perf_counter() - started) / len(vectors)


async def main() -> None:
    members = await encode_labelled(Classifier.open(), (*images("imagenet"), *images("caltech101")), None)
    vectors, fingerprints = np.stack([each.vector for each in members]), [each.fingerprint for each in members]
    random = np.random.default_rng(0)
    for title, memory, earlier in (("off", False, 0), ("filling", True, 0), ("full", True, 10_000)):
        for size in (32, 1):
            namer = await Classifier.open(memory=memory)._namer()
            for _ in range(earlier // 100):  # real vectors under noise
                noisy = vectors[random.integers(len(vectors), size=100)] + random.normal(0, 0.02, (100, 768))
                await namer.name(unit(noisy), remember=True)
            print(f"memory {title}, batches of {size}: {await milliseconds(namer, vectors, fingerprints, size):.2f} ms")


if __name__ == "__main__":
    anyio.run(main)
