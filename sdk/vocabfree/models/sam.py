"""SAM 2.1, which outlines what is in a box. It runs on the CPU."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.models.pinned import Pinned
from vocabfree.runtime.process import once_per_process

SAM = Pinned("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", graph_version=1)

_SIDE = 448
_CELL, _PLACES_A_CELL = 16, 4
_FEATURES = ("coarse", "middle", "fine")
_MARGIN = 0.05  # of a box's size: how far its mask may reach beyond it


class Outline(NamedTuple):
    logits: Floats  # (rows, columns), above 0 on the object
    span: Floats  # (4,): the box that they cover, as fractions of the picture
    iou: float  # with the true mask, as the model predicts it


class Sam:
    """Thread-safe. A call takes one core."""

    def __init__(self, side: int = _SIDE) -> None:
        def build(folder: Path) -> None:
            from vocabfree.models.sam_graphs import write_decoder_graph, write_encoder_graph

            weights = SAM.fetch("model.safetensors")
            write_encoder_graph(weights, side, folder / "encoder.onnx")
            write_decoder_graph(weights, side, folder / "decoder.onnx")

        folder, self._side = SAM.built(f"masks-{side}", build), side
        self._encoder, self._decoder = (SAM.session(folder / f"{name}.onnx") for name in ("encoder", "decoder"))

    def embed(self, picture: Image.Image) -> dict[str, Floats]:
        pixels = np.asarray(picture.resize((self._side, self._side), Image.Resampling.BICUBIC))
        return dict(zip(_FEATURES, self._encoder.run(_FEATURES, {"pixels": pixels}), strict=True))

    def outline(self, embedding: dict[str, Floats], box: Floats) -> Outline:
        """`box` is left, top, right and bottom, as fractions of the picture."""
        corners, cells = np.asarray(box, np.float32).reshape(2, 2), self._side // _CELL
        margin = _MARGIN * (corners[1] - corners[0])
        starts = np.floor((corners[0] - margin) * cells).clip(0, cells - 1).astype(np.int64)
        ends = np.ceil((corners[1] + margin) * cells).clip(starts + 1, cells).astype(np.int64)
        prompt = {"box": corners, "starts": starts[::-1].copy(), "ends": ends[::-1].copy()}
        logits, ious = self._decoder.run(["logits", "iou"], embedding | prompt)
        columns, rows = ends - starts
        logits = logits.reshape(rows, columns, _PLACES_A_CELL, -1).swapaxes(1, 2).reshape(rows * _PLACES_A_CELL, -1)
        return Outline(logits, np.concatenate([starts, ends], dtype=np.float32) / cells, float(ious[0, 0]))


load_sam = once_per_process(Sam)
