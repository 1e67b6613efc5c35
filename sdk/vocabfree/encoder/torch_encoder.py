"""Any open_clip model in torch: half precision on a GPU, single on a CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import open_clip
import torch

from vocabfree.arrays import Floats, Pixels, unit
from vocabfree.encoder.base import ImageVectors
from vocabfree.encoder.checkpoint import Checkpoint, read_config
from vocabfree.encoder.tokenizer import SiglipTokenizer
from vocabfree.errors import ModelError
from vocabfree.runtime.process import once_per_process


class TorchEncoder:
    parallel_calls = 1

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.checkpoint = checkpoint
        self._folder = checkpoint.folder()
        self._device = device
        self._dtype = torch.float32 if device == "cpu" else torch.float16
        self.batch_size = 8 if device == "cpu" else 64
        self._images = self._load(visual=True)
        self._mean, self._std = 255 * torch.tensor(
            [checkpoint.preprocessing.mean, checkpoint.preprocessing.std], device=device
        )

    @torch.inference_mode()
    def encode_images(self, pixels: Pixels, *, patches: bool = False) -> ImageVectors:
        batch = ((torch.tensor(pixels, device=self._device) - self._mean) / self._std).permute(0, 3, 1, 2)
        batch = batch.to(self._dtype).contiguous()
        if not patches:
            return ImageVectors(_vectors(self._images.encode_image(batch)))
        trunk: Any = getattr(self._images.visual, "trunk", None)
        if not hasattr(getattr(trunk, "attn_pool", None), "latent"):
            raise ModelError(f"{self.checkpoint.name} has no usable patch vectors: only SigLIP models do.")
        tokens, pool, head = trunk.forward_features(batch), trunk.attn_pool, self._images.visual.head
        attended = pool.proj(pool.kv(tokens).chunk(2, dim=-1)[1])
        dense = head(attended + pool.mlp(pool.norm(attended))).unflatten(1, trunk.patch_embed.grid_size)
        return ImageVectors(_vectors(head(trunk.forward_head(tokens))), _vectors(dense))

    @torch.inference_mode()
    def encode_texts(self, texts: Sequence[str]) -> Floats:
        tokenizer, model = self._text_tower()
        batches = torch.as_tensor(tokenizer(list(texts))).split(4 * self.batch_size)  # type: ignore[no-untyped-call]
        return np.concatenate([_vectors(model.encode_text(tokens.to(self._device))) for tokens in batches])

    def products_with(self, matrix: Floats) -> Callable[[Floats], Floats]:
        resident = torch.from_numpy(matrix).to(self._device)
        return lambda vectors: (torch.tensor(vectors, device=self._device) @ resident.T).cpu().numpy()

    @once_per_process
    def _text_tower(self) -> tuple[Any, Any]:
        config = read_config(self._folder)["model_cfg"].get("text_cfg", {})
        if config.get("tokenizer_kwargs", {}).get("clean") == "canonicalize":
            return SiglipTokenizer(self._folder, config["context_length"]), self._load(visual=False)
        return open_clip.get_tokenizer(f"local-dir:{self._folder}"), self._load(visual=False)

    def _load(self, *, visual: bool) -> Any:
        """The model with one of its towers; open_clip builds both, so the other is dropped."""
        try:
            with torch.random.fork_rng(devices=[]):  # building draws from the host application's generator
                model = open_clip.create_model(f"local-dir:{self._folder}", require_pretrained=True)
            for name in [name for name, _ in model.named_children() if (name == "visual") != visual]:
                delattr(model, name)
            return model.eval().to(self._device, self._dtype)
        except Exception as error:  # torch reports a missing GPU with AssertionError, among others
            raise ModelError(f"Cannot load {self.checkpoint.name} on {self._device}: {error}") from error


def _vectors(tensor: torch.Tensor) -> Floats:
    return unit(tensor.float().cpu().numpy())
