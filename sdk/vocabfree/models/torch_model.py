"""What DINOv2, OWL-ViT and SAM have in common on a GPU."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vocabfree.arrays import Pixels
from vocabfree.errors import ModelError
from vocabfree.models.batches import Batches
from vocabfree.models.devices import precision_of, to_device
from vocabfree.runtime.workers import Batcher

_BATCH_SIZE = 16


class TorchModel:
    """Thread-safe. It computes in half precision wherever torch holds that safe."""

    def __init__(self, name: str, build: Callable[[], Any], weights: Mapping[str, torch.Tensor], device: str) -> None:
        self.name, self.device = name, torch.device(device)
        self._batches = Batches(_BATCH_SIZE, device)
        self._thread = ThreadPoolExecutor(1, "vocabfree-torch")  # lasting, as the encoder's is
        try:
            with torch.random.fork_rng(devices=[]):  # building draws from the host application's generator
                self.module = build().eval()
            self.module.load_state_dict({each: weights[each] for each in self.module.state_dict()})
            self.module.to(self.device)
        except (RuntimeError, KeyError) as error:
            raise ModelError(f"Cannot load {name} on {device}: {error}") from error

    def map[R](self, work: Callable[[torch.Tensor], Sequence[R]], rows: NDArray[Any]) -> list[R]:
        """A result for each row. `work` is given batches of them, on the device."""

        @torch.inference_mode()
        def run(batch: NDArray[Any]) -> Sequence[R]:
            with torch.autocast(self.device.type, torch.float16, precision_of(self.device) != torch.float32):
                return work(to_device(batch, self.device))

        return [each for batch in self._thread.submit(self._batches.map, run, rows).result() for each in batch]

    def for_pictures[R](
        self, work: Callable[[torch.Tensor], Sequence[R]], mean: Sequence[float], std: Sequence[float]
    ) -> Callable[[Pixels], R]:
        """A function of one picture. `work` is given all that are waiting, standardised and with the channels first."""
        shift, scale = to_device(255 * np.array([mean, std]), self.device)
        in_batches = partial(self.map, lambda pixels: work(((pixels - shift) / scale).permute(0, 3, 1, 2)))
        batcher = Batcher[Pixels, R](lambda pictures: in_batches(np.stack(pictures)), size=_BATCH_SIZE, threads=1)
        return lambda pixels: batcher.submit(pixels).result()
