"""Graphs of a few nodes that belong to no model. Only a child process imports this, and with it onnx."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from vocabfree.models.graph import Affine, Graph


def write_small_graphs(folder: Path) -> None:
    write_overflow_probe(folder / "probe.onnx")
    write_int8_product(folder / "product.onnx")
    for name, transposed in (("matmul", 0), ("matmul_transposed", 1)):
        graph = Graph()
        left, right = (graph.input(side, np.float32, [f"{side}_rows", f"{side}_columns"]) for side in ("left", "right"))
        graph.output("product", graph.op("Gemm", left, right, transB=transposed))
        graph.save(folder / f"{name}.onnx")


def write_overflow_probe(path: Path) -> None:
    """`ones` (1, 64) to `sum` (1, 1), which is 64 unless this CPU's fast int8 products overflow."""
    graph = Graph()
    largest = graph.quantise(graph.input("ones", np.float32, [1, 64]))
    graph.output("sum", graph.linear(largest, Affine(np.ones((1, 64), np.float32), np.zeros(1, np.float32))))
    graph.save(path)


def write_int8_product(path: Path, codes: NDArray[np.int8] | None = None) -> None:
    """`products` is (`queries` - `middle`) @ `codes`. Without `codes` here, they are an input too."""
    graph = Graph()
    queries, middle = graph.input("queries", np.uint8, ["n", "dimensions"]), graph.input("middle", np.uint8, [])
    columns = graph.input("codes", np.int8, ["dimensions", "rows"]) if codes is None else codes
    graph.output(
        "products", graph.op("Cast", graph.op("MatMulInteger", queries, columns, middle), to=onnx.TensorProto.FLOAT)
    )
    graph.save(path)
