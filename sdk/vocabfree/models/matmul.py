"""Large matrix products in the calling thread.

After a product by `@`, BLAS's threads spin on every core, which makes a stream of masks a quarter slower.
"""

import numpy as np

from vocabfree.arrays import Dense, beside, library_of
from vocabfree.models.onnx_runtime import small_graph


def matmul(left: Dense, right: Dense) -> Dense:
    """`left @ right`, for matrices, in single precision. If `right` is on a GPU, so is the product."""
    if library_of(right) is not np:
        return beside(left, right) @ right
    left, right = np.asarray(left, np.float32), np.asarray(right, np.float32)
    name, right = ("matmul", right) if right.flags.c_contiguous else ("matmul_transposed", right.T)
    return small_graph(name).run(None, {"left": left, "right": right})[0]
