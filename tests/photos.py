"""Real photos that need no shared data: scikit-image's samples."""

import io
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

FOLDER = Path(find_spec("skimage").origin).parent / "data"
ASTRONAUT, CAMERAMAN, CAT, COFFEE, COINS, MOTORCYCLE, SAME_MOTORCYCLE = (
    FOLDER / f"{name}.png"
    for name in ("astronaut", "camera", "chelsea", "coffee", "coins", "motorcycle_left", "motorcycle_right")
)


def resaved(path, scale=0.7, quality=70, crop=0.0):
    image = Image.open(path).convert("RGB")
    width, height = image.size
    image = image.crop((width * crop, height * crop, width * (1 - crop), height * (1 - crop)))
    saved = io.BytesIO()
    image.resize((int(width * scale), int(height * scale))).save(saved, "JPEG", quality=quality)
    return saved.getvalue()
