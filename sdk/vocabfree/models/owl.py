"""OWL-ViT, which proposes a box at each patch of a picture, with a vector to compare with texts. It runs on the CPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, unit
from vocabfree.models.onnx_runtime import CpuModel, on_every_core
from vocabfree.models.pinned import Pinned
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
    """Thread-safe."""

    def __init__(self) -> None:
        from vocabfree.models.byte_pairs import ClipTokenizer  # slow to import

        self._folder = OWL.built("boxes", _write_graphs, "vocab.json", "merges.txt")
        self._session = CpuModel(self._folder / "boxes.onnx")
        self._tokenizer = ClipTokenizer(self._folder, _TEXT_LENGTH)

    def propose(self, picture: Image.Image) -> Proposals:
        outputs = ["boxes", "vectors", "shifts", "scales"]
        boxes, vectors, shifts, scales = self._session.run(outputs, {"pixels": PREPROCESSING.resize(picture)})
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.hstack([centres - halves, centres + halves]).clip(0, 1)
        return Proposals(corners, unit(vectors) * (1 + scales), shifts * (1 + scales))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """(n, dimensions), unit length."""
        session = CpuModel(self._folder / "queries.onnx")

        def encode(batch: Sequence[str]) -> Floats:
            tokens = self._tokenizer(batch)
            every = session.run(None, {"tokens": tokens})[0].reshape(*tokens.shape, -1)
            return unit(every[np.arange(len(tokens)), tokens.argmax(axis=1)])  # the end token has the highest id

        return on_every_core(encode, texts, _TEXT_BATCH)


load_owl = once_per_process(Owl)


def _write_graphs(folder: Path, weights: Path, vocabulary: Path, merges: Path) -> None:
    from vocabfree.models.byte_pairs import write_clip_tables
    from vocabfree.models.owl_graphs import write_box_graph, write_query_graph

    write_box_graph(weights, PREPROCESSING, folder / "boxes.onnx")
    write_query_graph(weights, folder / "queries.onnx")
    write_clip_tables(vocabulary, merges, folder)
