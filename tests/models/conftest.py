from functools import cache

import numpy as np
import pytest
from PIL import Image

from models.tiny_models import use_small_bank, write_model
from vocabfree.cli.classify import sample_photos


@pytest.fixture(scope="session")
def photos():
    return {path.stem: Image.open(path).convert("RGB") for path in sample_photos()}


@pytest.fixture(scope="session")
def pixels_for(photos):
    return lambda encoder: np.stack([encoder.checkpoint.preprocessing.resize(photo) for photo in photos.values()])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """From "clip", "resnet" or "siglip" to a folder."""
    return cache(lambda kind: write_model(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def small_bank(tmp_path, monkeypatch, empty_cache):
    return use_small_bank(monkeypatch, tmp_path)
