"""The default encoder on a CPU: int8 graphs, built once and run by ONNX Runtime."""

import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vocabfree.arrays import Floats, Pixels, unit
from vocabfree.models.base import ImageVectors
from vocabfree.models.checkpoint import Checkpoint
from vocabfree.models.onnx_runtime import open_session, products_overflow
from vocabfree.models.towers import IMAGE_TOWER, TEXT_TOWER, tokenizer_file, tower_weights
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child
from vocabfree.runtime.process import cpu_threads, once_per_process
from vocabfree.runtime.products import inner_products

if TYPE_CHECKING:
    from vocabfree.models.byte_pairs import BytePairTokenizer

_IMAGE_VERSION, _TEXT_VERSION = 3, 2  # parts of the cache keys: raise one when its graph changes
_PATCH, _TEXT_LENGTH, _TEXT_BATCH = 16, 64, 8
_MOST_THREADS_AN_IMAGE = 8  # one image has only 196 rows to share out


class CompiledEncoder:
    device = "cpu"
    batch_size = 4

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.parallel_calls = cpu_threads()
        self._folder = cached_folder(f"{checkpoint.identity}/image-graph-{_IMAGE_VERSION}", self._build_image_tower)
        self._overflows = products_overflow(self._folder / "probe.onnx")
        self._alone = threading.Lock()
        self._lone_threads = min(self.parallel_calls, _MOST_THREADS_AN_IMAGE)
        self._session(self._folder / "image.onnx", self._lone_threads)

    def encode_images(self, pixels: Pixels, *, patches: bool = False) -> ImageVectors:
        count, height, width, _ = pixels.shape
        grid = (count, height // _PATCH, width // _PATCH)
        inputs = {"patch_count": np.array([grid[1] * grid[2] if patches else 1])}
        # A core for each call gives the most images a second; all cores on one call give the quickest answer.
        first = self._alone.acquire(blocking=False)
        try:
            threads = self._lone_threads if first and count == 1 else 1
            run = partial(self._session(self._folder / "image.onnx", threads).run, ["pooled", "patches"])
            outputs = [run(inputs | {"pixels": image[None]}) for image in pixels]
        finally:
            if first:
                self._alone.release()
        pooled, dense = map(np.concatenate, zip(*outputs, strict=True))
        return ImageVectors(unit(pooled), unit(dense).reshape(*grid, -1) if patches else None)

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        tokenizer, table, session = self._text_tower()

        def encode(start: int) -> Floats:
            tokens = table[tokenizer(texts[start : start + _TEXT_BATCH])].astype(np.float32)
            return unit(session.run(["pooled"], {"tokens": tokens})[0])

        with ThreadPoolExecutor(self.parallel_calls) as pool:
            return np.concatenate(list(pool.map(encode, range(0, len(texts), _TEXT_BATCH))))

    def products_with(self, matrix: Floats) -> Callable[[Floats], Floats]:
        return partial(inner_products, vectors=matrix)

    @once_per_process
    def _text_tower(self) -> tuple["BytePairTokenizer", Any, Any]:
        from vocabfree.models.byte_pairs import BytePairTokenizer, write_tables

        folder = cached_folder(f"{self.checkpoint.identity}/text-graph-{_TEXT_VERSION}", self._build_text_tower)
        tables = cached_folder(
            f"{self.checkpoint.identity}/tokenizer-1", partial(in_child, write_tables, folder / "tokenizer.json")
        )
        table = np.load(folder / "tokens.npy", mmap_mode="r")
        return BytePairTokenizer(tables, _TEXT_LENGTH), table, self._session(folder / "text.onnx", 1)

    @once_per_process
    def _session(self, path: Path, threads: int) -> Any:
        return open_session(path, threads, avoid_overflow=self._overflows)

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
    from vocabfree.models.siglip_graphs import write_image_graph, write_overflow_probe

    write_image_graph(weights, mean, std, folder / "image.onnx")
    write_overflow_probe(folder / "probe.onnx")


def _write_text_tower(weights: Path, folder: Path) -> None:
    from vocabfree.models.siglip_graphs import write_text_graph

    write_text_graph(weights, folder / "text.onnx", folder / "tokens.npy")
