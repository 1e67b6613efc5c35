"""The two in-memory forms of a partition's vectors, which propose records for a query.

Neither is told of deletions. A proposed record that proves to be gone is marked then, by `forget`. Neither is
thread-safe.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, top_indices
from vocabfree.runtime.products import inner_products
from vocabfree_adapters.faiss_library import at_most_threads, load_faiss
from vocabfree_adapters.folder.codebook import corrections
from vocabfree_adapters.folder.gpu import GpuCopy
from vocabfree_adapters.folder.segment import Segment
from vocabfree_adapters.folder.tables import Ints, Rows

Mask = NDArray[np.bool_]
Selection = frozenset[int] | None  # The ids of some domains, or all.

_FILTERS_KEPT = 8
_GPU_SURPLUS = 2


class Candidates(NamedTuple):
    """Both are of shape (queries, k). Unused places have the score -inf."""

    scores: Floats
    seqs: Ints


class ExactRows:
    """Uncompressed vectors, with room to grow."""

    def __init__(self, dimensions: int, after: int) -> None:
        self.after = after
        self.last = after
        self.size = 0
        self._seqs: Ints = np.empty(0, np.int64)
        self._domains: Ints = np.empty(0, np.int64)
        self._vectors: Floats = np.empty((0, dimensions), np.float32)

    @property
    def nbytes(self) -> int:
        return self._vectors.nbytes

    def append(self, rows: Rows) -> None:
        end = self.size + len(rows.seqs)
        if end > len(self._seqs):
            more = end + end // 4 - len(self._seqs)
            self._seqs = np.pad(self._seqs, (0, more))
            self._domains = np.pad(self._domains, (0, more))
            self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
        new = slice(self.size, end)
        self._seqs[new], self._domains[new], self._vectors[new] = rows
        self.size, self.last = end, int(rows.seqs[-1])

    def search(self, queries: Floats, k: int, domain_ids: Selection) -> Candidates:
        scores = inner_products(queries, self._vectors[: self.size])
        scores[:, ~_selected(self._domains[: self.size], domain_ids)] = -np.inf
        best = top_indices(scores, k)
        return Candidates(np.take_along_axis(scores, best, axis=1), self._seqs[best])

    def forget(self, seqs: Ints) -> None:
        self._domains[_positions(self._seqs[: self.size], seqs)] = 0  # No domain has this id.


class _Filter(NamedTuple):
    size: int
    bits: NDArray[np.uint8]


class CompressedRows:
    """A segment, ready to search."""

    def __init__(self, segment: Segment) -> None:
        codebook, (self._seqs, self._domains, lists, codes, self._signs, self._sizes) = segment
        self._mean, self._axes = codebook.mean, np.ascontiguousarray(codebook.projection.T)
        self._index = codebook.cpu_index(lists, codes)
        self._gpu = GpuCopy.of(lambda: codebook.clonable_index(lists, codes))
        self._filters: dict[Selection, _Filter] = {}

    def search(self, queries: Floats, k: int, domain_ids: Selection, share: float) -> Candidates:
        """The best by estimated score, from about this share of the rows, or more if that gives fewer than `k`."""
        allowed = self._filter(domain_ids)
        k = min(k, allowed.size)
        if not k:
            return Candidates(np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), np.int64))
        points = inner_products(queries, self._axes)
        probes = math.ceil(min(share, 1) * self._index.nlist)
        scores, rows = self._on_gpu(points, k, allowed, probes) or self._on_cpu(points, k, allowed, probes)
        if (rows < 0).any():
            if probes < self._index.nlist:
                return self.search(queries, k, domain_ids, 4 * share)
            scores, rows = np.where(rows < 0, 0, scores), _filled(rows, allowed)
        for query, estimates, found in zip(queries, scores, rows, strict=True):
            estimates += query @ self._mean + corrections(query, self._signs[found], self._sizes[found])
        return Candidates(scores, self._seqs[rows])

    def forget(self, seqs: Ints) -> None:
        rows = _positions(self._seqs, seqs)
        if len(rows):
            self._domains[rows] = 0  # No domain has this id.
            self._filters.clear()

    def _on_cpu(self, points: Floats, k: int, allowed: _Filter, probes: int) -> tuple[Floats, Ints]:
        faiss = load_faiss()
        selector = faiss.IDSelectorBitmap(allowed.bits) if allowed.size < len(self._seqs) else None
        with at_most_threads(len(points)):
            scores, rows = self._index.search(points, k, params=faiss.SearchParametersIVF(nprobe=probes, sel=selector))
        return scores, rows

    def _on_gpu(self, points: Floats, k: int, allowed: _Filter, probes: int) -> tuple[Floats, Ints] | None:
        """A GPU index takes no filter, so it is asked for more. None if too few of those pass."""
        if self._gpu is None:
            return None
        wanted = _GPU_SURPLUS * k * len(self._seqs) // allowed.size
        found = self._gpu.search(points, wanted, probes)
        if found is None:
            return None
        scores, rows = found
        passed: Mask = (rows >= 0) & (allowed.bits[rows >> 3] >> (rows & 7) & 1 == 1)
        if passed.sum(axis=1).min() < k:
            return None
        best = np.argsort(~passed, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(scores, best, axis=1), np.take_along_axis(rows, best, axis=1)

    def _filter(self, domain_ids: Selection) -> _Filter:
        if domain_ids not in self._filters:
            if len(self._filters) == _FILTERS_KEPT:
                del self._filters[next(iter(self._filters))]
            mask = _selected(self._domains, domain_ids)
            self._filters[domain_ids] = _Filter(int(mask.sum()), np.packbits(mask, bitorder="little"))
        return self._filters[domain_ids]


def _selected(domains: Ints, domain_ids: Selection) -> Mask:
    return np.asarray(domains != 0 if domain_ids is None else np.isin(domains, list(domain_ids)))


def _filled(rows: Ints, allowed: _Filter) -> Ints:
    """Put other allowed rows in the gaps. FAISS skips rows of the lowest possible estimate: all, if they are equal."""
    spare = np.flatnonzero(np.unpackbits(allowed.bits, bitorder="little"))[: rows.shape[1]]
    for found in rows:
        gaps = found < 0
        found[gaps] = np.setdiff1d(spare, found)[: gaps.sum()]
    return rows


def _positions(ordered: Ints, wanted: Ints) -> Ints:
    """Where those of `wanted` that are in `ordered` lie."""
    places = np.searchsorted(ordered, wanted)
    inside = places < len(ordered)
    return np.asarray(places[inside][ordered[places[inside]] == wanted[inside]], np.int64)
