"""Patch vectors against each family's own pooling, in small towers with random weights."""

import pytest
import torch
from open_clip.model import _build_vision_tower

from models.tiny_models import CONFIGS
from vocabfree.models.torch_patches import with_patches

CLIP, SIGLIP, RESNET = (CONFIGS[kind]["model_cfg"]["vision_cfg"] for kind in ("clip", "siglip", "resnet"))


def timm(name, pool, **options):
    small = {"img_size": 32, "depth": 1, "embed_dim": 64, "num_heads": 2}
    return {"image_size": 32, "timm_model_name": name, "timm_pool": pool, "timm_model_kwargs": small} | options


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def tower_and_image(config):
    tower = _build_vision_tower(64, config).eval()
    for parameter in tower.parameters():  # a new norm or scale changes nothing, so skipping it would not show
        parameter += 0.1 * torch.randn_like(parameter)
    return tower, torch.randn(1, 3, config["image_size"], config["image_size"])


def assert_patches_are_pooled_tokens(tower, image, source, last):
    """With all that `last` gives replaced by one of `source`'s tokens, the tower must return that patch's vector."""
    seen = []
    with source.register_forward_hook(lambda _module, _inputs, output: seen.append(output)):
        own = tower(image)
    pooled, patches = with_patches(tower, image)
    torch.testing.assert_close(pooled, own)
    patches = patches.flatten(0, 2)
    for place in (-len(patches), -2, -1):  # counted from the end, since any class token comes first
        with last.register_forward_hook(lambda _module, _inputs, output, at=place: seen[0][:, at].expand_as(output)):
            torch.testing.assert_close(patches[place], tower(image)[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "config", [SIGLIP, timm("vit_pe_core_tiny_patch16_384", "map", timm_proj=None)], ids=["SigLIP", "PE-Core"]
)
def test_a_patch_is_what_attention_pooling_makes_of_it_alone(config):
    tower, image = tower_and_image(config)
    assert_patches_are_pooled_tokens(tower, image, tower.trunk.norm, tower.trunk.norm)


@pytest.mark.parametrize(
    "options",
    [{}, {"ls_init_value": 0.1}, {"pool_type": "avg", "final_ln_after_pool": True, "no_ln_pre": True}],
    ids=["CLIP", "layer scale", "CLIPA"],
)
def test_a_clip_patch_is_what_pooling_makes_of_the_last_attention(options):
    tower, image = tower_and_image(CLIP | options)
    block = tower.transformer.resblocks[-1]
    for parameter in (block.attn.in_proj_weight, block.attn.in_proj_bias):
        query, key, _ = parameter.chunk(3)
        key.copy_(query)  # so that the tower's own attention is ClearCLIP's
    assert_patches_are_pooled_tokens(tower, image, block.ls_1, block)


REFUSED = {
    "ResNet": RESNET,
    "NaFlex": timm("naflexvit_base_patch16_siglip", "map", timm_proj="none"),
    "EVA": timm("eva02_base_patch16_clip_224", "token", timm_proj=None),
    "CoCa": CLIP | {"attentional_pool": True, "output_tokens": True},
    "MaMMUT": CLIP | {"pool_type": "avg", "output_tokens": True},
    "custom blocks": CLIP | {"scale_attn": True},
}


@pytest.mark.parametrize("family", REFUSED)
def test_other_families_are_refused(family):
    assert with_patches(*tower_and_image(REFUSED[family])) is None
