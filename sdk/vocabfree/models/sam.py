"""SAM 2.1, which outlines what is in a box. It runs on the CPU."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.models.onnx_runtime import CpuModel
from vocabfree.models.pinned import Pinned
from vocabfree.runtime.process import once_per_process

SAM = Pinned("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", graph_version=2)

_SIDE = 672  # at 448 the masks of small things are far worse, and 896 takes twice as long
_CELL, _PLACES_A_CELL = 16, 4
_FEATURES = ("coarse", "middle", "fine")


class Outline(NamedTuple):
    logits: Floats  # (rows, columns), above 0 on the object
    span: Floats  # (4,): the box that they cover, as fractions of the picture


class Sam:
    """Thread-safe."""

    def __init__(self) -> None:
        folder = SAM.built("masks", _write_graphs)
        self._encoder, self._decoder = (CpuModel(folder / f"{name}.onnx") for name in ("encoder", "decoder"))

    def embed(self, picture: Image.Image) -> dict[str, Floats]:
        pixels = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
        return dict(zip(_FEATURES, self._encoder.run(_FEATURES, {"pixels": pixels}), strict=True))

    def outline(self, embedding: dict[str, Floats], box: Floats, reach: Floats) -> Outline:
        """Both are left, top, right and bottom, as fractions of the picture. The logits cover at least `reach`."""
        corners, cells = np.asarray(box, np.float32).reshape(2, 2), _SIDE // _CELL
        starts = np.floor(reach[:2] * cells).clip(0, cells - 1).astype(np.int64)
        ends = np.ceil(reach[2:] * cells).clip(starts + 1, cells).astype(np.int64)
        prompt = {"box": corners, "starts": starts[::-1].copy(), "ends": ends[::-1].copy()}
        (logits,) = self._decoder.run(None, embedding | prompt)
        columns, rows = ends - starts
        logits = logits.reshape(rows, columns, _PLACES_A_CELL, -1).swapaxes(1, 2).reshape(rows * _PLACES_A_CELL, -1)
        return Outline(logits, (np.concatenate([starts, ends]) / cells).astype(np.float32))


load_sam = once_per_process(Sam)


def _write_graphs(folder: Path, weights: Path) -> None:
    from vocabfree.models.sam_graphs import write_decoder_graph, write_encoder_graph

    write_encoder_graph(weights, _SIDE, folder / "encoder.onnx")
    write_decoder_graph(weights, _SIDE, folder / "decoder.onnx")
