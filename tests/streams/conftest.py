"""Every test here runs under asyncio and trio, with a stand-in encoder."""

import gc

import pytest
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import Classifier


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def encoder():
    with standing_in() as stand_in:
        yield stand_in


@pytest.fixture
def classifier(encoder):
    return Classifier.open(model=encoder.name, memory=False)


@pytest.fixture
def no_collector():
    """Cleaning up must not wait for the garbage collector."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def folder(tmp_path):
    for number in range(40):
        Image.fromarray(picture(number)).save(tmp_path / f"{number:03}.png")
    return tmp_path
