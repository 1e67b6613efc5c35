"""An open_clip image tower's pooled and patch vectors, from one pass."""

from typing import Any

from torch import Tensor
from torch.nn import functional


def with_patches(tower: Any, images: Tensor) -> tuple[Tensor, Tensor] | None:
    """(n, dimensions) and (n, rows, columns, dimensions), or None for a tower that is neither SigLIP's nor CLIP's."""
    if hasattr(getattr(getattr(tower, "trunk", None), "attn_pool", None), "latent"):
        return _siglip(tower, images)
    if hasattr(tower, "transformer") and getattr(tower, "attn_pool", None) is None:
        return _clip(tower, images)
    return None


def _siglip(tower: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """A patch's vector is what the pooling head would return if it attended to that patch alone."""
    trunk, pool = tower.trunk, tower.trunk.attn_pool
    tokens = trunk.forward_features(images)
    attended = pool.proj(pool.kv(tokens[:, trunk.num_prefix_tokens :]).chunk(2, dim=-1)[1])
    patches = tower.head(attended + pool.mlp(pool.norm(attended)))
    return tower.head(trunk.forward_head(tokens)), patches.unflatten(1, trunk.patch_embed.grid_size)


def _clip(tower: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """ClearCLIP's rule: in the last block queries attend to queries, and the residual and the MLP are left out."""
    block, normed = tower.transformer.resblocks[-1], list[Tensor]()
    with block.ln_1.register_forward_hook(lambda _module, _inputs, output: normed.append(output)):
        pooled = tower(images)
    attention = block.attn
    projected = functional.linear(normed[0], attention.in_proj_weight, attention.in_proj_bias)
    query, _, value = projected.unflatten(-1, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)  # type: ignore[no-untyped-call]
    attended = functional.scaled_dot_product_attention(query, query, value).transpose(1, 2).flatten(2)
    patches = tower.ln_post(attention.out_proj(attended[:, 1:])) @ tower.proj
    return pooled, patches.unflatten(1, tower.grid_size)
