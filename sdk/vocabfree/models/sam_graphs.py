"""SAM 2.1's image encoder and mask decoder as ONNX graphs, written straight from its checkpoint."""

from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.models.graph import Affine, Graph, Quantised
from vocabfree.models.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from vocabfree.models.transformer import Weights, add_mlp, resampled

# The side of each block's windows, in the tokens that it is given. 0 is the whole image.
_WINDOWS = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)
_HEAD_WIDTH, _DECODER_HEADS, _WIDTH = 96, 8, 256
_MASK_TOKEN = 2


def write_encoder_graph(weights_path: Path, side: int, path: Path) -> None:
    """`pixels` (side, side, 3) uint8 to `coarse`, `middle` and `fine`, which have a cell for each 16 x 16 pixels.

    `coarse` is (cells, 256). The others are (rows, columns, channels), with a cell's 4 and 16 places side by side.
    `side` is a multiple of 224, so that every window is full.
    """
    whole, weights = Weights(weights_path, ""), Weights(weights_path, "vision_encoder.backbone.")
    graph = Graph(lone_input=True)
    scaled = graph.standardise(graph.input("pixels", np.uint8, [side, side, 3]), side, IMAGENET_MEAN, IMAGENET_STD)
    planes = graph.rearrange(scaled, [1, side, side, 3], [0, 3, 1, 2], [1, 3, side, side])
    x = graph.op("Conv", planes, *weights.layer("patch_embed.projection."), strides=[4, 4], pads=[3] * 4)
    cells, side = side // 16, side // 4
    window = weights.tensor("pos_embed_window")[0].transpose(1, 2, 0)
    positions = np.tile(window, (side // len(window), side // len(window), 1)).reshape(side * side, -1)
    x = graph.rearrange(x, [-1, side * side], [1, 0], [side * side, -1])
    x = graph.op("Add", x, positions + resampled(weights.tensor("pos_embed")[0], side))
    stages = {}
    for index, window_side in enumerate(_WINDOWS):
        x, side = _add_hiera_block(graph, weights, f"blocks.{index}.", x, side, window_side or side)
        stages[side] = x

    def pointwise(name: str) -> Affine:
        weight, bias = whole.layer(name)
        return Affine(weight[..., 0, 0], bias)

    def detail(level: int) -> str:
        neck, head = pointwise(f"vision_encoder.neck.convs.{3 - level}."), pointwise(f"mask_decoder.conv_s{level}.")
        both = Affine(head.weight @ neck.weight, head.weight @ neck.bias + head.bias)
        return graph.linear(stages[cells * 4 >> level], both)

    top, own = (graph.linear(stages[cells * n // 2], pointwise(f"vision_encoder.neck.convs.{n - 1}.")) for n in (1, 2))
    x = graph.op("Add", graph.reshape(top, side, 1, side, 1, -1), graph.reshape(own, side, 2, side, 2, -1))
    unprompted = whole.tensor("no_memory_embedding")[0] + whole.tensor("prompt_encoder.no_mask_embed.weight")
    graph.output("coarse", graph.op("Add", graph.reshape(x, -1, _WIDTH), unprompted))
    graph.output("middle", graph.rearrange(detail(1), [cells, 2, cells, -1], [0, 2, 1, 3], [cells, cells, -1]))
    fine = graph.rearrange(detail(0), [cells, 2, 2, cells, 2, -1], [0, 3, 1, 4, 2, 5], [cells, cells, -1])
    graph.output("fine", fine)
    graph.save(path)


def _add_hiera_block(graph: Graph, weights: Weights, stem: str, x: str, side: int, window: int) -> tuple[str, int]:
    """`x` is (side * side, width). A block that widens the tokens also halves their side."""
    norm, qkv = weights.layer(f"{stem}layer_norm1."), weights.layer(f"{stem}attn.qkv.").split(3)
    width, count = len(qkv[0].bias), side // window

    def windows(tokens: str) -> str:
        return graph.rearrange(tokens, [count, -1, count, window * width], [0, 2, 1, 3], [count * count, -1, width])

    def pooled(tokens: str) -> str:
        for run in (side * width, width):  # two rows, and then two columns: both axes at once are five times slower
            tokens = graph.op("ReduceMax", graph.reshape(tokens, -1, 2, run), axes=[1])
        return tokens

    normed = graph.quantised_norm(x, norm)
    query, key, value = (graph.linear(normed, layer) for layer in qkv)
    key, value = windows(key), windows(value)
    if width > len(norm.bias):
        x = graph.reshape(pooled(graph.linear(normed, weights.layer(f"{stem}proj."))), -1, width)
        query, side, window = pooled(query), side // 2, window // 2
    attended = graph.attention(windows(query), key, value, width // _HEAD_WIDTH)
    attended = graph.rearrange(attended, [count, count, window, -1], [0, 2, 1, 3], [-1, width])
    x = graph.op("Add", x, graph.linear(graph.quantise(attended), weights.layer(f"{stem}attn.proj.")))
    layers = (weights.layer(stem + name) for name in ("layer_norm2.", "mlp.proj_in.", "mlp.proj_out."))
    return add_mlp(graph, x, *layers, int8=True), side


def write_decoder_graph(weights_path: Path, side: int, path: Path) -> None:
    """The encoder's outputs and one `box` (2, 2), as fractions, to the mask's `logits`.

    The logits are (cells, 4, 4), only for the rows and columns of cells from `starts` to `ends`.
    """
    prompts, weights = Weights(weights_path, "prompt_encoder."), Weights(weights_path, "mask_decoder.")
    graph, cells = Graph(epsilon=1e-5), side // 16
    frequencies = prompts.tensor("shared_embedding.positional_embedding") * np.float32(4 * np.pi)
    centres = (np.indices((cells, cells), np.float32)[::-1].reshape(2, -1).T + 0.5) / cells
    angles = (centres - 0.5) @ frequencies
    image_places: Floats = np.hstack([np.sin(angles), np.cos(angles)])
    corners = graph.op("MatMul", graph.op("Sub", graph.input("box", np.float32, [2, 2]), np.float32(0.5)), frequencies)
    corners = graph.op("Concat", graph.op("Sin", corners), graph.op("Cos", corners), axis=1)
    outputs = np.vstack([weights.tensor(f"{name}.weight") for name in ("obj_score_token", "iou_token", "mask_tokens")])
    corners = graph.op("Add", corners, prompts.tensor("point_embed.weight")[2:])
    tokens = prompt = graph.op("Concat", outputs, corners, prompts.tensor("not_a_point_embed.weight"), axis=0)
    image = graph.input("coarse", np.float32, [cells * cells, _WIDTH])

    def placed(x: str | Quantised, name: str) -> str:
        """A projection of the tokens, or of the image, with their positions."""
        layer = weights.layer(name)
        if isinstance(x, str):
            return graph.linear(graph.op("Add", x, prompt), layer)
        return graph.linear(x, layer._replace(bias=image_places @ layer.weight.T + layer.bias))

    def attend(stem: str, asking: str | Quantised, asked: str | Quantised, *, with_places: bool = True) -> str:
        def project(x: str | Quantised, name: str, is_placed: bool) -> str:
            flat = placed(x, stem + name) if is_placed else graph.linear(x, weights.layer(stem + name))
            return graph.op("Unsqueeze", flat, np.zeros(1, np.int64))

        query, key = project(asking, "q_proj.", with_places), project(asked, "k_proj.", with_places)
        attended = graph.op(
            "Flatten", graph.attention(query, key, project(asked, "v_proj.", False), _DECODER_HEADS), axis=2
        )
        return graph.linear(attended, weights.layer(f"{stem}o_proj."))

    def add_and_norm(x: str, change: str, name: str) -> str:
        return graph.norm(graph.op("Add", x, change), weights.layer(name))

    def perceptron(x: str, stem: str, *hidden: str) -> str:
        for name in ("proj_in.", *hidden):
            x = graph.op("Relu", graph.linear(x, weights.layer(stem + name)))
        return graph.linear(x, weights.layer(f"{stem}proj_out."))

    for stem in ("transformer.layers.0.", "transformer.layers.1."):
        is_first, codes = tokens == prompt, graph.quantise(image)
        change = attend(f"{stem}self_attn.", tokens, tokens, with_places=not is_first)
        tokens = graph.norm(
            change if is_first else graph.op("Add", tokens, change), weights.layer(f"{stem}layer_norm1.")
        )
        tokens = add_and_norm(tokens, attend(f"{stem}cross_attn_token_to_image.", tokens, codes), f"{stem}layer_norm2.")
        tokens = add_and_norm(tokens, perceptron(tokens, f"{stem}mlp."), f"{stem}layer_norm3.")
        image = add_and_norm(image, attend(f"{stem}cross_attn_image_to_token.", codes, tokens), f"{stem}layer_norm4.")
    change = attend("transformer.final_attn_token_to_image.", tokens, graph.quantise(image))
    tokens = add_and_norm(tokens, change, "transformer.layer_norm_final_attn.")

    kernel = perceptron(
        graph.op("Gather", tokens, np.array([_MASK_TOKEN])), "output_hypernetworks_mlps.0.", "layers.0."
    )
    features = _upscaled(graph, weights, graph.reshape(image, cells, cells, _WIDTH), cells)
    logits = graph.op("MatMul", features, graph.reshape(kernel, -1, 1))
    graph.output("logits", graph.rearrange(logits, [-1, 2, 2, 2, 2], [0, 1, 3, 2, 4], [-1, 4, 4]))
    graph.save(path)


def _upscaled(graph: Graph, weights: Weights, image: str, cells: int) -> str:
    """(16 * the cells that are asked for, 32). A transposed convolution of stride 2 is a linear layer to 4 places."""
    span = graph.input("starts", np.int64, [2]), graph.input("ends", np.int64, [2])
    x = graph.reshape(graph.op("Slice", image, *span), -1, _WIDTH)
    for name, detail, width in (("upscale_conv1.", "middle", _WIDTH), ("upscale_conv2.", "fine", 2 * _WIDTH)):
        kernel, bias = weights.layer(name)
        x = graph.linear(x, Affine(kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)), np.tile(bias, 4)))
        skipped = graph.op("Slice", graph.input(detail, np.float32, [cells, cells, width]), *span)
        x = graph.op("Add", graph.reshape(x, -1, len(bias)), graph.reshape(skipped, -1, len(bias)))
        x = graph.gelu(graph.norm(x, weights.layer("upscale_layer_norm.")) if detail == "middle" else x)
    return x
