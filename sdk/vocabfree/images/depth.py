"""From arrays and deep samples to 8-bit PIL images. A ValueError says what is wrong with the pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_CHANNEL_COUNTS = (1, 3, 4)
_FLOAT_OVERSHOOT = 0.01  # arithmetic on floats leaves values a little outside 0..1


def array_size(array: NDArray[Any]) -> tuple[int, int]:
    """The width and height of an array that has the shape of one image."""
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNEL_COUNTS):
        return array.shape[1], array.shape[0]
    if array.ndim == 3 and array.shape[0] in _CHANNEL_COUNTS:
        raise ValueError("its channels seem to come first; move them last with numpy.moveaxis(array, 0, -1)")
    raise ValueError("the shape of one image is (height, width) or (height, width, 1, 3 or 4 channels)")


def from_array(array: NDArray[Any]) -> Image.Image:
    """An L, RGB or RGBA image, from an array that `array_size` accepts."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    kind, byte_count = array.dtype.kind, array.dtype.itemsize
    if kind == "b":
        array = array.astype(np.uint8) * 255
    elif kind == "f":
        low, high = _value_range(array)
        if low < -_FLOAT_OVERSHOOT or high > 1 + _FLOAT_OVERSHOOT:
            raise ValueError(f"its floats span {low:g} to {high:g}; scale them to 0..1, or pass uint8")
        array = _rescale(array, 0, 1)
    elif kind == "u" and byte_count == 2:
        has_alpha = array.shape[2:] == (4,)
        array = np.dstack([_to_8_bits(array[..., :3]), _to_8_bits(array[..., 3])]) if has_alpha else _to_8_bits(array)
    elif kind not in "iu":
        raise ValueError("its values are not real numbers; pass uint8, uint16, bool, or floats in 0..1")
    elif array.dtype != np.uint8 and not 0 <= array.min() <= array.max() <= 255:
        raise ValueError(f"its integers span {array.min()} to {array.max()}; scale them to uint8 or uint16")
    return Image.fromarray(array.astype(np.uint8, copy=False))


def from_deep_grey(image: Image.Image) -> Image.Image:
    """An L or LA image from a 16-bit, 32-bit or float one, which Pillow's own conversion would clip."""
    samples = np.asarray(image)
    grey = Image.fromarray(_to_8_bits(samples))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def _to_8_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Cameras store 10, 12 or 14 bits in 16 without saying so: white is the top of the least even depth that fits."""
    low, high = _value_range(samples)
    if low < 0:
        return _rescale(samples, low, max(high, 0))
    if high < 2:
        return _rescale(samples, 0, max(high, 1))
    bits = int(high).bit_length()
    return _rescale(samples, 0, 2 ** (bits + bits % 2) - 1)


def _value_range(samples: NDArray[Any]) -> tuple[float, float]:
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("it holds NaN or infinite values; replace them, for example with numpy.nan_to_num")
    return low, high


def _rescale(samples: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    scaled = samples.astype(np.float32)  # the only wide copy: the rest is done in place
    scaled -= black
    scaled *= 255 / (white - black)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
