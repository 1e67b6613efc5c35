"""The graphs' parts, on whichever CPU runs the test."""

import numpy as np
import onnx
import pytest

from vocabfree.models.graph import Graph
from vocabfree.models.matmul import matmul
from vocabfree.models.merging import merged, unmerged
from vocabfree.models.onnx_runtime import open_session
from vocabfree.models.small_graphs import write_overflow_probe


def test_products_survive_the_remedy_for_cpus_without_vnni(tmp_path):
    write_overflow_probe(path := tmp_path / "probe.onnx")
    [product] = [node for node in onnx.load(path).graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert len(product.input) == 6, "ONNX Runtime before 1.30 reads the sixth, and aborts if there is none"
    [total] = open_session(path, 1, avoid_overflow=True).run(None, {"ones": np.ones((1, 64), np.float32)})
    np.testing.assert_allclose(total, 64, rtol=1e-3)


def test_the_most_alike_tokens_merge_into_their_mean_and_a_faint_small_thing_stays(tmp_path):
    rows = np.float32([[1, 0.1, 0], [0, 0, 1], [1, -0.1, 0], [1, 0.3, 0], [0, 1, 0]])
    graph = Graph()
    tokens = unmerged(graph, graph.input("rows", np.float32, [5, 3]), 5)
    for count, importance in [(4, [5, 0.1, 4, 3, 2]), (3, [5, 4, 3, 0.1])]:
        importance = graph.op("Identity", np.float32(importance)[:, None])
        tokens = merged(graph, tokens, tokens.rows, importance, count)
    graph.output("merged", tokens.rows)
    graph.output("sizes", tokens.sizes)
    graph.output("owners", tokens.owners, np.int64)
    graph.save(tmp_path / "graph.onnx")
    found, sizes, owners = open_session(tmp_path / "graph.onnx", 1, avoid_overflow=False).run(None, {"rows": rows})
    sky = [1, 0.1, 0]
    np.testing.assert_allclose(found[owners], [sky, rows[1], sky, sky, rows[4]], atol=1e-6)
    assert sizes[owners].ravel().tolist() == [3, 1, 3, 3, 1]


@pytest.mark.parametrize("order", ["C", "F"])
def test_matmul_in_any_layout(order):
    left, right = (np.random.default_rng(0).random(shape, np.float32).copy(order) for shape in ((5, 7), (7, 3)))
    np.testing.assert_allclose(matmul(left, right), left @ right, rtol=1e-5, strict=True)
    assert matmul(left[:0], right).shape == (0, 3)
