"""Copies of indexes on the first GPU, when FAISS sees one."""

import logging
import os
import threading
from collections.abc import Callable
from typing import Any

from vocabfree.arrays import Floats
from vocabfree_adapters.faiss_library import load_faiss
from vocabfree_adapters.folder.tables import Ints

_MOST_SELECTED = 2048  # FAISS's limit on both results and probes.
_SCRATCH_BYTES = 256 << 20

_log = logging.getLogger("vocabfree.stores")


class _Device:
    """FAISS's GPU objects are not thread-safe even to search or free, and all share these resources: so one lock."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # A copy may be collected by the thread that holds it.
        self.resources: Any = None
        self.owner: int | None = None

    def usable(self) -> bool:
        """CUDA does not survive a fork, so the child of a process that used it stays on the CPU."""
        return self.owner in (None, os.getpid())


_DEVICE = _Device()
_INHERITED: list[Any] = []  # Freeing these in a forked child would call CUDA.


class GpuCopy:
    def __init__(self, index: Any) -> None:
        self._index = index

    @classmethod
    def of(cls, make_index: Callable[[], Any]) -> "GpuCopy | None":
        """None without a GPU, or if the index does not fit or cannot run there."""
        faiss = load_faiss()
        if not (_DEVICE.usable() and hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0):
            return None
        index = make_index()
        _DEVICE.owner = os.getpid()
        with _DEVICE.lock:
            try:
                if _DEVICE.resources is None:
                    _DEVICE.resources = faiss.StandardGpuResources()
                    _DEVICE.resources.setTempMemory(_SCRATCH_BYTES)
                options = faiss.GpuClonerOptions()
                options.useFloat16 = True  # Look-up tables for 96-byte codes fit in shared memory only at this size.
                return cls(faiss.index_cpu_to_gpu(_DEVICE.resources, 0, index, options))
            except RuntimeError as error:
                _log.warning("Searching on the CPU, because the index could not be copied to the GPU: %s", error)
                return None

    def search(self, queries: Floats, k: int, probes: int) -> tuple[Floats, Ints] | None:
        """None if the CPU must answer instead."""
        if k > _MOST_SELECTED or not _DEVICE.usable():
            return None
        params = load_faiss().SearchParametersIVF(nprobe=min(probes, _MOST_SELECTED))
        with _DEVICE.lock:
            try:
                scores, ids = self._index.search(queries, k, params=params)
            except RuntimeError as error:
                _log.warning("Searching on the CPU, because the GPU failed: %s", error)
                return None
        return scores, ids

    def __del__(self) -> None:
        if _DEVICE.usable():
            with _DEVICE.lock:
                del self._index
        else:
            _INHERITED.append(self._index)
