"""DINOv2, whose patch vectors tell which parts of a picture belong together."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from vocabfree.arrays import Dense, Floats, Pixels, unit
from vocabfree.models.onnx_runtime import CpuModel
from vocabfree.models.pinned import WEIGHTS, Pinned

DINO = Pinned("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", graph_version=4)
_PATCH = 14


class Dino:
    """Thread-safe. On the CPU it is an int8 graph."""

    def __init__(self, grid: int, device: str = "cpu") -> None:
        self._encode = _compiled(grid) if device.partition(":")[0] == "cpu" else in_torch(grid, device)
        self._grid = grid

    def patches(self, picture: Image.Image) -> Dense:
        """(grid, grid, dimensions), unit length."""
        pixels = np.asarray(picture.resize((self._grid * _PATCH,) * 2, Image.Resampling.BICUBIC))
        return self._encode(pixels).reshape(self._grid, self._grid, -1)


def in_torch(grid: int, device: str) -> Callable[[Pixels], Dense]:
    from vocabfree.models.torch_dino import torch_dino

    return torch_dino(DINO.fetch(WEIGHTS), grid, _PATCH, device)


def _compiled(grid: int) -> Callable[[Pixels], Floats]:
    session = CpuModel(DINO.built(f"grid-{grid}", partial(_write_graph, grid)) / "dino.onnx")
    return lambda pixels: unit(session.run(["tokens"], {"pixels": pixels})[0][1:])


def _write_graph(grid: int, folder: Path, weights: Path) -> None:
    from vocabfree.models.dino_graph import write_dino_graph

    write_dino_graph(weights, grid, folder / "dino.onnx")
