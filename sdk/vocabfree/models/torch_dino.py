"""DINOv2 in torch, for a GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.layers.pos_embed import resample_abs_pos_embed

from vocabfree.arrays import Dense, Pixels
from vocabfree.errors import ModelError
from vocabfree.models.batches import Batches
from vocabfree.models.devices import checked_unit, keeps_patches, precision_of, to_device

# From the checkpoint's names, which are those of transformers, to timm's.
_NAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


class TorchDino:
    """Thread-safe. From (side, side, 3) pixels to (patches, dimensions), unit length."""

    def __init__(self, weights: Path, side: int, device: str) -> None:
        self._device, self._batches = torch.device(device), Batches(1, device)
        self._thread = ThreadPoolExecutor(1, "vocabfree-torch")  # lasting, as the encoder's is
        try:
            self._model = _load(weights, side).eval().to(self._device, precision_of(self._device))
            config = self._model.pretrained_cfg
            self._mean, self._std = (255 * torch.tensor(config[name]).to(self._device) for name in ("mean", "std"))
        except RuntimeError as error:
            raise ModelError(f"Cannot load DINOv2 on {device}: {error}") from error

    def __call__(self, pixels: Pixels) -> Dense:
        return self._thread.submit(self._batches.map, torch.inference_mode()(self._encode), pixels[None]).result()[0]

    def _encode(self, pixels: Pixels) -> Dense:
        images = ((to_device(pixels, self._device) - self._mean) / self._std).permute(0, 3, 1, 2)
        tokens = self._model.forward_features(images.to(precision_of(self._device)))[0, 1:]
        return checked_unit(tokens, "DINOv2", stays=keeps_patches(self._device))


def _load(path: Path, side: int) -> Any:
    with torch.device("meta"):  # nothing is drawn from the host application's generator
        model: Any = timm.create_model("vit_small_patch14_dinov2", img_size=side)
    weights = {}
    for name, tensor in load_file(path).items():
        for old, new in _NAMES.items():
            name = name.replace(old, new)
        weights[name] = tensor
    for name in model.state_dict():
        if ".qkv." in name:
            weights[name] = torch.cat([weights[name.replace("qkv", part)] for part in ("query", "key", "value")])
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], list(model.patch_embed.grid_size))
    model.load_state_dict({name: weights[name] for name in model.state_dict()}, assign=True)
    return model
