"""OWL-ViT, which proposes a box at each patch of a picture, with a vector to compare with texts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Pixels, unit
from vocabfree.models.onnx_runtime import CpuModel, on_every_core
from vocabfree.models.pinned import WEIGHTS, Pinned
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.runtime.process import once_per_process

OWL = Pinned("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72", graph_version=2)
PREPROCESSING = Preprocessing(size=(768, 768), resize_mode="squash")

_TEXT_LENGTH, _TEXT_BATCH = 16, 32


class Proposals(NamedTuple):
    boxes: Floats  # (n, 4): left, top, right and bottom, as fractions of the picture
    vectors: Floats  # (n, dimensions): the product with a text's vector, plus the bias, is the log odds that it fits
    biases: Floats  # (n, 1)


class Owl:
    """Thread-safe. It runs in torch on a CUDA device, and else as an int8 graph."""

    def __init__(self, device: str) -> None:
        self._outputs = _in_torch(device) if device.startswith("cuda") else _compiled()

    def propose(self, picture: Image.Image) -> Proposals:
        boxes, vectors, shifts, scales = self._outputs(PREPROCESSING.resize(picture))
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.hstack([centres - halves, centres + halves]).clip(0, 1)
        return Proposals(corners, unit(vectors) * (1 + scales), shifts * (1 + scales))


class OwlTexts:
    """Thread-safe. There are few texts, so it always runs on the CPU."""

    def __init__(self) -> None:
        from vocabfree.models.byte_pairs import ClipTokenizer  # slow to import

        folder = _graphs()
        self._tokenizer, self._model = ClipTokenizer(folder, _TEXT_LENGTH), CpuModel(folder / "queries.onnx")

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """(n, dimensions), unit length."""

        def encode(batch: Sequence[str]) -> Floats:
            tokens = self._tokenizer(batch)
            every = self._model.run(None, {"tokens": tokens})[0].reshape(*tokens.shape, -1)
            return unit(every[np.arange(len(tokens)), tokens.argmax(axis=1)])  # the end token has the highest id

        return on_every_core(encode, texts, _TEXT_BATCH)


load_owl, load_owl_texts = once_per_process(Owl), once_per_process(OwlTexts)


def _compiled() -> Callable[[Pixels], list[Floats]]:
    model = CpuModel(_graphs() / "boxes.onnx")
    return lambda pixels: model.run(["boxes", "vectors", "shifts", "scales"], {"pixels": pixels})


def _in_torch(device: str) -> Callable[[Pixels], list[Floats]]:
    from vocabfree.models.torch_owl import torch_owl

    return torch_owl(OWL.fetch(WEIGHTS), PREPROCESSING, device)


def _graphs() -> Path:
    return OWL.built("boxes", _write_graphs, "vocab.json", "merges.txt")


def _write_graphs(folder: Path, weights: Path, vocabulary: Path, merges: Path) -> None:
    from vocabfree.models.byte_pairs import write_clip_tables
    from vocabfree.models.owl_graphs import write_box_graph, write_query_graph

    write_box_graph(weights, PREPROCESSING, folder / "boxes.onnx")
    write_query_graph(weights, folder / "queries.onnx")
    write_clip_tables(vocabulary, merges, folder)
