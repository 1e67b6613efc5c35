"""The time and memory that a collection takes beyond encoding its images.

    python benchmarks/naming_collection.py 100000

The vectors are those of one real set, repeated with noise, so its classes are large.
"""

import resource
import sys
import time

import anyio
import numpy as np

from naming_sets import images
from vocabfree import Classifier
from vocabfree.arrays import unit
from vocabfree.models.base import ImageVectors
from vocabfree.pipeline.collection import members_of, name_collection
from vocabfree.pipeline.engine import EncodedImage


async def main(count: int) -> None:
    classifier, random = Classifier.open(), np.random.default_rng(0)
    namer = await classifier._namer()
    real = np.stack([each.vector for each in await classifier._members([i.path for i in images("caltech101")], None)])
    start, members = time.perf_counter(), []
    for first in range(0, count, 50):
        noisy = unit(random.choice(real, 50) + random.normal(0, 0.012, (50, real.shape[1])))
        encoded = [
            EncodedImage(None, index, (1, 1), ImageVectors(row[None]), random.bytes(44).hex())
            for index, row in enumerate(noisy, first)
        ]
        members += await members_of(namer, encoded)
    middle = time.perf_counter()
    results = await name_collection(namer, members)
    names = {each.label for each in results}
    print(
        f"{len(results):,} images, {len(names)} names: {middle - start:.0f} s for candidates, "
        f"{time.perf_counter() - middle:.0f} s to group and name, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at most"
    )


if __name__ == "__main__":
    anyio.run(main, int(sys.argv[1]))
