"""OWL-ViT, which proposes a box at each patch of a picture, with a vector to compare with texts. It runs on the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, unit
from vocabfree.models.pinned import Pinned
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.runtime.process import cpu_threads, once_per_process

OWL = Pinned("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72", graph_version=1)
PREPROCESSING = Preprocessing(size=(768, 768), resize_mode="squash")

_TEXT_LENGTH, _TEXT_BATCH = 16, 32
_START, _END = "<|startoftext|>", "<|endoftext|>"


class Proposals(NamedTuple):
    boxes: Floats  # (n, 4): left, top, right and bottom, as fractions of the picture
    vectors: Floats  # (n, dimensions): the product with a text's vector, plus the bias, is the log odds that it fits
    biases: Floats  # (n, 1)


class Owl:
    """Thread-safe. A picture takes one core."""

    def __init__(self) -> None:
        self._folder = OWL.built("boxes", _write_graphs, "vocab.json", "merges.txt")
        self._session = OWL.session(self._folder / "boxes.onnx")

    def propose(self, picture: Image.Image) -> Proposals:
        outputs = ["boxes", "vectors", "shifts", "scales"]
        boxes, vectors, shifts, scales = self._session.run(outputs, {"pixels": PREPROCESSING.resize(picture)})
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.hstack([centres - halves, centres + halves]).clip(0, 1)
        return Proposals(corners, unit(vectors) * (1 + scales), shifts * (1 + scales))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """(n, dimensions), unit length."""
        tokenizer, session = self._text_tower()

        def encode(start: int) -> Floats:
            tokens = np.array([tokenizer.encode(text).ids for text in texts[start : start + _TEXT_BATCH]], np.int64)
            every = session.run(None, {"tokens": tokens})[0].reshape(*tokens.shape, -1)
            return unit(every[np.arange(len(tokens)), tokens.argmax(axis=1)])  # the end token has the highest id

        with ThreadPoolExecutor(cpu_threads()) as pool:
            return np.concatenate(list(pool.map(encode, range(0, len(texts), _TEXT_BATCH))))

    @once_per_process
    def _text_tower(self) -> tuple[Any, Any]:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self._folder / "tokenizer.json")), OWL.session(self._folder / "queries.onnx")


load_owl = once_per_process(Owl)


def _write_graphs(folder: Path, weights: Path, vocabulary: Path, merges: Path) -> None:
    from vocabfree.models.owl_graphs import write_box_graph, write_query_graph

    write_box_graph(weights, PREPROCESSING, folder / "boxes.onnx")
    write_query_graph(weights, folder / "queries.onnx")
    _write_tokenizer(vocabulary, merges, folder / "tokenizer.json")


def _write_tokenizer(vocabulary: Path, merges: Path, path: Path) -> None:
    """CLIP's, of which the repository has only the vocabulary and the merges."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

    tokenizer = Tokenizer(models.BPE.from_file(str(vocabulary), str(merges), end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(Regex(r"'(s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(add_prefix_space=False)])
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in (_START, _END)]
    tokenizer.post_processor = processors.TemplateProcessing(f"{_START} $A {_END}", special_tokens=marks)
    tokenizer.enable_truncation(_TEXT_LENGTH)
    tokenizer.enable_padding(length=_TEXT_LENGTH)
    tokenizer.save(str(path))
