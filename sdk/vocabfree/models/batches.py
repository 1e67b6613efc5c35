"""Batches as large as a device's memory allows."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from vocabfree.errors import ModelError

_OUT_OF_MEMORY = ("out of memory", "ALLOC_FAILED")  # as torch says it for CUDA and MPS, and as its libraries do
_BATCHES_BEFORE_GROWING = 100


class Batches:
    """Halves when memory runs out, and tries doubling now and then, since the shortage may have been another's."""

    def __init__(self, size: int, device: str) -> None:
        self.size = self._largest = size
        self._device = device
        self._successes = 0

    def map[R](self, work: Callable[[NDArray[Any]], R], rows: NDArray[Any]) -> list[R]:
        """A result for each batch of the rows, in order."""
        results = []
        while len(rows):
            batch = rows[: self.size]
            try:
                results.append(work(batch))
            except RuntimeError as error:
                if not any(sign in str(error) for sign in _OUT_OF_MEMORY):
                    raise ModelError(f"The model failed on {self._device}: {error}") from error
                if len(batch) == 1:
                    raise ModelError(f"{self._device} is out of memory. Free some, or pass device='cpu'.") from error
                self.size, self._successes = len(batch) // 2, 0
                continue  # the error's frames hold the failed batch's memory, so the next try is made outside it
            rows = rows[len(batch) :]
            self._successes += len(batch) == self.size
            if self._successes == _BATCHES_BEFORE_GROWING:
                self.size, self._successes = min(2 * self.size, self._largest), 0
        return results
