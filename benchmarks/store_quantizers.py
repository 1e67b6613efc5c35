"""The folder store's quantiser beside FAISS's ready-made indexes, in memory and on one thread.

    OMP_NUM_THREADS=1 python benchmarks/store_quantizers.py names.npy images.npy "RR,IVF1024,RaBitQfs" own

store_vectors.py makes the two files. Each index scans a third of its lists, as a store of a million does. Recall@10 is
what exact rescoring of its best 80 or 400 would give. Times are CPU time, and leave that rescoring out.
"""

import argparse
import time
from collections.abc import Callable

import faiss
import numpy as np

from store_scale import K, grown, report
from vocabfree.arrays import Floats, Indices, top_indices, unit
from vocabfree_adapters.folder.candidates import CompressedRows
from vocabfree_adapters.folder.codebook import TRAINING_ROWS, Codebook
from vocabfree_adapters.folder.segment import Codes, Segment

SHARE = 1 / 3
Search = Callable[[Floats, int], Indices]  # from one query of shape (1, dimensions) to its best rows


def own(vectors: Floats) -> tuple[Search, int]:
    """The search, and the bytes of the codes and the codebook."""
    codebook = Codebook.train(vectors[:TRAINING_ROWS])
    columns = map(np.concatenate, zip(*map(codebook.encode, np.array_split(vectors, 32)), strict=True))
    codes = Codes(np.arange(len(vectors)), np.ones(len(vectors), np.int64), *columns)
    rows = CompressedRows(Segment(codebook, codes))

    def search(query: Floats, k: int) -> Indices:
        scores, seqs = rows.search(query, 3 * k, frozenset({1}), SHARE)
        return seqs[0, top_indices(scores, k)[0]]

    return search, sum(array.nbytes for array in (*codebook, *codes))


def from_factory(vectors: Floats, description: str) -> tuple[Search, int]:
    """The vectors are centred first, which keeps their order for a query and helps every index."""
    mean = vectors.mean(axis=0)
    index = faiss.index_factory(vectors.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    training_rows = 20_000
    if lists := faiss.try_extract_index_ivf(index):
        lists.cp.niter, lists.cp.min_points_per_centroid = 6, 1
        lists.nprobe, training_rows = int(SHARE * lists.nlist), 29 * lists.nlist
    index.train(vectors[:training_rows] - mean)
    for block in np.array_split(vectors, 32):
        index.add(block - mean)
    return lambda query, k: index.search(query, k)[1][0], len(faiss.serialize_index(index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", help=".npy file of text vectors")
    parser.add_argument("images", help=".npy file of image vectors from the same encoder")
    parser.add_argument("indexes", nargs="+", help='"own", or a string for faiss.index_factory')
    parser.add_argument("--size", type=int, default=200_000)
    args = parser.parse_args()
    vectors = np.concatenate(list(grown(unit(np.load(args.texts)), 0, args.size)))
    queries = np.random.default_rng(2).permutation(unit(np.load(args.images)))[:300]
    truth = top_indices(queries @ vectors.T, K)
    for name in args.indexes:
        began = time.process_time()
        search, size = own(vectors) if name == "own" else from_factory(vectors, name)
        figures = {"build_seconds": time.process_time() - began, "bytes_each": size / len(vectors)}
        for rescored in (80, 400):
            began = time.process_time()
            found = [search(query[None], rescored) for query in queries]
            figures[f"ms_{rescored}"] = 1000 * (time.process_time() - began) / len(queries)
            figures[f"recall_{rescored}"] = np.mean([np.isin(*pair) for pair in zip(truth, found, strict=True)])
        report(index=name, **figures)


if __name__ == "__main__":
    main()
