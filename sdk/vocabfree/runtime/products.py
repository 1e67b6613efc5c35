"""Matrix products that leave the encoder's cores alone."""

import numpy as np

from vocabfree.arrays import Floats

# Up to here, one thread is done in less time than OpenBLAS's threads go on spinning after a product.
_MOST_PAIRS_UNTHREADED = 2_000_000


def inner_products(queries: Floats, vectors: Floats) -> Floats:
    """`queries @ vectors.T`, for the path that each image takes.

    `@` wakes a BLAS thread on every core, even for 30 vectors by 30, and each then spins for tens of milliseconds.
    Their number is a setting of the whole process, and so the host application's.
    """
    if queries.ndim != 2 or len(queries) * len(vectors) > _MOST_PAIRS_UNTHREADED:
        return queries @ vectors.T
    return np.ascontiguousarray(np.vecdot(vectors[:, None], queries).T)
