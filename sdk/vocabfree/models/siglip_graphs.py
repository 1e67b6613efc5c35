"""SigLIP's two towers as int8 ONNX graphs, written straight from the checkpoint so that torch is never imported.

The image tower is built in 4 s and 0.9 GB, where exporting it from torch and quantising it takes 23 s and 2.7 GB.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from safetensors import safe_open

from vocabfree.arrays import Floats
from vocabfree.models.graph import Affine, Graph

_HEAD_WIDTH = 64


class Weights:
    def __init__(self, path: Path, prefix: str) -> None:
        self._file: Any = safe_open(path, "numpy")
        self._prefix = prefix

    def tensor(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self._prefix + name), dtype=np.float32)

    def layer(self, name: str) -> Affine:
        return Affine(self.tensor(f"{name}weight"), self.tensor(f"{name}bias"))

    def blocks(self, stem: str, *names: str) -> list["Block"]:
        first_layers = (key for key in self._file.keys() if key.endswith(f"{names[0]}bias"))  # noqa: SIM118
        depth = sum(key.startswith(self._prefix + stem) for key in first_layers)
        return [Block(*(self.layer(f"{stem}.{i}.{name}") for name in names)) for i in range(depth)]


class Block(NamedTuple):
    attention_norm: Affine
    qkv: Affine
    projection: Affine
    mlp_norm: Affine
    up: Affine
    down: Affine


def write_image_graph(weights_path: Path, mean: Floats, std: Floats, path: Path) -> None:
    """`pixels` (n, side, side, 3) uint8 to `pooled` (n, width), and `patches` for the first `patch_count` patches."""
    weights, graph = Weights(weights_path, "visual.trunk."), Graph()
    kernel, bias = weights.layer("patch_embed.proj.")
    positions = weights.tensor("pos_embed")
    _, length, width = positions.shape
    patch, grid = kernel.shape[-1], round(length**0.5)

    pixels = graph.input("pixels", np.uint8, ["n", grid * patch, grid * patch, 3])
    cells = graph.op("Transpose", graph.reshape(pixels, -1, patch, grid, patch * 3), perm=[0, 2, 1, 3])
    cells = graph.op("Cast", graph.reshape(cells, -1, patch * patch * 3), to=onnx.TensorProto.FLOAT)
    kernel = kernel.transpose(0, 2, 3, 1) / std  # the normalisation of pixels is folded into the first layer
    x = graph.linear(
        cells, Affine(kernel.reshape(width, -1) / np.float32(255), bias - (kernel * mean).sum(axis=(1, 2, 3)))
    )
    x = graph.reshape(graph.op("Add", graph.reshape(x, -1, length, width), positions), -1, width)
    for block in weights.blocks("blocks", "norm1.", "attn.qkv.", "attn.proj.", "norm2.", "mlp.fc1.", "mlp.fc2."):
        x = add_block(graph, x, block, length, tanh=False)
    tokens = graph.norm(x, weights.layer("norm."))

    def head(attended: str, *, int8: bool) -> str:
        h = graph.linear(graph.quantise(attended) if int8 else attended, weights.layer("attn_pool.proj."))
        layers = (weights.layer(f"attn_pool.{name}") for name in ("norm.", "mlp.fc1.", "mlp.fc2."))
        return _mlp(graph, h, *layers, tanh=False, int8=int8)

    # The pooling head has one constant query, so its keys reduce to one product with each token, and its values can
    # be projected after they are averaged.
    heads = width // _HEAD_WIDTH
    keys, values = weights.layer("attn_pool.kv.").split(2)
    to_query = weights.layer("attn_pool.q.")
    query = (to_query.weight @ weights.tensor("attn_pool.latent").ravel() + to_query.bias) * _HEAD_WIDTH**-0.5
    probes = (keys.weight * query[:, None]).reshape(heads, _HEAD_WIDTH, width).sum(axis=1)
    sequence = graph.reshape(tokens, -1, length, width)
    logits = graph.op("Transpose", graph.op("MatMul", sequence, probes.T), perm=[0, 2, 1])
    averages = graph.reshape(graph.op("MatMul", graph.op("Softmax", logits), sequence), -1, heads, 1, width)
    attended = graph.op("MatMul", averages, values.weight.reshape(heads, _HEAD_WIDTH, width).transpose(0, 2, 1))
    graph.output("pooled", head(graph.op("Add", graph.reshape(attended, -1, width), values.bias), int8=False))

    # A patch's vector is what the head would return if it attended to that patch alone.
    wanted = graph.op("Slice", tokens, np.zeros(1, np.int64), graph.input("patch_count", np.int64, [1]))
    graph.output("patches", head(graph.linear(wanted, values), int8=True))
    graph.save(path)


def write_text_graph(weights_path: Path, path: Path, table_path: Path) -> None:
    """`tokens` (n, length, width) to `pooled` (n, width). Tokens are rows of the table, which can stay on disk."""
    weights, graph = Weights(weights_path, "text."), Graph()
    np.save(table_path, weights.tensor("token_embedding.weight").astype(np.float16))
    positions = weights.tensor("positional_embedding")
    length, width = positions.shape
    x = graph.reshape(graph.op("Add", graph.input("tokens", np.float32, ["n", length, width]), positions), -1, width)
    blocks = weights.blocks(
        "transformer.resblocks", "ln_1.", "attn.in_proj_", "attn.out_proj.", "ln_2.", "mlp.c_fc.", "mlp.c_proj."
    )
    for block in blocks:
        x = add_block(graph, x, block, length, tanh=True, last_token_only=block is blocks[-1])
    graph.output("pooled", graph.linear(graph.norm(x, weights.layer("ln_final.")), weights.layer("text_projection.")))
    graph.save(path)


def write_overflow_probe(path: Path) -> None:
    """`ones` (1, 64) to `sum` (1, 1), which is 64 unless this CPU's fast int8 products overflow."""
    graph = Graph()
    largest = graph.quantise(graph.input("ones", np.float32, [1, 64]))
    graph.output("sum", graph.linear(largest, Affine(np.ones((1, 64), np.float32), np.zeros(1, np.float32))))
    graph.save(path)


def add_block(graph: Graph, x: str, block: Block, length: int, *, tanh: bool, last_token_only: bool = False) -> str:
    width = len(block.projection.bias)
    to_query, to_key, to_value = block.qkv.split(3)
    normed = graph.quantised_norm(x, block.attention_norm)
    key, value = (graph.reshape(graph.linear(normed, layer), -1, length, width) for layer in (to_key, to_value))
    if last_token_only:
        x, length = graph.op("Gather", graph.reshape(x, -1, length, width), np.int64(-1), axis=1), 1
        normed = graph.quantised_norm(x, block.attention_norm)
    query = graph.reshape(graph.linear(normed, to_query), -1, length, width)
    attended = graph.reshape(graph.attention(query, key, value, width // _HEAD_WIDTH), -1, width)
    x = graph.op("Add", x, graph.linear(graph.quantise(attended), block.projection))
    return _mlp(graph, x, block.mlp_norm, block.up, block.down, tanh=tanh, int8=True)


def _mlp(graph: Graph, x: str, norm: Affine, up: Affine, down: Affine, *, tanh: bool, int8: bool) -> str:
    normed = graph.quantised_norm(x, norm) if int8 else graph.norm(x, norm)
    hidden = graph.gelu(graph.linear(normed, up), tanh=tanh)
    return graph.op("Add", x, graph.linear(graph.quantise(hidden, after_gelu=True) if int8 else hidden, down))
