"""What the speed benchmarks share: a stopwatch, and plain open_clip to measure against."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import numpy as np
from PIL import Image, ImageChops, ImageOps

from vocabfree.arrays import Floats, unit
from vocabfree.images.sources import find_images
from vocabfree.models import compiled
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.tokenizer import SiglipTokenizer

_HEARTBEAT = 0.005

compiled.PASSES_KEPT = 0  # the benchmarks give the same images again and again, and each must get its own pass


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


async def awaited(call: Callable[[Any], Awaitable[object]], items: Iterable[object], at_once: int) -> None:
    """One call for each item, with so many under way."""
    waiting = iter(items)

    async def caller() -> None:
        for item in waiting:
            await call(item)

    async with anyio.create_task_group() as group:
        for _ in range(at_once):
            group.start_soon(caller)


def command_milliseconds(arguments: Callable[[Sequence[Any], Path], list[Any]], items: Sequence[Any]) -> float:
    """For each item after two, since starting is speed_start.py's subject. `arguments` also gets an empty folder."""

    def run(some: Sequence[Any]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "vocabfree", *arguments(some, Path(folder))]
            return milliseconds(partial(subprocess.run, command, capture_output=True, check=True), 1)

    return (run(items) - run(items[:2])) / (len(items) - 2)


def with_grain(picture: Image.Image) -> Image.Image:
    """A JPEG's cost follows its size in bytes, and this makes an enlarged photo as heavy as a camera's."""
    grain = np.random.default_rng(0).integers(0, 10, picture.size[::-1], np.uint8)
    return ImageChops.add(picture, Image.fromarray(grain).convert("RGB"))


def as_from_a_camera(photos: Sequence[Path], folder: Path) -> list[Path]:
    """Copies of 12 megapixels."""
    copies = [folder / f"{number}.jpg" for number in range(len(photos))]
    for photo, copy in zip(photos, copies, strict=True):
        with_grain(ImageOps.fit(Image.open(photo).convert("RGB"), (4032, 3024))).save(copy, quality=90)
    return copies


def first_images(folder: Path, count: int) -> list[Path]:
    """A folder with too few is gone through again."""
    found = list(islice(find_images(folder), count))
    return (found * count)[:count]


class OpenClip:
    """The default model as open_clip's README runs it: single precision on a CPU, and half on a GPU."""

    def __init__(self, device: str = "cpu") -> None:
        import open_clip

        self._device, self.batch = device, 8 if device == "cpu" else 256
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

        loader = DataLoader(
            paths,
            self.batch,
            collate_fn=load,
            **({"num_workers": os.cpu_count(), "multiprocessing_context": "fork"} if workers else {}),
        )
        return np.concatenate([self._encode(self._model.encode_image, batch) for batch in loader])

    def texts(self, texts: Sequence[str]) -> Floats:
        batches = np.split(self._tokenizer(texts), range(32, len(texts), 32))
        return np.concatenate([self._encode(self._model.encode_text, batch) for batch in batches])

    def _encode(self, tower: Callable[[Any], Any], batch: np.ndarray) -> Floats:
        import torch

        with torch.inference_mode(), torch.autocast("cuda", enabled=self._device != "cpu"):
            return unit(tower(torch.from_numpy(batch).to(self._device)).float().cpu().numpy())
