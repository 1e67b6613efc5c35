"""DINOv2 in torch, for a GPU."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from timm.layers.pos_embed import resample_abs_pos_embed

from vocabfree.arrays import Dense, Pixels
from vocabfree.models.devices import checked_unit, keeps_patches
from vocabfree.models.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from vocabfree.models.torch_model import TorchModel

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


def torch_dino(weights: Path, grid: int, patch: int, device: str) -> Callable[[Pixels], Dense]:
    """From (side, side, 3) pixels to (patches, dimensions), unit length."""
    build = partial(timm.create_model, "vit_small_patch14_dinov2", img_size=grid * patch)
    dino = TorchModel("DINOv2", build, _read(weights, grid), device)

    def encode(images: torch.Tensor) -> list[Dense]:
        tokens = dino.module.forward_features(images)[:, 1:]
        return list(checked_unit(tokens, dino.name, stays=keeps_patches(dino.device)))

    return dino.for_pictures(encode, IMAGENET_MEAN, IMAGENET_STD)


def _read(path: Path, grid: int) -> dict[str, torch.Tensor]:
    weights = {}
    for name, tensor in load_file(path).items():
        for old, new in _NAMES.items():
            name = name.replace(old, new)
        weights[name] = tensor
    for name in [name for name in weights if ".query." in name]:
        parts = [weights[name.replace("query", part)] for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    return weights | {"pos_embed": resample_abs_pos_embed(weights["pos_embed"], [grid, grid])}
