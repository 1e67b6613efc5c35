"""Matrix products that leave the encoder's cores alone."""

import numpy as np

from vocabfree.arrays import Floats

# Up to here, one thread is done in less time than OpenBLAS's threads go on spinning after a product.
_MOST_PAIRS_UNTHREADED = 2_000_000
_QUERIES, _VECTORS = 32, 8  # a block that OpenBLAS multiplies in the calling thread
_FEWEST_FOR_BLOCKS = 8


def inner_products(queries: Floats, vectors: Floats) -> Floats:
    """`queries @ vectors.T`, for the path that each image takes.

    `@` wakes a BLAS thread on every core, even for 30 vectors by 30, and each then spins for tens of milliseconds.
    Their number is a setting of the whole process, and so the host application's.
    """
    if queries.ndim != 2 or len(queries) * len(vectors) > _MOST_PAIRS_UNTHREADED:
        return np.asarray(queries @ vectors.T)
    blocked = len(vectors) // _VECTORS * _VECTORS if len(queries) >= _FEWEST_FOR_BLOCKS else 0
    blocks = vectors[:blocked].reshape(-1, _VECTORS, vectors.shape[1]).mT
    products = np.empty((len(queries), len(vectors)), np.float32)
    for start in range(0, len(queries) if blocked else 0, _QUERIES):
        some = queries[start : start + _QUERIES]
        products[start : start + _QUERIES, :blocked] = (some @ blocks).swapaxes(0, 1).reshape(len(some), blocked)
    products[:, blocked:] = np.vecdot(vectors[blocked:, None], queries).T
    return products
