import os
import threading
import uuid
from contextlib import closing
from importlib.metadata import entry_points

import anyio
import pytest
from qdrant_client import QdrantClient

from stores.mock_qdrant import MockQdrant
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree_adapters.qdrant import open_url

# A real server's address, such as http://localhost:6333. The suites then run on it too, in collections of their own.
SERVER = os.environ.get("VOCABFREE_TEST_QDRANT_URL", "").rstrip("/")


@pytest.fixture
def qdrant(monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    with closing(MockQdrant()) as mock:
        yield mock


@pytest.fixture(params=["memory", "folder", "qdrant-local", "qdrant-mock", *(["qdrant-server"] if SERVER else [])])
def new_store(request, tmp_path):
    """Makes empty stores of one kind. Given a store, it opens another object on the same data."""
    kind = request.param
    openers, names = {}, []

    def opener():
        names.append(name := f"vocabfree-test-{uuid.uuid4()}")
        match kind:
            case "memory":
                only = InMemoryStore()
                return lambda: only
            case "folder":
                open_folder = entry_points(group="vocabfree.stores")["folder"].load()
                return lambda: open_folder(str(tmp_path / name))
            case "qdrant-local":
                return lambda: open_url(f"qdrant+file://{tmp_path / name}")
            case "qdrant-mock":
                mock = MockQdrant()
                request.addfinalizer(mock.close)
                return lambda: mock.store(batch_size=7, query_batch_size=2)
        return lambda: open_url(f"qdrant+{SERVER}/{name}")

    def make(same_as=None):
        open_again = opener() if same_as is None else openers[same_as]
        openers[store := open_again()] = open_again
        return store

    yield make

    # A thread of its own, because an async test's event loop may still be running in this one.
    closers = [threading.Thread(target=anyio.run, args=[store.aclose]) for store in openers]
    for closer in closers:
        closer.start()
        closer.join()
    if kind == "qdrant-server":
        client = QdrantClient(url=SERVER, port=None, api_key=os.environ.get("QDRANT_API_KEY"))
        for name in names:
            client.delete_collection(name)
