"""Compression of vectors to a list number and 96 bytes, and the FAISS indexes that search such codes.

Text vectors share a large common part, which says nothing about their order for a query, so it is subtracted. An image
query is far from all of them: its nearest list by distance means little. Lists are therefore formed by distance, and
probed by inner product with their plain mean, which is the average score of their members.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats
from vocabfree_adapters.folder.library import at_most_threads, load_faiss

Bytes = NDArray[np.uint8]
Lists = NDArray[np.uint16]

CODE_BYTES = 96  # The longest code that FAISS searches on a GPU.
TRAINING_ROWS = 40_000
_PARTS = 2 * CODE_BYTES  # Four bits each.
_MOST_LISTS = 1024
_ROWS_A_LIST = 39
_PART_TRAINING_ROWS = 4096
_VARIANCE_KEPT = 0.85


class Codebook(NamedTuple):
    mean: Floats
    projection: Floats  # (dimensions, width)
    centroids: Floats  # (lists, width)
    parts: Floats  # (_PARTS, 16, width / _PARTS)

    @classmethod
    def train(cls, sample: Floats) -> "Codebook":
        faiss = load_faiss()
        random = np.random.default_rng(0)
        mean = sample.mean(axis=0)
        projection = _projection(sample - mean, random)
        points = (sample - mean) @ projection
        width = points.shape[1]
        list_count = int(np.clip(len(points) // _ROWS_A_LIST, 1, _MOST_LISTS))
        lists = faiss.Kmeans(width, list_count, niter=8, min_points_per_centroid=1)
        lists.train(points)
        few = points[np.resize(random.permutation(len(points)), np.clip(len(points), 16, _PART_TRAINING_ROWS))]
        quantizer = faiss.ProductQuantizer(width, _PARTS, 4)
        quantizer.cp.niter, quantizer.cp.min_points_per_centroid = 8, 1
        with at_most_threads(1):  # These are many tiny jobs, on which threads only wait for each other.
            quantizer.train(few - lists.centroids[_nearest(few, lists.centroids)])
        return cls(
            mean, projection, lists.centroids, faiss.vector_to_array(quantizer.centroids).reshape(_PARTS, 16, -1)
        )

    def encode(self, vectors: Floats) -> tuple[Lists, Bytes]:
        faiss = load_faiss()
        points = (vectors - self.mean) @ self.projection
        lists = _nearest(points, self.centroids)
        quantizer = faiss.ProductQuantizer(points.shape[1], _PARTS, 4)
        faiss.copy_array_to_vector(self.parts.ravel(), quantizer.centroids)
        return lists, quantizer.compute_codes(points - self.centroids[lists])

    def cpu_index(self, lists: Lists, codes: Bytes) -> Any:
        """An index of projected vectors, whose ids are positions in `codes`."""
        plain = self._index(self.parts, lists, codes)
        fast = load_faiss().IndexIVFPQFastScan(plain)
        fast.orig_invlists = None
        fast.referenced_objects = [plain.referenced_objects]  # It borrows the coarse quantizer.
        return fast

    def clonable_index(self, lists: Lists, codes: Bytes) -> Any:
        """The same index for a GPU, which wants 8-bit codes: each byte is read as one code for a pair of parts."""
        byte = np.arange(256)
        pairs = np.concatenate([self.parts[0::2, byte & 15], self.parts[1::2, byte >> 4]], axis=2)
        return self._index(pairs, lists, codes)

    def _index(self, parts: Floats, lists: Lists, codes: Bytes) -> Any:
        faiss = load_faiss()
        list_count, width = self.centroids.shape
        coarse = faiss.IndexFlatIP(width)
        coarse.add(self.centroids)
        bits = 8 * CODE_BYTES // len(parts)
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


def _projection(centred: Floats, random: np.random.Generator) -> Floats:
    """Drop the weakest directions if they hold little, and mix the rest so that every part gets a like share."""
    variances, directions = np.linalg.eigh(centred.T @ centred)
    width = 2 * _PARTS
    if variances[-width:].sum() < _VARIANCE_KEPT * variances.sum():
        width *= 2
    kept = directions[:, -width:]
    rotation, _ = np.linalg.qr(random.standard_normal((width, width)))
    return np.asarray(kept @ rotation[: kept.shape[1]], np.float32)


def _nearest(points: Floats, centroids: Floats) -> Lists:
    scores = points @ centroids.T
    scores -= (centroids**2).sum(axis=1) / 2
    return np.asarray(scores.argmax(axis=1), np.uint16)
