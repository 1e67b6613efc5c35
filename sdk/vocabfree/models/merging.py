"""Merging an image's redundant tokens, so that the later blocks have fewer rows to multiply.

A merged token is the mean of its patches, and counts for as many in attention.
"""

from typing import NamedTuple

import numpy as np
import onnx

from vocabfree.models.graph import Graph

_IMPORTANCE_POWER = 0.25  # beside 1 for novelty


class Tokens(NamedTuple):
    """The names of tensors."""

    rows: str  # (length, width)
    sizes: str  # (length, 1): the patches in each
    owners: str  # (patches,): the token that has each
    length: int


def unmerged(graph: Graph, rows: str, count: int) -> Tokens:
    return Tokens(
        rows, graph.op("Identity", np.ones((count, 1), np.float32)), graph.op("Identity", np.arange(count)), count
    )


def merged(graph: Graph, tokens: Tokens, features: str, importance: str, count: int) -> Tokens:
    """The `count` tokens of highest novelty * importance ** 0.25 stay, and each other joins the one most like it.

    A token's novelty is 1 less its highest cosine to a more important one. So a patch of sky goes before a small
    object does. `features` is (tokens, width), and `importance` (tokens, 1).
    """
    op, directions = graph.op, graph.op("LpNormalization", features)
    cosines = op("Gemm", directions, directions, transB=1)
    to_betters = op("Where", op("Greater", op("Transpose", importance), importance), cosines, np.float32(-1))
    novelty = op("Sub", np.float32(1), op("ReduceMax", to_betters, axes=[1]))
    worth = op("Mul", novelty, op("Pow", importance, np.float32(_IMPORTANCE_POWER)))
    _, kept = graph.ops("TopK", 2, graph.reshape(worth, -1), np.array([count]))
    joins = op("ArgMax", op("Gather", cosines, kept), axis=0, keepdims=0)
    members = op("Cast", op("Equal", np.arange(count)[:, None], joins), to=onnx.TensorProto.FLOAT)
    weights = op("Mul", members, op("Transpose", tokens.sizes))
    sizes = op("Max", op("ReduceSum", weights, np.array([1])), np.float32(1e-6))  # of two equal tokens, one gets none
    return Tokens(
        op("MatMul", op("Div", weights, sizes), tokens.rows), sizes, op("Gather", joins, tokens.owners), count
    )
