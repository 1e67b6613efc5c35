"""The int8 products, on whichever CPU runs the test."""

import numpy as np
import onnx

from vocabfree.models.onnx_runtime import open_session
from vocabfree.models.siglip_graphs import write_overflow_probe


def test_products_survive_the_remedy_for_cpus_without_vnni(tmp_path):
    write_overflow_probe(path := tmp_path / "probe.onnx")
    [product] = [node for node in onnx.load(path).graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert len(product.input) == 6, "ONNX Runtime before 1.30 reads the sixth, and aborts if there is none"
    [total] = open_session(path, 1, avoid_overflow=True).run(None, {"ones": np.ones((1, 64), np.float32)})
    np.testing.assert_allclose(total, 64, rtol=1e-3)
