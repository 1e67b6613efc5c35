import pytest

from stand_in import standing_in


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def stand_in(empty_cache):
    with standing_in() as encoder:
        yield encoder
