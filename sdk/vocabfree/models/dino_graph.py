"""DINOv2 as an int8 ONNX graph, written straight from its checkpoint."""

from math import isqrt
from pathlib import Path

import numpy as np

from vocabfree.models.graph import Affine, Graph
from vocabfree.models.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from vocabfree.models.transformer import Block, Weights, add_block, resampled

_DEPTH = 12


def write_dino_graph(weights_path: Path, grid: int, path: Path) -> None:
    """`pixels` (side, side, 3) uint8 to `tokens` (1 + grid * grid, width), of which the first is the class token."""
    weights, graph = Weights(weights_path, ""), Graph(lone_input=True)
    kernel, bias = weights.layer("embeddings.patch_embeddings.projection.")
    width, patch = len(bias), kernel.shape[-1]
    positions = weights.tensor("embeddings.position_embeddings")[0]

    pixels = graph.input("pixels", np.uint8, [grid * patch, grid * patch, 3])
    scaled = graph.standardise(pixels, grid * patch, IMAGENET_MEAN, IMAGENET_STD)
    cells = graph.rearrange(scaled, [grid, patch, grid, patch, 3], [0, 2, 4, 1, 3], [grid * grid, -1])
    x = graph.linear(cells, Affine(kernel.reshape(width, -1), bias))
    x = graph.op("Add", x, resampled(positions[1:].T.reshape(width, isqrt(len(positions)), -1), grid))
    x = graph.op("Concat", weights.tensor("embeddings.cls_token")[0] + positions[0], x, axis=0)
    for index in range(_DEPTH):
        x = add_block(graph, x, _read_block(weights, f"encoder.layer.{index}."), 1 + grid * grid)
    graph.output("tokens", graph.norm(x, weights.layer("layernorm.")))
    graph.save(path)


def _read_block(weights: Weights, stem: str) -> Block:
    def scaled(name: str, by: str) -> Affine:
        (weight, bias), scale = weights.layer(stem + name), weights.tensor(f"{stem}{by}.lambda1")
        return Affine(weight * scale[:, None], bias * scale)

    return Block(
        weights.layer(f"{stem}norm1."),
        weights.joined(*(f"{stem}attention.attention.{name}." for name in ("query", "key", "value"))),
        scaled("attention.output.dense.", "layer_scale1"),
        weights.layer(f"{stem}norm2."),
        weights.layer(f"{stem}mlp.fc1."),
        scaled("mlp.fc2.", "layer_scale2"),
    )
