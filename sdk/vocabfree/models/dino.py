"""DINOv2, whose patch vectors tell which parts of a picture belong together."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Pixels, unit
from vocabfree.errors import ModelError
from vocabfree.models.checkpoint import fetch_file
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_GRAPH_VERSION = 2  # part of the cache key: raise it when the graph changes
_PATCH = 14


class Dino:
    """Thread-safe. On the CPU it is an int8 graph, and a call takes one core."""

    def __init__(self, grid: int, device: str = "cpu") -> None:
        self._encode = _compiled(grid) if device.partition(":")[0] == "cpu" else in_torch(grid, device)
        self._grid = grid

    def patches(self, picture: Image.Image) -> Floats:
        """(grid, grid, dimensions), unit length."""
        pixels = np.asarray(picture.resize((self._grid * _PATCH,) * 2, Image.Resampling.BICUBIC))
        return self._encode(pixels).reshape(self._grid, self._grid, -1)


def in_torch(grid: int, device: str) -> Callable[[Pixels], Floats]:
    from vocabfree.models.torch_dino import TorchDino

    return TorchDino(_weights(), grid * _PATCH, device)


def _compiled(grid: int) -> Callable[[Pixels], Floats]:
    from vocabfree.models.onnx_runtime import open_session, products_overflow

    def build(folder: Path) -> None:
        in_child(_write_graph, _weights(), grid, folder)

    folder = cached_folder(f"dinov2-{REVISION[:8]}/graph-{grid}-{_GRAPH_VERSION}", build)
    session = open_session(folder / "dino.onnx", 1, avoid_overflow=products_overflow(folder / "probe.onnx"))
    return lambda pixels: unit(session.run(["tokens"], {"pixels": pixels})[0][1:])


def _weights() -> Path:
    if not (weights := fetch_file(REPOSITORY, "model.safetensors", REVISION)):
        raise ModelError(f"{REPOSITORY} has no model.safetensors. Check HF_ENDPOINT, if it is set.")
    return weights


def _write_graph(weights: Path, grid: int, folder: Path) -> None:
    from vocabfree.models.dino_graph import write_dino_graph
    from vocabfree.models.siglip_graphs import write_overflow_probe

    write_dino_graph(weights, grid, folder / "dino.onnx")
    write_overflow_probe(folder / "probe.onnx")
