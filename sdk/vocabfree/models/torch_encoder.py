"""Any open_clip model in torch: half precision on a GPU, single on a CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray

from vocabfree.arrays import Dense, Floats, Pixels, library_of
from vocabfree.errors import ModelError
from vocabfree.models.base import ImageVectors
from vocabfree.models.batches import Batches
from vocabfree.models.checkpoint import Checkpoint, read_config
from vocabfree.models.devices import checked_unit, keeps_patches, precision_of, to_device, usable_device
from vocabfree.models.tokenizer import SiglipTokenizer
from vocabfree.models.torch_patches import with_patches
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.products import inner_products

_BATCH_SIZES = {"cpu": 8, "cuda": 256}
_OTHER_BATCH_SIZE = 32
_TEXTS_AN_IMAGE = 4  # about as many as fit in the same memory


class TorchEncoder:
    parallel_calls = 1

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.checkpoint, self.device = checkpoint, device
        self._device = usable_device(device)
        self._dtype = precision_of(self._device)
        self._put = partial(to_device, device=self._device)
        self._vectors = partial(checked_unit, model=checkpoint.name)
        self.batch_size = _BATCH_SIZES.get(self._device.type, _OTHER_BATCH_SIZE)
        self._image_batches = Batches(self.batch_size, device)
        self._text_batches = Batches(_TEXTS_AN_IMAGE * self.batch_size, device)
        self._query_batches = Batches(self.batch_size, device)
        # One lasting thread, because torch keeps its thread pool and cuDNN's plans for each thread that calls it.
        self._thread = ThreadPoolExecutor(1, "vocabfree-torch")
        self._folder = checkpoint.folder()
        self._tower = self._thread.submit(self._load, visual=True).result()
        self._mean, self._std = self._put(255 * np.array([checkpoint.preprocessing.mean, checkpoint.preprocessing.std]))

    def encode_images(self, pixels: Pixels, *, patches: bool = False) -> ImageVectors:
        batches = self._run(self._image_batches, partial(self._encode_images, patches), pixels)
        return ImageVectors(*(library_of(parts[0]).concatenate(parts) for parts in zip(*batches, strict=True)))

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        tokenizer, model = self.text_tower()

        def encode(tokens: NDArray[np.int64]) -> Dense:
            return self._vectors(model.encode_text(self._put(_without_idle_padding(model.text, tokens))))

        # A call for each batch, so that images get their turns during a long list.
        tokens, size = np.asarray(tokenizer(list(texts))), self._text_batches.size
        parts = np.split(tokens, range(size, len(tokens), size))
        return np.concatenate([batch for part in parts for batch in self._run(self._text_batches, encode, part)])

    def products_with(self, matrix: Floats) -> Callable[[Dense], Dense]:
        if self._device.type == "cpu":
            return partial(inner_products, vectors=matrix)
        try:
            resident = self._put(matrix)
        except RuntimeError as error:
            raise ModelError(f"Cannot put the bank on {self._device}: {error}") from error

        def multiply(vectors: Floats) -> Floats:
            return (self._put(vectors) @ resident.T).cpu().numpy()

        def products(vectors: Dense) -> Dense:
            if isinstance(vectors, torch.Tensor):
                return vectors @ resident.T
            return np.concatenate(self._run(self._query_batches, multiply, vectors))

        return products

    def _run[R](self, batches: Batches, work: Callable[[NDArray[Any]], R], rows: NDArray[Any]) -> list[R]:
        return self._thread.submit(batches.map, torch.inference_mode()(work), rows).result()

    def _encode_images(self, patches: bool, pixels: Pixels) -> list[Dense]:
        # Pixels cross to the device as bytes, which is a quarter of the traffic of floats.
        images = ((self._put(pixels) - self._mean) / self._std).permute(0, 3, 1, 2).to(self._dtype).contiguous()
        outputs = with_patches(self._tower.visual, images) if patches else [self._tower.encode_image(images)]
        if outputs is None:
            raise ModelError(
                f"{self.checkpoint.name} has no usable patch vectors, which tagging and segmenting need. "
                "Choose SigLIP (not NaFlex), PE-Core or a plain CLIP vision transformer."
            )
        pooled, *dense = outputs
        return [self._vectors(pooled), *(self._vectors(each, stays=keeps_patches(self._device)) for each in dense)]

    @once_per_process
    def text_tower(self) -> tuple[Any, Any]:
        config = read_config(self._folder)["model_cfg"].get("text_cfg", {})
        try:
            if config.get("tokenizer_kwargs", {}).get("clean") == "canonicalize":
                tokenizer = SiglipTokenizer(self._folder, config["context_length"])
            else:
                tokenizer = open_clip.get_tokenizer(f"local-dir:{self._folder}")
        except Exception as error:  # the tokenizers library raises the base class itself
            raise ModelError(f"Cannot load the tokenizer of {self.checkpoint.name}: {error}") from error
        return tokenizer, self._load(visual=False)

    def _load(self, *, visual: bool) -> Any:
        """The model with one of its towers; open_clip builds both, so the other is dropped."""
        try:
            with torch.random.fork_rng(devices=[]):  # building draws from the host application's generator
                model = open_clip.create_model(
                    f"local-dir:{self._folder}", require_pretrained=True, force_custom_text=True
                )  # that text tower takes any length
            for name in [name for name, _ in model.named_children() if (name == "visual") != visual]:
                delattr(model, name)
            return model.eval().to(self._device, self._dtype)
        except Exception as error:  # open_clip's, torch's and the system's
            raise ModelError(f"Cannot load {self.checkpoint.name} on {self._device}: {error}") from error


def _without_idle_padding(tower: Any, tokens: NDArray[np.int64]) -> NDArray[np.int64]:
    """CLIP's tower is causal and pools at the end mark, so nothing after that counts: most of a name's 77 tokens."""
    is_causal = getattr(tower, "attn_mask", None) is not None and tower.pool_type == "argmax" and tower.cls_emb is None
    return tokens[:, : tokens.argmax(axis=1).max() + 1] if is_causal else tokens
