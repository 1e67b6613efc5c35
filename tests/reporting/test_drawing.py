import numpy as np
from PIL import Image, ImageDraw

from vocabfree.pipeline.drawing import colour, draw_areas
from vocabfree.pipeline.shapes import Area, shape_of

GREY = (90, 90, 90)
ROWS, COLUMNS = np.mgrid[:200, :300]
RADIUS = np.hypot(ROWS - 100, COLUMNS - 150)
RING = (RADIUS > 40) & (RADIUS < 90)


def drawn(areas, names=False):
    return draw_areas(Image.new("RGB", (600, 400), GREY), areas, opacity=1, names=names)


def test_objects_of_one_label_are_parted_and_the_rest_is_left_alone():
    areas = [Area("egg", COLUMNS < 150), Area("egg", COLUMNS < 50), Area("cup", box=(0.6, 0.5, 0.9, 0.9))]
    row = [drawn(areas).getpixel((x, 300)) for x in (50, 100, 200, 360, 450)]
    assert row == [colour("egg"), (255, 255, 255), colour("egg"), colour("cup"), GREY]


def test_a_name_is_written_on_its_region_and_not_in_its_hole():
    ink = np.argwhere((np.array(drawn([Area("ring", RING)], names=True)) == 0).all(axis=-1))
    assert RING[tuple(ink.mean(axis=0).astype(int) // 2)]


def test_outlines_follow_a_mask_with_a_hole():
    filled = np.zeros_like(RING)
    for outline in shape_of(Area("ring", RING)).outlines:
        ImageDraw.Draw(image := Image.new("1", (300, 200))).polygon(
            (np.reshape(outline, (-1, 2)) * (300, 200)).ravel().tolist(), 1
        )
        filled ^= np.array(image)
    assert (filled & RING).sum() / (filled | RING).sum() > 0.93


def test_thin_empty_and_boxed_areas():
    assert shape_of(Area("wire", ROWS == 7)).outlines
    assert shape_of(Area("nothing", ROWS < 0)) is None
    assert shape_of(Area("cup", ROWS < 0, (0.1, 0.2, 0.3, 0.4))).outlines == [[0.1, 0.2, 0.3, 0.2, 0.3, 0.4, 0.1, 0.4]]
