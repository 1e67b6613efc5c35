"""Compression of vectors to a list number, 96 bytes and a correction, and the FAISS indexes that search such codes.

Text vectors share a large common part, which says nothing about their order for a query, so it is subtracted. An image
query is far from all of them: its nearest list by distance means little. Lists are therefore formed by distance, and
probed by inner product with their plain mean, which is the average score of their members.

The correction is one bit a dimension: the sign of what the code got wrong. It sharpens the estimates of a shortlist, so
that few records need to be read from disk.

With 96-byte codes, recall@10 at a million is 0.99, and that of `faiss.index_factory` 0.89 (docs/figures.md).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats
from vocabfree_adapters.faiss_library import at_most_threads, load_faiss

Bytes = NDArray[np.uint8]
Lists = NDArray[np.uint16]
Halves = NDArray[np.float16]

_CODE_BYTES = 96  # The longest code that FAISS searches on a GPU.
TRAINING_ROWS = 120_000
_PARTS = 2 * _CODE_BYTES  # Four bits each.
_MOST_LISTS = 4096
_ROWS_A_LIST = 29
_LIST_DIRECTIONS = 128  # The strongest directions choose a list about as well as all do, at a third of the cost.
_ROWS_ASSIGNED_AT_ONCE = 512
_PART_TRAINING_ROWS = 4096
_VARIANCE_KEPT = 0.85


class Codebook(NamedTuple):
    """A vector `v` is coded as `(v - mean) @ projection`: its list's centroid, plus a codeword for each part."""

    mean: Floats  # (dimensions,)
    projection: Floats  # (dimensions, width)
    strongest: Floats  # (width, _LIST_DIRECTIONS)
    centroids: Floats  # (lists, width)
    parts: Floats  # (_PARTS, 16, width / _PARTS)

    @classmethod
    def train(cls, sample: Floats) -> "Codebook":
        faiss = load_faiss()
        random = np.random.default_rng(0)
        mean = sample.mean(axis=0)
        centred = sample - mean
        projection, strongest = _projections(centred, random)
        points = centred @ projection
        centroids = _centroids(points, strongest)
        few = points[np.resize(random.permutation(len(points)), np.clip(len(points), 16, _PART_TRAINING_ROWS))]
        quantizer = faiss.ProductQuantizer(points.shape[1], _PARTS, 4)
        quantizer.cp.niter, quantizer.cp.min_points_per_centroid = 8, 1
        with at_most_threads(1):  # These are many tiny jobs, on which threads only wait for each other.
            quantizer.train(few - centroids[_nearest(few @ strongest, centroids @ strongest)])
        parts = faiss.vector_to_array(quantizer.centroids).reshape(_PARTS, 16, -1)
        return cls(mean, projection, strongest, centroids, parts)

    def encode(self, vectors: Floats) -> tuple[Lists, Bytes, Bytes, Halves]:
        """From (n, dimensions): lists (n,), codes (n, 96), their errors' signs (n, dimensions / 8) and sizes (n,)."""
        faiss = load_faiss()
        centred = vectors - self.mean
        points = centred @ self.projection
        lists = _nearest(points @ self.strongest, self.centroids @ self.strongest)
        quantizer = faiss.ProductQuantizer(points.shape[1], _PARTS, 4)
        faiss.copy_array_to_vector(self.parts.ravel(), quantizer.centroids)
        codes = quantizer.compute_codes(points - self.centroids[lists])
        errors = centred - (self.centroids[lists] + quantizer.decode(codes)) @ self.projection.T
        return lists, codes, np.packbits(errors > 0, axis=1), np.abs(errors).mean(axis=1).astype(np.float16)

    def cpu_index(self, lists: Lists, codes: Bytes) -> Any:
        """An index of projected vectors, whose ids are positions in `codes`."""
        faiss = load_faiss()
        # Every query reads all the centroids, which takes half as long at half precision.
        coarse = faiss.IndexScalarQuantizer(
            self.centroids.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        plain = self._index(coarse, self.parts, lists, codes)
        fast = faiss.IndexIVFPQFastScan(plain)
        fast.orig_invlists = None
        fast.referenced_objects = [plain.referenced_objects]  # It borrows the coarse quantizer.
        return fast

    def clonable_index(self, lists: Lists, codes: Bytes) -> Any:
        """The same index for a GPU, which wants 8-bit codes: each byte is read as one code for a pair of parts."""
        byte = np.arange(256)
        pairs = np.concatenate([self.parts[0::2, byte & 15], self.parts[1::2, byte >> 4]], axis=2)
        return self._index(load_faiss().IndexFlatIP(self.centroids.shape[1]), pairs, lists, codes)

    def _index(self, coarse: Any, parts: Floats, lists: Lists, codes: Bytes) -> Any:
        faiss = load_faiss()
        list_count, width = self.centroids.shape
        coarse.add(self.centroids)
        bits = 8 * _CODE_BYTES // len(parts)
        index = faiss.IndexIVFPQ(coarse, width, list_count, len(parts), bits, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(parts.ravel(), index.pq.centroids)
        index.is_trained = True
        order = np.argsort(lists, kind="stable").astype(np.int64)
        ends = np.cumsum(np.bincount(lists, minlength=list_count))
        for number, members in enumerate(np.split(order, ends[:-1])):
            member_codes = codes[members]
            index.invlists.add_entries(number, len(members), faiss.swig_ptr(members), faiss.swig_ptr(member_codes))
        index.ntotal = len(codes)
        return index


def corrections(query: Floats, signs: Bytes, sizes: Halves) -> Floats:
    """What to add to the scores that n codes gave: `size * (sign @ query)` for each, of shape (n,)."""
    positive = np.unpackbits(signs, axis=1, count=len(query)).astype(np.float32)
    return np.asarray(sizes * (2 * np.vecdot(positive, query) - query.sum()), np.float32)


def _projections(centred: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Drop the weakest directions if they hold little, and mix the rest so that every part gets a like share."""
    variances, directions = np.linalg.eigh(centred.T @ centred)
    width = 2 * _PARTS
    if variances[-width:].sum() < _VARIANCE_KEPT * variances.sum():
        width *= 2
    kept = directions[:, -width:]
    rotation, _ = np.linalg.qr(random.standard_normal((width, width)))
    mixing = rotation[: kept.shape[1]].astype(np.float32)
    return kept @ mixing, np.ascontiguousarray(mixing[-_LIST_DIRECTIONS:].T)


def _centroids(points: Floats, strongest: Floats) -> Floats:
    """The means, at full width, of clusters in the strongest directions."""
    short = points @ strongest
    count = int(np.clip(len(points) // _ROWS_A_LIST, 1, _MOST_LISTS))
    clusters = load_faiss().Kmeans(short.shape[1], count, niter=6, min_points_per_centroid=1)
    clusters.train(short)
    members = _nearest(short, clusters.centroids)
    order = np.argsort(members)
    groups = np.split(order, np.flatnonzero(np.diff(members[order])) + 1)
    return np.stack([points[group].mean(axis=0) for group in groups])


def _nearest(points: Floats, centroids: Floats) -> Lists:
    offsets = (centroids**2).sum(axis=1) / 2
    blocks = np.split(points, range(_ROWS_ASSIGNED_AT_ONCE, len(points), _ROWS_ASSIGNED_AT_ONCE))
    return np.concatenate([(block @ centroids.T - offsets).argmax(axis=1) for block in blocks]).astype(np.uint16)
