"""Vectors at 8 bits a number, and quick approximate products with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabfree.arrays import Floats

_MIDDLE = 128
_QUERY_MIDDLE = 64  # queries have 7 bits: with 8, CPUs without VNNI saturate
_PRODUCT = """<ir_version: 8, opset_import: ["" : 17]>
product (uint8[n, dimensions] queries, uint8 middle) => (float[n, rows] products) {
    sums = MatMulInteger(queries, codes, middle)
    products = Cast<to = 1>(sums)
}"""


@dataclass(eq=False)
class QuantisedVectors:
    """A vector is `low + step * code`. Each dimension has its own range, since a few are far larger than the rest."""

    codes: NDArray[np.uint8]  # (rows, dimensions)
    low: Floats
    step: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        low, step = vectors.min(axis=0), np.maximum(np.ptp(vectors, axis=0), 1e-9) / 255
        return cls(np.rint((vectors - low) / step).astype(np.uint8), low, step)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        low = np.min([part.low for part in parts], axis=0)
        step = (np.max([part.low + 255 * part.step for part in parts], axis=0) - low) / 255 + 1e-12
        codes = np.empty((sum(len(part.codes) for part in parts), len(low)), np.uint8)
        for part, rows in zip(parts, np.split(codes, np.cumsum([len(part.codes) for part in parts])), strict=False):
            rows[:] = part.codes * (part.step / step) + ((part.low - low) / step + 0.5)
        return cls(codes, low, step)

    def __getitem__(self, rows: ArrayLike | slice) -> Floats:
        vectors: Floats = self.codes[rows if isinstance(rows, slice) else np.asarray(rows, np.intp)] * self.step
        vectors += self.low
        return vectors


class QuantisedIndex(QuantisedVectors):
    """With their products, at a fifth of the cost of single precision. `write` makes the folder that it opens."""

    def __init__(self, folder: Path) -> None:
        from vocabfree.models.onnx_runtime import open_session

        super().__init__(np.asarray(np.load(folder / "codes.npy", mmap_mode="r")), *np.load(folder / "ranges.npy"))
        self._session = open_session(folder / "product.onnx", 1, avoid_overflow=False)

    @staticmethod
    def write(vectors: QuantisedVectors, folder: Path) -> None:
        import onnx

        np.save(folder / "codes.npy", vectors.codes)
        np.save(folder / "ranges.npy", [vectors.low, vectors.step])
        model = onnx.parser.parse_model(_PRODUCT)
        model.graph.initializer.append(onnx.numpy_helper.from_array((vectors.codes.T ^ _MIDDLE).view(np.int8), "codes"))
        onnx.save(model, folder / "product.onnx", save_as_external_data=True, location="product.weights")

    def products(self, queries: Floats) -> Floats:
        """(n, rows) from (n, dimensions), on one core. A cosine is off by about 0.002, in any batch."""
        weights = queries * self.step
        units = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-20) / (_QUERY_MIDDLE - 1)
        rounded = np.rint(weights / units + _QUERY_MIDDLE).astype(np.uint8)
        products: Floats = self._session.run(None, {"queries": rounded, "middle": np.array(_QUERY_MIDDLE, np.uint8)})[0]
        products *= units
        products += np.vecdot(queries, self.low + _MIDDLE * self.step)[:, None]
        return products
