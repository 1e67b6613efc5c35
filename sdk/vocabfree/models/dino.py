"""DINOv2, whose patch vectors tell which parts of a picture belong together. It always runs on the CPU."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, unit
from vocabfree.errors import ModelError
from vocabfree.models.checkpoint import fetch_file
from vocabfree.runtime.cache import cached_folder

_REPOSITORY, _REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_GRAPH_VERSION = 2  # part of the cache key: raise it when the graph changes
_PATCH = 14


class Dino:
    """Thread-safe. A call takes one core."""

    def __init__(self, grid: int) -> None:
        from vocabfree.models.onnx_runtime import open_session, products_overflow

        folder = cached_folder(f"dinov2-{_REVISION[:8]}/graph-{grid}-{_GRAPH_VERSION}", partial(_build, grid))
        self._session = open_session(folder / "dino.onnx", 1, avoid_overflow=products_overflow(folder / "probe.onnx"))
        self._grid = grid

    def patches(self, picture: Image.Image) -> Floats:
        """(grid, grid, dimensions), unit length."""
        pixels = np.asarray(picture.resize((self._grid * _PATCH,) * 2, Image.Resampling.BICUBIC))
        return unit(self._session.run(["tokens"], {"pixels": pixels})[0][1:]).reshape(self._grid, self._grid, -1)


def _build(grid: int, folder: Path) -> None:
    from vocabfree.models.dino_graph import write_dino_graph
    from vocabfree.models.siglip_graphs import write_overflow_probe

    if not (weights := fetch_file(_REPOSITORY, "model.safetensors", _REVISION)):
        raise ModelError(f"{_REPOSITORY} has no model.safetensors. Check HF_ENDPOINT, if it is set.")
    write_dino_graph(weights, grid, folder / "dino.onnx")
    write_overflow_probe(folder / "probe.onnx")
