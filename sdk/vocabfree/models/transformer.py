"""What the models' graphs share: reading a checkpoint's layers, and a transformer's block."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from safetensors import safe_open

from vocabfree.arrays import Floats
from vocabfree.models.graph import HEAD_WIDTH, Affine, Graph


class Weights:
    def __init__(self, path: Path, prefix: str) -> None:
        self._file: Any = safe_open(path, "numpy")
        self._prefix = prefix

    def tensor(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self._prefix + name), dtype=np.float32)

    def layer(self, name: str) -> Affine:
        return Affine(self.tensor(f"{name}weight"), self.tensor(f"{name}bias"))

    def joined(self, *names: str) -> Affine:
        """One layer with the outputs of several."""
        return Affine(*map(np.concatenate, zip(*map(self.layer, names), strict=True)))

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


def add_block(
    graph: Graph, x: str, block: Block, length: int, *, causal: bool = False, last_token_only: bool = False
) -> str:
    x = add_attention(graph, x, block, length, causal=causal, last_token_only=last_token_only)
    return add_mlp(graph, x, block.mlp_norm, block.up, block.down, int8=True)


def add_attention(
    graph: Graph,
    x: str,
    block: Block,
    length: int,
    sizes: str | None = None,
    *,
    causal: bool = False,
    last_token_only: bool = False,
) -> str:
    """`sizes` is for merged tokens."""
    width = len(block.projection.bias)
    to_query, to_key, to_value = block.qkv.split(3)
    normed = graph.quantised_norm(x, block.attention_norm)
    key, value = (graph.reshape(graph.linear(normed, layer), -1, length, width) for layer in (to_key, to_value))
    if last_token_only:
        x, length = graph.op("Gather", graph.reshape(x, -1, length, width), np.int64(-1), axis=1), 1
        normed = graph.quantised_norm(x, block.attention_norm)
    query = graph.reshape(graph.linear(normed, to_query), -1, length, width)
    inputs = query, key, value, width // HEAD_WIDTH
    attended = graph.weighted_attention(*inputs, sizes) if sizes else graph.attention(*inputs, causal=causal)
    return graph.op("Add", x, graph.linear(graph.quantise(graph.reshape(attended, -1, width)), block.projection))


def add_mlp(graph: Graph, x: str, norm: Affine, up: Affine, down: Affine, *, int8: bool) -> str:
    normed = graph.quantised_norm(x, norm) if int8 else graph.norm(x, norm)
    hidden = graph.gelu(graph.linear(normed, up))
    return graph.op("Add", x, graph.linear(graph.quantise(hidden, after_gelu=True) if int8 else hidden, down))


def resampled(planes: Floats, side: int) -> Floats:
    """Position embeddings, from (width, rows, columns) to (side * side, width)."""
    resized = [Image.fromarray(plane).resize((side, side), Image.Resampling.BICUBIC) for plane in planes]
    return np.ascontiguousarray(np.array(resized, np.float32).reshape(len(planes), -1).T)
