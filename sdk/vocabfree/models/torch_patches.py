"""An open_clip image tower's pooled and patch vectors, from one pass."""

from typing import Any

from open_clip.transformer import ResidualAttentionBlock, VisionTransformer
from torch import Tensor
from torch.nn import functional


def with_patches(tower: Any, images: Tensor) -> tuple[Tensor, Tensor] | None:
    """(n, dimensions) and (n, rows, columns, dimensions), or None for a tower of any other family than these."""
    trunk = getattr(tower, "trunk", None)
    if hasattr(getattr(trunk, "attn_pool", None), "latent") and hasattr(trunk, "patch_embed"):  # NaFlex has no grid
        return _attention_pooled(tower, images)
    if isinstance(tower, VisionTransformer) and _is_plain_clip(tower):
        return _clip(tower, images)
    return None


def _attention_pooled(tower: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """SigLIP and PE-Core. A patch's vector is what the tower would return if its pooling saw that patch alone."""
    trunk, pool = tower.trunk, tower.trunk.attn_pool
    tokens = trunk.forward_features(images)
    attended = pool.proj(pool.kv(tokens[:, trunk.num_prefix_tokens :]).chunk(2, dim=-1)[1])
    patches = tower.head(trunk.head(trunk.fc_norm(attended + pool.mlp(pool.norm(attended)))))
    return tower.head(trunk.forward_head(tokens)), patches.unflatten(1, trunk.patch_embed.grid_size)


def _is_plain_clip(tower: Any) -> bool:
    """Captioning towers pool in other ways, and custom blocks have layers that `_clip` would skip."""
    is_captioner = tower.attn_pool is not None or tower.output_tokens
    return not is_captioner and type(tower.transformer.resblocks[-1]) is ResidualAttentionBlock


def _clip(tower: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """ClearCLIP's rule: in the last block queries attend to queries, and the residual and the MLP are left out."""
    block, normed = tower.transformer.resblocks[-1], list[Tensor]()
    with block.ln_1.register_forward_hook(lambda _module, _inputs, output: normed.append(output)):
        pooled = tower(images)
    attention = block.attn
    projected = functional.linear(normed[0], attention.in_proj_weight, attention.in_proj_bias)
    query, _, value = projected.unflatten(-1, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)  # type: ignore[no-untyped-call]
    attended = functional.scaled_dot_product_attention(query, query, value).transpose(1, 2).flatten(2)
    patches = tower.ln_post(block.ls_1(attention.out_proj(attended[:, 1:]))) @ tower.proj
    return pooled, patches.unflatten(1, tower.grid_size)
