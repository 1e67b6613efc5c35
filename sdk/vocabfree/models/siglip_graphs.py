"""SigLIP's two towers as int8 ONNX graphs, written straight from the checkpoint so that torch is never imported.

The image tower is built in 4 s and 0.9 GB, where exporting it from torch and quantising it takes 23 s and 2.7 GB.
"""

from pathlib import Path

import numpy as np
import onnx

from vocabfree.arrays import Floats
from vocabfree.models.graph import Affine, Graph
from vocabfree.models.transformer import HEAD_WIDTH, Weights, add_block, add_mlp


def write_image_graph(weights_path: Path, mean: Floats, std: Floats, path: Path) -> None:
    """`pixels` (1, side, side, 3) uint8 to `pooled` (1, width), and `patches` for the first `patch_count` patches."""
    weights, graph = Weights(weights_path, "visual.trunk."), Graph(lone_input=True)
    kernel, bias = weights.layer("patch_embed.proj.")
    positions = weights.tensor("pos_embed")
    _, length, width = positions.shape
    patch, grid = kernel.shape[-1], round(length**0.5)

    pixels = graph.input("pixels", np.uint8, [1, grid * patch, grid * patch, 3])
    cells = graph.op("Transpose", graph.reshape(pixels, -1, patch, grid, patch * 3), perm=[0, 2, 1, 3])
    cells = graph.op("Cast", graph.reshape(cells, -1, patch * patch * 3), to=onnx.TensorProto.FLOAT)
    kernel = kernel.transpose(0, 2, 3, 1) / std  # the normalisation of pixels is folded into the first layer
    x = graph.linear(
        cells, Affine(kernel.reshape(width, -1) / np.float32(255), bias - (kernel * mean).sum(axis=(1, 2, 3)))
    )
    x = graph.reshape(graph.op("Add", graph.reshape(x, -1, length, width), positions), -1, width)
    for block in weights.blocks("blocks", "norm1.", "attn.qkv.", "attn.proj.", "norm2.", "mlp.fc1.", "mlp.fc2."):
        x = add_block(graph, x, block, length)
    tokens = graph.norm(x, weights.layer("norm."))

    def head(attended: str, *, int8: bool) -> str:
        h = graph.linear(graph.quantise(attended) if int8 else attended, weights.layer("attn_pool.proj."))
        layers = (weights.layer(f"attn_pool.{name}") for name in ("norm.", "mlp.fc1.", "mlp.fc2."))
        return add_mlp(graph, h, *layers, int8=int8)

    # The pooling head has one constant query, so its keys reduce to one product with each token, and its values can
    # be projected after they are averaged.
    heads = width // HEAD_WIDTH
    keys, values = weights.layer("attn_pool.kv.").split(2)
    to_query = weights.layer("attn_pool.q.")
    query = (to_query.weight @ weights.tensor("attn_pool.latent").ravel() + to_query.bias) * HEAD_WIDTH**-0.5
    probes = (keys.weight * query[:, None]).reshape(heads, HEAD_WIDTH, width).sum(axis=1)
    sequence = graph.reshape(tokens, -1, length, width)
    logits = graph.op("Transpose", graph.op("MatMul", sequence, probes.T), perm=[0, 2, 1])
    averages = graph.reshape(graph.op("MatMul", graph.op("Softmax", logits), sequence), -1, heads, 1, width)
    attended = graph.op("MatMul", averages, values.weight.reshape(heads, HEAD_WIDTH, width).transpose(0, 2, 1))
    graph.output("pooled", head(graph.op("Add", graph.reshape(attended, -1, width), values.bias), int8=False))

    # A patch's vector is what the head would return if it attended to that patch alone.
    wanted = graph.op("Slice", tokens, np.zeros(1, np.int64), graph.input("patch_count", np.int64, [1]))
    graph.output("patches", head(graph.linear(wanted, values), int8=True))
    graph.save(path)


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


def write_overflow_probe(path: Path) -> None:
    """`ones` (1, 64) to `sum` (1, 1), which is 64 unless this CPU's fast int8 products overflow."""
    graph = Graph()
    largest = graph.quantise(graph.input("ones", np.float32, [1, 64]))
    graph.output("sum", graph.linear(largest, Affine(np.ones((1, 64), np.float32), np.zeros(1, np.float32))))
    graph.save(path)
