import pytest


@pytest.fixture(params=["in memory", "folder", "qdrant"])
def store(request, tmp_path):
    return {"in memory": None, "folder": tmp_path / "store", "qdrant": f"qdrant+file://{tmp_path}/store"}[request.param]
