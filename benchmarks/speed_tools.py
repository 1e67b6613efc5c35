"""What the speed benchmarks share: a stopwatch, and plain open_clip to measure against."""

import os
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.images.sources import find_images
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.tokenizer import SiglipTokenizer

_HEARTBEAT = 0.005


class Timing(NamedTuple):
    milliseconds: float  # for each item
    stall: float  # the longest that the event loop was held, in milliseconds


async def timed(work: Callable[[], Awaitable[object]], items: int) -> Timing:
    stall = 0.0

    async def heartbeat() -> None:
        nonlocal stall
        while True:
            before = time.perf_counter()
            await anyio.sleep(_HEARTBEAT)
            stall = max(stall, time.perf_counter() - before - _HEARTBEAT)

    async with anyio.create_task_group() as group:
        group.start_soon(heartbeat)
        await anyio.sleep(0.2)  # for the last measurement's threads to stop spinning
        began = time.perf_counter()
        await work()
        seconds = time.perf_counter() - began
        await anyio.sleep(2 * _HEARTBEAT)
        group.cancel_scope.cancel()
    return Timing(1000 * seconds / items, 1000 * stall)


def milliseconds(work: Callable[[], object], items: int) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began) / items


async def drain(stream: Any) -> None:
    async for item in stream:
        if item.error:
            raise item.error


def first_images(folder: Path, count: int) -> list[Path]:
    """A folder with too few is gone through again."""
    found = list(islice(find_images(folder), count))
    return (found * count)[:count]


class OpenClip:
    """The default model as open_clip's README runs it: single precision on a CPU, and half on a GPU."""

    def __init__(self, device: str = "cpu") -> None:
        import open_clip

        self._device, self._batch = device, 8 if device == "cpu" else 256
        self._model, _, self._preprocess = open_clip.create_model_and_transforms(
            f"local-dir:{DEFAULT.folder()}", device=device
        )
        self._model.eval()
        self._tokenizer = SiglipTokenizer(DEFAULT.folder(), 64)

    def images(self, paths: Sequence[Path], *, workers: bool = False) -> Floats:
        from torch.utils.data import DataLoader
        from torchvision.datasets.folder import pil_loader

        def load(batch: list[Path]) -> Any:
            return np.stack([self._preprocess(pil_loader(path)) for path in batch])

        loader = DataLoader(paths, self._batch, collate_fn=load, num_workers=os.cpu_count() if workers else 0)
        return np.concatenate([self._encode(self._model.encode_image, batch) for batch in loader])

    def texts(self, texts: Sequence[str]) -> Floats:
        batches = np.split(self._tokenizer(texts), range(32, len(texts), 32))
        return np.concatenate([self._encode(self._model.encode_text, batch) for batch in batches])

    def _encode(self, tower: Callable[[Any], Any], batch: np.ndarray) -> Floats:
        import torch

        with torch.inference_mode(), torch.autocast("cuda", enabled=self._device != "cpu"):
            return unit(tower(torch.from_numpy(batch).to(self._device)).float().cpu().numpy())
