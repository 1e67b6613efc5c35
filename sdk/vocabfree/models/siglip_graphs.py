"""SigLIP's two towers as int8 ONNX graphs, written straight from the checkpoint so that torch is never imported.

The image tower is built in 4 s and 0.9 GB, where exporting it from torch and quantising it takes 23 s and 2.7 GB.
"""

from math import isqrt
from pathlib import Path

import numpy as np
import onnx

from vocabfree.arrays import Floats
from vocabfree.models.graph import HEAD_WIDTH, Affine, Graph
from vocabfree.models.merging import Tokens, merged, unmerged
from vocabfree.models.transformer import Weights, add_attention, add_block, add_mlp

_IMAGE_TOWER = "visual.trunk."
# Of 196, after these blocks' attention. Earlier tokens are too raw to merge, and 96 would cost searches two points.
_TOKENS_LEFT = {5: 180, 7: 156, 9: 120}


def write_image_graph(weights_path: Path, mean: Floats, std: Floats, path: Path) -> None:
    """`pixels` (side, side, 3) uint8 to `pooled` (1, width), `tokens` (count, width), and the patches' `owners`."""
    weights, graph = Weights(weights_path, _IMAGE_TOWER), Graph(lone_input=True)
    tokens, last_norm = _embedded(graph, weights, mean, std), weights.layer("norm.")
    width = len(last_norm.bias)

    # The pooling head has one constant query, so its keys reduce to one product with each token, and its values can
    # be projected after they are averaged.
    keys, values = weights.layer("attn_pool.kv.").split(2)
    to_query = weights.layer("attn_pool.q.")
    query = (to_query.weight @ weights.tensor("attn_pool.latent").ravel() + to_query.bias) * HEAD_WIDTH**-0.5
    probes = (keys.weight * query[:, None]).reshape(-1, HEAD_WIDTH, width).sum(axis=1)

    def pooling(normed: str, sizes: str) -> str:
        """(tokens, heads): each token's share. The head's favourites are plain from the middle blocks on."""
        return graph.op("Softmax", graph.op("Gemm", normed, probes, graph.op("Log", sizes), transB=1), axis=0)

    blocks = weights.blocks("blocks", "norm1.", "attn.qkv.", "attn.proj.", "norm2.", "mlp.fc1.", "mlp.fc2.")
    for depth, block in enumerate(blocks):
        sizes = tokens.sizes if depth > min(_TOKENS_LEFT) else None
        tokens = tokens._replace(rows=add_attention(graph, tokens.rows, block, tokens.length, sizes))
        if depth in _TOKENS_LEFT:
            importance = graph.op("ReduceMean", pooling(graph.norm(tokens.rows, last_norm), tokens.sizes), axes=[1])
            tokens = merged(graph, tokens, graph.norm(tokens.rows, block.mlp_norm), importance, _TOKENS_LEFT[depth])
        tokens = tokens._replace(rows=add_mlp(graph, tokens.rows, block.mlp_norm, block.up, block.down, int8=True))
    normed = graph.norm(tokens.rows, last_norm)
    averages = graph.reshape(graph.op("Gemm", pooling(normed, tokens.sizes), normed, transA=1), -1, 1, width)
    attended = graph.op("MatMul", averages, values.weight.reshape(-1, HEAD_WIDTH, width).transpose(0, 2, 1))
    attended = graph.op("Add", graph.reshape(attended, 1, width), values.bias)
    graph.output("pooled", _head_mlp(graph, weights, graph.linear(attended, weights.layer("attn_pool.proj."))))
    graph.output("tokens", normed)
    graph.output("owners", tokens.owners, np.int64)
    graph.save(path)


def write_patch_graph(weights_path: Path, path: Path) -> None:
    """`tokens` (count, width) to `patches`: what the pooling head would return if it attended to each alone."""
    weights, graph = Weights(weights_path, _IMAGE_TOWER), Graph(lone_input=True)
    (_, values), (weight, bias) = weights.layer("attn_pool.kv.").split(2), weights.layer("attn_pool.proj.")
    tokens = graph.input("tokens", np.float32, ["count", len(bias)])
    projected = graph.linear(tokens, Affine(weight @ values.weight, weight @ values.bias + bias))
    graph.output("patches", _head_mlp(graph, weights, projected))
    graph.save(path)


def _embedded(graph: Graph, weights: Weights, mean: Floats, std: Floats) -> Tokens:
    (kernel, bias), [positions] = weights.layer("patch_embed.proj."), weights.tensor("pos_embed")
    patch, grid = kernel.shape[-1], isqrt(len(positions))
    pixels = graph.input("pixels", np.uint8, [grid * patch, grid * patch, 3])
    cells = graph.rearrange(pixels, [grid, patch, grid, patch * 3], [0, 2, 1, 3], [len(positions), -1])
    kernel = kernel.transpose(0, 2, 3, 1) / std  # the normalisation of pixels is folded into the first layer
    layer = Affine(
        kernel.reshape(len(bias), -1) / np.float32(255), positions + bias - (kernel * mean).sum(axis=(1, 2, 3))
    )
    return unmerged(graph, graph.linear(graph.op("Cast", cells, to=onnx.TensorProto.FLOAT), layer), len(positions))


def _head_mlp(graph: Graph, weights: Weights, x: str) -> str:
    layers = (weights.layer(f"attn_pool.{name}") for name in ("norm.", "mlp.fc1.", "mlp.fc2."))
    return add_mlp(graph, x, *layers, int8=True)


def write_text_graph(weights_path: Path, path: Path, table_path: Path) -> None:
    """`tokens` (n, length, width) to `pooled` (n, width). Tokens are rows of the table, which can stay on disk."""
    weights, graph = Weights(weights_path, "text."), Graph("FastGelu")
    np.save(table_path, weights.tensor("token_embedding.weight").astype(np.float16))
    positions = weights.tensor("positional_embedding")
    length, width = positions.shape
    x = graph.reshape(graph.op("Add", graph.input("tokens", np.float32, ["n", length, width]), positions), -1, width)
    blocks = weights.blocks(
        "transformer.resblocks", "ln_1.", "attn.in_proj_", "attn.out_proj.", "ln_2.", "mlp.c_fc.", "mlp.c_proj."
    )
    for block in blocks:
        x = add_block(graph, x, block, length, last_token_only=block is blocks[-1])
    graph.output("pooled", graph.linear(graph.norm(x, weights.layer("ln_final.")), weights.layer("text_projection.")))
    graph.save(path)
