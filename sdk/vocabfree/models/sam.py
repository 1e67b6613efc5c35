"""SAM 2.1, which outlines what is in a box."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices, Pixels
from vocabfree.models.onnx_runtime import CpuModel
from vocabfree.models.pinned import WEIGHTS, Pinned
from vocabfree.runtime.process import once_per_process

SAM = Pinned("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", graph_version=2)

_SIDE = 672  # at 448 the masks of small things are far worse, and 896 takes twice as long
_CELLS, _PLACES_A_CELL = _SIDE // 16, 4
_FEATURES = ("coarse", "middle", "fine")

type _Logits = Callable[[Pixels, Floats, Indices], Iterator[Floats]]  # of a picture, boxes, and the cells of each


class Outline(NamedTuple):
    logits: Floats  # (rows, columns), above 0 on the object
    span: Floats  # (4,): the box that they cover, as fractions of the picture


class Sam:
    """Thread-safe. It runs in torch on a CUDA device, and else as int8 graphs."""

    def __init__(self, device: str) -> None:
        self._logits = _in_torch(device) if device.startswith("cuda") else _compiled()

    def outlines(self, picture: Image.Image, boxes: Floats, reaches: Floats) -> list[Outline]:
        """Both are (n, 4): left, top, right and bottom, as fractions of the picture. Logits cover the reach."""
        pixels = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
        starts = np.floor(reaches[:, :2] * _CELLS).clip(0, _CELLS - 1)
        spans = np.hstack([starts, np.ceil(reaches[:, 2:] * _CELLS).clip(starts + 1, _CELLS)]).astype(np.intp)
        logits = self._logits(pixels, boxes.astype(np.float32), spans)
        return list(map(Outline, logits, (spans / _CELLS).astype(np.float32)))


def _compiled() -> _Logits:
    folder = SAM.built("masks", _write_graphs)
    encoder, decoder = (CpuModel(folder / f"{name}.onnx") for name in ("encoder", "decoder"))

    def logits(pixels: Pixels, boxes: Floats, spans: Indices) -> Iterator[Floats]:
        features = dict(zip(_FEATURES, encoder.run(_FEATURES, {"pixels": pixels}), strict=True))
        for box, (left, top, right, bottom) in zip(boxes, spans, strict=True):
            prompt = {"box": box.reshape(2, 2), "starts": np.array([top, left]), "ends": np.array([bottom, right])}
            cells = decoder.run(None, features | prompt)[0].reshape(bottom - top, right - left, _PLACES_A_CELL, -1)
            yield cells.swapaxes(1, 2).reshape((bottom - top) * _PLACES_A_CELL, -1)

    return logits


def _in_torch(device: str) -> _Logits:
    from vocabfree.models.torch_sam import TorchSam

    sam = TorchSam(SAM.fetch(WEIGHTS), _SIDE, device)

    def logits(pixels: Pixels, boxes: Floats, spans: Indices) -> Iterator[Floats]:
        for whole, (left, top, right, bottom) in zip(sam.logits(pixels, boxes), spans * _PLACES_A_CELL, strict=True):
            yield whole[top:bottom, left:right]

    return logits


load_sam = once_per_process(Sam)


def _write_graphs(folder: Path, weights: Path) -> None:
    from vocabfree.models.sam_graphs import write_decoder_graph, write_encoder_graph

    write_encoder_graph(weights, _SIDE, folder / "encoder.onnx")
    write_decoder_graph(weights, _SIDE, folder / "decoder.onnx")
