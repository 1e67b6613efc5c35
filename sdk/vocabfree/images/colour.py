"""From any of Pillow's modes to sRGB, in two steps, so that an image can be reduced between them."""

import io
from functools import lru_cache

from PIL import Image, ImageCms, ImageStat

from vocabfree.images.depth import from_deep_grey

_PROFILE_SPACES = {"L": "GRAY", "RGB": "RGB ", "CMYK": "CMYK"}
_NEARLY_WHITE = 224


def flatten(image: Image.Image) -> Image.Image:
    """An opaque L, RGB or CMYK image, laid over white, or over black if what shows would vanish on white."""
    if image.mode == "F" or image.mode.startswith("I"):
        image = from_deep_grey(image)
    if image.mode == "La":  # Pillow converts it to nothing else
        image = image.convert("LA")
    opaque_mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if not image.has_transparency_data:
        return _in_mode(image, opaque_mode)
    image = _in_mode(image, opaque_mode + "A")
    shown = ImageStat.Stat(image.convert("L"), mask=image.getchannel("A"))
    is_white = shown.count[0] > 0 and shown.mean[0] > _NEARLY_WHITE
    canvas = Image.new(opaque_mode, image.size, "black" if is_white else "white")
    canvas.paste(image, mask=image)
    return canvas


def to_srgb(flat: Image.Image, icc_profile: object) -> Image.Image:
    """An RGB image from a flattened one, through the colour profile that came with it, if any."""
    transform = _transform(icc_profile, flat.mode) if isinstance(icc_profile, bytes) else None
    return transform.apply(flat) if transform else _in_mode(flat, "RGB")


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


@lru_cache(maxsize=8)
def _transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself and, as in viewers, for a profile that is damaged or describes another mode."""
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        is_srgb = (embedded.profile.profile_description or "").startswith("sRGB IEC61966")
        if is_srgb or embedded.profile.xcolor_space != _PROFILE_SPACES[mode]:
            return None
        return ImageCms.buildTransform(embedded, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
