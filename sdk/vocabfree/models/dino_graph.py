"""DINOv2 as an int8 ONNX graph, written straight from its checkpoint."""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.models.graph import Affine, Graph
from vocabfree.models.siglip_graphs import Block, Weights, add_block

_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_DEPTH = 12


def write_dino_graph(weights_path: Path, grid: int, path: Path) -> None:
    """`pixels` (side, side, 3) uint8 to `tokens` (1 + grid * grid, width), of which the first is the class token."""
    weights, graph = Weights(weights_path, ""), Graph()
    kernel, bias = weights.layer("embeddings.patch_embeddings.projection.")
    width, patch = len(bias), kernel.shape[-1]
    positions = weights.tensor("embeddings.position_embeddings")[0]

    pixels = graph.input("pixels", np.uint8, [grid * patch, grid * patch, 3])
    scaled = graph.op(
        "Div", graph.op("Sub", graph.op("Cast", pixels, to=onnx.TensorProto.FLOAT), 255 * _MEAN), 255 * _STD
    )
    cells = graph.op("Transpose", graph.reshape(scaled, grid, patch, grid, patch, 3), perm=[0, 2, 4, 1, 3])
    x = graph.linear(graph.reshape(cells, grid * grid, -1), Affine(kernel.reshape(width, -1), bias))
    x = graph.op("Add", x, _resampled(positions[1:], grid))
    x = graph.op("Concat", weights.tensor("embeddings.cls_token")[0] + positions[0], x, axis=0)
    for index in range(_DEPTH):
        x = add_block(graph, x, _read_block(weights, f"encoder.layer.{index}."), 1 + grid * grid, tanh=False)
    graph.output("tokens", graph.norm(x, weights.layer("layernorm.")))
    graph.save(path)


def _read_block(weights: Weights, stem: str) -> Block:
    def scaled(name: str, by: str) -> Affine:
        (weight, bias), scale = weights.layer(stem + name), weights.tensor(f"{stem}{by}.lambda1")
        return Affine(weight * scale[:, None], bias * scale)

    qkv = (weights.layer(f"{stem}attention.attention.{name}.") for name in ("query", "key", "value"))
    return Block(
        weights.layer(f"{stem}norm1."),
        Affine(*map(np.concatenate, zip(*qkv, strict=True))),
        scaled("attention.output.dense.", "layer_scale1"),
        weights.layer(f"{stem}norm2."),
        weights.layer(f"{stem}mlp.fc1."),
        scaled("mlp.fc2.", "layer_scale2"),
    )


def _resampled(positions: Floats, grid: int) -> Floats:
    side = round(len(positions) ** 0.5)
    planes = positions.T.reshape(-1, side, side)
    resized = [Image.fromarray(plane).resize((grid, grid), Image.Resampling.BICUBIC) for plane in planes]
    return np.ascontiguousarray(np.array(resized, np.float32).reshape(len(planes), -1).T)
