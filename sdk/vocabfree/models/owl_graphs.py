"""OWL-ViT's two towers as int8 ONNX graphs, written straight from its checkpoint."""

from math import isqrt
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.models.graph import Affine, Graph
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.models.transformer import Block, Weights, add_block

_DEPTH = 12


def write_box_graph(weights_path: Path, preprocessing: Preprocessing, path: Path) -> None:
    """`pixels` (side, side, 3) uint8 to a row for each patch: `boxes`, `vectors`, `shifts` and `scales`.

    A box is its centre's x and y, its width and its height, as fractions. `scales` are less 1.
    """
    heads, weights = Weights(weights_path, ""), Weights(weights_path, "owlvit.vision_model.")
    graph = Graph("QuickGelu", 1e-5)
    kernel = weights.tensor("embeddings.patch_embedding.weight")
    positions = weights.tensor("embeddings.position_embedding.weight")
    (length, width), patch = positions.shape, kernel.shape[-1]
    grid = isqrt(length)

    pixels = graph.input("pixels", np.uint8, [grid * patch, grid * patch, 3])
    scaled = graph.standardise(pixels, grid * patch, preprocessing.mean, preprocessing.std)
    cells = graph.rearrange(scaled, [grid, patch, grid, patch * 3], [0, 2, 1, 3], [grid * grid, -1])
    x = graph.linear(cells, Affine(kernel.transpose(0, 2, 3, 1).reshape(width, -1), np.zeros(width, np.float32)))
    x = graph.op("Concat", weights.tensor("embeddings.class_embedding")[None], x, axis=0)
    x = graph.norm(graph.op("Add", x, positions), weights.layer("pre_layernorm."))
    for block in _blocks(weights):
        x = add_block(graph, x, block, length)
    x = graph.norm(x, weights.layer("post_layernorm."))
    merged = graph.op("Mul", graph.op("Gather", x, np.arange(1, length)), graph.op("Gather", x, np.int64(0)))
    x = graph.norm(merged, heads.layer("layer_norm."))

    graph.output("vectors", graph.linear(x, heads.layer("class_head.dense0.")))
    graph.output("shifts", graph.linear(x, heads.layer("class_head.logit_shift.")))
    graph.output("scales", graph.op("Elu", graph.linear(x, heads.layer("class_head.logit_scale."))))
    for name in ("dense0", "dense1"):
        x = graph.gelu(graph.linear(x, heads.layer(f"box_head.{name}.")), "Gelu")
    offsets = graph.linear(x, heads.layer("box_head.dense2."))
    graph.output("boxes", graph.op("Sigmoid", graph.op("Add", offsets, _patch_boxes(grid))))
    graph.save(path)


def write_query_graph(weights_path: Path, path: Path) -> None:
    """`tokens` (n, length) to `vectors` (n * length, width). A text's vector is that of its end token."""
    weights, graph = Weights(weights_path, "owlvit.text_model."), Graph("QuickGelu", 1e-5)
    positions = weights.tensor("embeddings.position_embedding.weight")
    length, width = positions.shape
    table = weights.tensor("embeddings.token_embedding.weight")
    x = graph.op("Gather", table, graph.input("tokens", np.int64, ["n", length]))
    x = graph.reshape(graph.op("Add", x, positions), -1, width)
    for block in _blocks(weights):
        x = add_block(graph, x, block, length, causal=True)
    projection = Weights(weights_path, "owlvit.").tensor("text_projection.weight")
    graph.output("vectors", graph.op("MatMul", graph.norm(x, weights.layer("final_layer_norm.")), projection.T))
    graph.save(path)


def _blocks(weights: Weights) -> list[Block]:
    return [
        Block(
            weights.layer(f"{stem}layer_norm1."),
            weights.joined(*(f"{stem}self_attn.{name}_proj." for name in "qkv")),
            *(weights.layer(stem + name) for name in ("self_attn.out_proj.", "layer_norm2.", "mlp.fc1.", "mlp.fc2.")),
        )
        for stem in (f"encoder.layers.{index}." for index in range(_DEPTH))
    ]


def _patch_boxes(grid: int) -> Floats:
    """(patches, 4): the logits of the box that each patch starts from."""
    rows, columns = np.divmod(np.arange(grid * grid), grid)
    boxes = np.column_stack([columns + 1, rows + 1, np.ones((grid * grid, 2))]) / grid
    return np.asarray(np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes), np.float32)
