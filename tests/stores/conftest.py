import json
import os
import re
import threading
import uuid
from importlib.metadata import entry_points

import anyio
import httpx
import pytest
from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models

from vocabfree.stores.in_memory import InMemoryStore
from vocabfree_adapters.qdrant import QdrantStore, open_url

# A real server's address, such as http://localhost:6333. The suites then run on it too, in collections of their own.
SERVER = os.environ.get("VOCABFREE_TEST_QDRANT_URL", "").rstrip("/")


class MockQdrant:
    """Qdrant's REST routes for one collection, answered by the client's in-memory mode."""

    url = "qdrant+http://127.0.0.1:6333/things"

    def __init__(self):
        self.engine = QdrantClient(":memory:")
        self.requests = []
        self.faults = []  # Responses to give, or errors to raise, before answering properly again.
        self.read_only = False
        self.indexes = {}
        self._lock = threading.Lock()

    def store(self, url=url, **settings):
        return QdrantStore(url, transport=httpx.MockTransport(self.handle), **settings)

    def route(self, request):
        return f"{request.method} {re.sub('^.*/collections/things', '', request.url.path)}".strip()

    def bodies(self, route):
        return [json.loads(request.content) for request in self.requests if self.route(request) == route]

    def writes(self):
        return [route for route in map(self.route, self.requests) if self._is_write(route)]

    def handle(self, request):
        with self._lock:
            self.requests.append(request)
            route = self.route(request)
            if self.faults and (fault := self.faults.pop(0)) is not None:
                if isinstance(fault, Exception):
                    raise fault
                return fault
            exists = self.engine.collection_exists("things")
            if self.read_only and self._is_write(route):
                return httpx.Response(403, json={"status": {"error": "Forbidden: write access is required"}})
            if exists and route == "PUT":
                return httpx.Response(409, json={"status": {"error": "Collection `things` already exists!"}})
            if not exists and route not in ("PUT", "GET /exists"):
                return httpx.Response(404, json={"status": {"error": "Collection `things` doesn't exist!"}})
            result = self._answer(route, json.loads(request.content or "{}"))
            return httpx.Response(200, json={"result": to_jsonable_python(result), "status": "ok", "time": 0})

    def _is_write(self, route):
        return route.startswith("PUT") or route.endswith("/delete")

    def _answer(self, route, body):
        engine, name = self.engine, "things"
        where = models.Filter(**body["filter"]) if body.get("filter") else None
        match route:
            case "GET /exists":
                return {"exists": engine.collection_exists(name)}
            case "GET":
                return engine.get_collection(name).model_copy(update={"payload_schema": self.indexes})
            case "PUT":
                config = models.CreateCollection(**body)
                return engine.create_collection(name, config.vectors, metadata=config.metadata)
            case "PUT /index":
                self.indexes[body["field_name"]] = models.PayloadIndexInfo(data_type="keyword", points=0)
                return {"status": "completed"}
            case "PUT /points":
                return engine.upsert(name, models.PointsList(**body).points)
            case "POST /points":
                return engine.retrieve(name, body["ids"], body["with_payload"], body["with_vector"])
            case "POST /points/delete":
                return engine.delete(name, where or body["points"])
            case "POST /points/count":
                return engine.count(name, where)
            case "POST /facet":
                return engine.facet(name, body["key"], where, body["limit"])
            case "POST /points/scroll":
                points, following = engine.scroll(
                    name,
                    where,
                    body["limit"],
                    offset=body.get("offset"),
                    with_payload=body["with_payload"],
                    with_vectors=body["with_vector"],
                )
                return {"points": points, "next_page_offset": following}
            case "POST /points/query/batch":
                searches = [models.QueryRequest(**search | {"params": None}) for search in body["searches"]]
                return engine.query_batch_points(name, searches)
        return pytest.fail(f"unexpected request: {route}")


@pytest.fixture
def qdrant(monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    return MockQdrant()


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
