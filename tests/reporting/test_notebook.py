from html import escape

import pytest
from PIL import Image

from reporting.samples import MARKUP, classification, failure, segmentation, tagging


@pytest.mark.parametrize(
    "item", [classification(MARKUP, MARKUP, MARKUP), tagging(MARKUP, source=MARKUP), failure(f"{MARKUP}\udce9")]
)
def test_text_stays_text(item):
    html = item._repr_html_().encode().decode()
    assert escape(MARKUP) in html
    assert "<img" not in html


def test_a_result_shows_its_picture_and_its_reasons(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    html = classification(source=str(tmp_path / "a.png"), score=0.3)._repr_html_()
    assert all(part in html for part in ('<img src="data:image/webp', "0.30, unsure", "lynx", "a cat asleep"))


def test_a_segmentation_is_left_to_its_overlay():
    assert segmentation()._repr_html_() is None
