"""Recall of a Qdrant store, with real images against real text vectors, on Qdrant's engine in this process.

    PYTHONPATH=tests python benchmarks/store_qdrant.py --captions captions.npy --images images.npy

The store's requests go to the tests' mock, which hands them to Qdrant Edge. store_vectors.py makes the two files.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import anyio
import numpy as np

from stores.mock_qdrant import MockQdrant
from vocabfree.arrays import top_indices, unit
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id

CAPTIONS = Partition("", "captions")
K = 10


async def measure(args: argparse.Namespace) -> None:
    captions, images = (unit(np.load(path).astype(np.float32)) for path in (args.captions, args.images))
    queries = np.random.default_rng(2).permutation(images)[: args.queries]
    truth = top_indices(queries @ captions.T, K).tolist()
    with closing(MockQdrant(tempfile.gettempdir())) as mock:
        store = mock.store(quantization=args.quantization)
        await store.bind(VectorSpace("benchmark", captions.shape[1], "benchmark"))
        await store.put(CAPTIONS, [Record(record_id(str(n)), vector, {"row": n}) for n, vector in enumerate(captions)])
        mock.shard.optimize()  # A server builds its graphs by itself.
        began = time.perf_counter()
        found = [{hit.record.payload["row"] for hit in hits} for hits in await store.search(CAPTIONS, queries, K)]
        figures = {
            "indexed": mock.shard.info().indexed_vectors_count,
            "recall": round(np.mean([len(rows & set(best)) for rows, best in zip(found, truth, strict=True)]) / K, 3),
            "mean_ms": round(1000 * (time.perf_counter() - began) / len(queries), 1),
        }
    print(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--captions", type=Path, required=True, help=".npy file of text vectors")
    parser.add_argument("--images", type=Path, required=True, help=".npy file of image vectors from the same encoder")
    parser.add_argument("--quantization", choices=["int8", "binary"])
    parser.add_argument("--queries", type=int, default=500)
    anyio.run(measure, parser.parse_args())


if __name__ == "__main__":
    main()
