import pytest
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import ImageIndex


@pytest.fixture
def encoder():
    with standing_in() as stand_in:
        yield stand_in


@pytest.fixture
def photos(tmp_path):
    """0.png to 2.png in a, 3.png and 4.png in a/deep, and 5.png in ab."""
    for number, folder in enumerate(["a", "a", "a", "a/deep", "a/deep", "ab"]):
        (tmp_path / "photos" / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(number)).save(tmp_path / "photos" / folder / f"{number}.png")
    return (tmp_path / "photos").resolve()


@pytest.fixture
def index(encoder, tmp_path):
    return ImageIndex.open(store=tmp_path / "store", model=encoder.name)
