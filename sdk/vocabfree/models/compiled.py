"""The default encoder on a CPU: int8 graphs, built once and run by ONNX Runtime."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices, Pixels, unit
from vocabfree.models.base import ImageVectors
from vocabfree.models.checkpoint import Checkpoint
from vocabfree.models.onnx_runtime import CpuModel, on_every_core
from vocabfree.models.quantised import quantised_products
from vocabfree.models.towers import IMAGE_TOWER, TEXT_TOWER, tokenizer_file, tower_weights
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child
from vocabfree.runtime.process import Recent, cpu_threads, once_per_process

if TYPE_CHECKING:
    from vocabfree.models.byte_pairs import BytePairTokenizer

_IMAGE_VERSION, _TEXT_VERSION = 5, 2  # parts of the cache keys: raise one when its graph changes
_PATCH, _TEXT_LENGTH, _TEXT_BATCH = 16, 64, 8
PASSES_KEPT = 32  # 12 MB, and more than a stream has under way on two cores


class _Pass(NamedTuple):
    pooled: Floats  # (1, dimensions)
    tokens: Floats  # (merged tokens, dimensions)
    owners: Indices  # (patches,)


class CompiledEncoder:
    device = "cpu"
    batch_size = 4

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.parallel_calls = cpu_threads()
        self._folder = cached_folder(f"{checkpoint.identity}/image-graph-{_IMAGE_VERSION}", self._build_image_tower)
        self._tower = CpuModel(self._folder / "image.onnx")
        self._passes: Recent[_Pass] = Recent(PASSES_KEPT)

    def encode_images(self, pixels: Pixels, *, patches: bool = False) -> ImageVectors:
        count, height, width, _ = pixels.shape
        passes = list(map(self._pass, pixels))
        pooled = unit(np.concatenate([each.pooled for each in passes]))
        if not patches:
            return ImageVectors(pooled)
        head = self._patch_head()
        dense = np.stack([unit(head.run(None, {"tokens": each.tokens})[0])[each.owners] for each in passes])
        return ImageVectors(pooled, dense.reshape(count, height // _PATCH, width // _PATCH, -1))

    def _pass(self, image: Pixels) -> _Pass:
        """Tasks that look at the same pixels, together or soon after one another, share one."""
        key = hashlib.sha256(image.tobytes()).digest()
        return self._passes.get(key, lambda: _Pass(*self._tower.run(_Pass._fields, {"pixels": image})))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        tokenizer, table, session = self._text_tower()

        def encode(batch: Sequence[str]) -> Floats:
            return unit(session.run(["pooled"], {"tokens": table[tokenizer(batch)].astype(np.float32)})[0])

        return on_every_core(encode, texts, _TEXT_BATCH)

    def products_with(self, matrix: Floats) -> Callable[[Floats], Floats]:
        return quantised_products(matrix)

    @once_per_process
    def _patch_head(self) -> CpuModel:
        return CpuModel(self._folder / "patches.onnx")

    @once_per_process
    def _text_tower(self) -> tuple["BytePairTokenizer", Any, CpuModel]:
        from vocabfree.models.byte_pairs import BytePairTokenizer, write_tables

        folder = cached_folder(f"{self.checkpoint.identity}/text-graph-{_TEXT_VERSION}", self._build_text_tower)
        tables = cached_folder(
            f"{self.checkpoint.identity}/tokenizer-1", partial(in_child, write_tables, folder / "tokenizer.json")
        )
        table = np.load(folder / "tokens.npy", mmap_mode="r")
        return BytePairTokenizer(tables, _TEXT_LENGTH), table, CpuModel(folder / "text.onnx")

    def _build_image_tower(self, folder: Path) -> None:
        mean, std = np.array([self.checkpoint.preprocessing.mean, self.checkpoint.preprocessing.std], np.float32)
        with tower_weights(self.checkpoint, IMAGE_TOWER, folder.with_suffix(".download")) as weights:
            in_child(_write_image_tower, weights, mean, std, folder)

    def _build_text_tower(self, folder: Path) -> None:
        from vocabfree.models.tokenizer import TOKENIZER_FILES

        for name in TOKENIZER_FILES:
            shutil.copyfile(tokenizer_file(self.checkpoint, name), folder / name)
        with tower_weights(self.checkpoint, TEXT_TOWER, folder.with_suffix(".download")) as weights:
            in_child(_write_text_tower, weights, folder)


# These two import the graphs' writers themselves, so that only the child process loads onnx.
def _write_image_tower(weights: Path, mean: Floats, std: Floats, folder: Path) -> None:
    from vocabfree.models.siglip_graphs import write_image_graph, write_patch_graph

    write_image_graph(weights, mean, std, folder / "image.onnx")
    write_patch_graph(weights, folder / "patches.onnx")


def _write_text_tower(weights: Path, folder: Path) -> None:
    from vocabfree.models.siglip_graphs import write_text_graph

    write_text_graph(weights, folder / "text.onnx", folder / "tokens.npy")
