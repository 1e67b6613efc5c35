"""A small builder of ONNX graphs for transformers with int8 matrix products.

SigLIP's image vectors keep a cosine of 0.998 to float32's, where `torch.onnx.export` and `quantize_dynamic` keep 0.81.
"""

from math import gcd
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

from vocabfree.arrays import Floats

type Activation = Literal["Gelu", "FastGelu", "QuickGelu"]  # exact, with tanh and with a sigmoid
type Operand = str | NDArray[Any] | np.generic

HEAD_WIDTH = 64

_CONTRIB = "com.microsoft"
_GELU_FLOOR = 0.17  # GELU never goes below minus this


class Affine(NamedTuple):
    """A linear layer's (out, in) weight or a norm's scale, with its bias."""

    weight: Floats
    bias: Floats

    def split(self, parts: int) -> list["Affine"]:
        return list(map(Affine, np.split(self.weight, parts), np.split(self.bias, parts)))


class Quantised(NamedTuple):
    codes: str
    scales: str
    zero: int | str  # a tensor's name, if the scale and the zero are one for all the tokens
    mix: Floats | None = None


class Graph:
    """Methods take and return the names of tensors. Tokens are rows: (batch * length, width).

    With `lone_input`, a norm's tokens share one scale, which is a seventh quicker. The graph must then be run on one
    image at a time, or a vector would depend on its batch.
    """

    def __init__(self, activation: Activation = "Gelu", epsilon: float = 1e-6, *, lone_input: bool = False) -> None:
        self._activation, self._epsilon, self._lone_input = activation, epsilon, lone_input
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        self._inputs.append(_described(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: type = np.float32) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_described(name, dtype, None))

    def op(self, kind: str, *inputs: Operand, domain: str = "", **attributes: Any) -> str:
        """Add a node. Inputs that are arrays become constants."""
        return self.ops(kind, 1, *inputs, domain=domain, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Operand, domain: str = "", **attributes: Any) -> list[str]:
        """Add a node with several outputs."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{kind}_{len(self._nodes)}_{each}" for each in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return results

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, dtype=np.int64))

    def rearrange(self, x: str, shape: list[int], order: list[int], new_shape: list[int]) -> str:
        return self.reshape(self.op("Transpose", self.reshape(x, *shape), perm=order), *new_shape)

    def standardise(self, pixels: str, side: int, mean: ArrayLike, std: ArrayLike) -> str:
        """(side, side * 3) from (side, side, 3) uint8. `mean` and `std` are on a scale from 0 to 1."""
        mean, std = (np.tile(255 * np.array(each, np.float32), side) for each in (mean, std))  # rows of 3 are slow
        rows = self.op("Cast", self.reshape(pixels, side, -1), to=onnx.TensorProto.FLOAT)
        return self.op("Div", self.op("Sub", rows, mean), std)

    def norm(self, x: str, layer: Affine) -> str:
        return self.op("LayerNormalization", x, *layer, epsilon=self._epsilon)

    def gelu(self, x: str, activation: Activation | None = None) -> str:
        return self.op(activation or self._activation, x, domain=_CONTRIB)

    def attention(self, query: str, key: str, value: str, heads: int, *, causal: bool = False) -> str:
        """Inputs and output are (batch, length, width)."""
        return self.op(
            "MultiHeadAttention", query, key, value, num_heads=heads, unidirectional=int(causal), domain=_CONTRIB
        )

    def weighted_attention(self, query: str, key: str, value: str, heads: int, sizes: str) -> str:
        """For one sequence, whose keys count (length, 1) `sizes` times each. `attention` is slower with a bias."""
        query, key, value = (
            self.op("Transpose", self.reshape(each, 0, 0, heads, HEAD_WIDTH), perm=[0, 2, 1, 3])
            for each in (query, key, value)
        )
        logits = self.op("FusedMatMul", query, key, transB=1, alpha=HEAD_WIDTH**-0.5, domain=_CONTRIB)
        shares = self.op("Softmax", self.op("Add", logits, self.op("Log", self.op("Transpose", sizes))))
        return self.op("Transpose", self.op("MatMul", shares, value), perm=[0, 2, 1, 3])

    def quantise(self, x: str, *, after_gelu: bool = False) -> Quantised:
        """8-bit codes with a scale for each token.

        A few tokens carry values a thousand times the usual, and would wipe out the rest under a shared scale. It
        also keeps an image's vector independent of the others in its batch.
        """
        zero = 24 if after_gelu else 128
        least = _GELU_FLOOR / zero if after_gelu else 1e-8
        peaks = self.op("ReduceMax", x if after_gelu else self.op("Abs", x), axes=[1])
        scales = self.op("Max", self.op("Div", peaks, np.float32(255 - zero)), np.float32(least))
        row_scales = self.reshape(scales, -1)
        zeros = self.op("Expand", np.uint8(zero), self.op("Shape", row_scales))
        return Quantised(self.op("QuantizeLinear", x, row_scales, zeros, axis=0), scales, zero)

    def quantised_norm(self, x: str, layer: Affine) -> Quantised:
        """Norms put most of their range into a few channels, so these are mixed first; `linear` undoes that."""
        size = gcd(len(layer.bias), 64 if self._lone_input else 16)
        mix = (hadamard(size) / size**0.5).astype(np.float32)  # orthogonal: spreads an outsized channel over the others
        mixed = self.reshape(self.op("MatMul", self.reshape(self.norm(x, layer), -1, size), mix), -1, len(layer.bias))
        if not self._lone_input:
            return self.quantise(mixed)._replace(mix=mix)
        codes, scale, zero = self.ops("DynamicQuantizeLinear", 3, mixed)
        return Quantised(codes, scale, zero, mix)

    def linear(self, x: str | Quantised, layer: Affine) -> str:
        """In int8 if `x` is quantised, else in float."""
        if isinstance(x, str):
            return self.op("Gemm", x, *layer, transB=1)
        weight = layer.weight
        if x.mix is not None:
            weight = (weight.reshape(-1, len(x.mix)) @ x.mix).reshape(weight.shape)
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / np.float32(127)
        codes = np.rint(weight.T / steps).astype(np.int8)
        # The weights' zero point is optional, but ONNX Runtime before 1.30 aborts without it on a CPU with no VNNI.
        if isinstance(x.zero, str):
            rest = x.scales, steps, x.zero, np.int8(0), layer.bias
            return self.op("MatMulIntegerToFloat", x.codes, codes, *rest, domain=_CONTRIB)
        zeros = np.uint8(x.zero), np.int8(0)
        product = self.op("MatMulIntegerToFloat", x.codes, codes, np.float32(1), steps, *zeros, domain=_CONTRIB)
        return self.op("Add", self.op("Mul", product, x.scales), layer.bias)

    def save(self, path: Path) -> None:
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _described(name: str, dtype: type, shape: list[int | str] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
