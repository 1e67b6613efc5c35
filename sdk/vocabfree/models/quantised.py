"""Vectors at 8 bits a number, and quick approximate products with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabfree.arrays import Floats
from vocabfree.models.onnx_runtime import open_session, small_graph

_MIDDLE = 128
_QUERY_MIDDLE = 64  # queries have 7 bits: with 8, CPUs without VNNI saturate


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
        super().__init__(np.asarray(np.load(folder / "codes.npy", mmap_mode="r")), *np.load(folder / "ranges.npy"))
        self._session = open_session(folder / "product.onnx", 1, avoid_overflow=False)

    @staticmethod
    def write(vectors: QuantisedVectors, folder: Path) -> None:
        from vocabfree.models.small_graphs import write_int8_product

        np.save(folder / "codes.npy", vectors.codes)
        np.save(folder / "ranges.npy", [vectors.low, vectors.step])
        write_int8_product(folder / "product.onnx", _signed_columns(vectors))

    def products(self, queries: Floats) -> Floats:
        """(n, rows) from (n, dimensions), on one core. A cosine is off by about 0.002, in any batch."""
        return _products(self, self._session, {}, queries)


def quantised_products(matrix: Floats) -> Callable[[Floats], Floats]:
    """`QuantisedIndex.products` for a matrix in memory. Each call packs it anew, so this suits many queries at once."""
    vectors = QuantisedVectors.of(matrix)
    return partial(_products, vectors, small_graph("product"), {"codes": _signed_columns(vectors)})


def _products(vectors: QuantisedVectors, session: Any, inputs: dict[str, Any], queries: Floats) -> Floats:
    weights = queries * vectors.step
    units = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-20) / (_QUERY_MIDDLE - 1)
    rounded = np.rint(weights / units + _QUERY_MIDDLE).astype(np.uint8)
    products: Floats = session.run(None, inputs | {"queries": rounded, "middle": np.array(_QUERY_MIDDLE, np.uint8)})[0]
    products *= units
    products += np.vecdot(queries, vectors.low + _MIDDLE * vectors.step)[:, None]
    return products


def _signed_columns(vectors: QuantisedVectors) -> NDArray[np.int8]:
    return np.ascontiguousarray(vectors.codes.T ^ _MIDDLE).view(np.int8)
