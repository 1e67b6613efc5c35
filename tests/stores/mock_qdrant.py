"""Qdrant's REST routes for one collection, with no socket.

Points are kept and searched by Qdrant Edge, which is one shard of the server's own engine. It has no collections, so
the client's in-memory mode keeps their descriptions.
"""

import json
import re
import tempfile
import threading
from pathlib import Path

import httpx
import qdrant_edge as edge
from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models

from vocabfree_adapters.qdrant import QdrantStore

NAME = "things"
SERVER_HNSW_DEFAULTS = {"m": 16, "ef_construct": 100, "full_scan_threshold": 10_000}
SERVER_OPTIMIZER_DEFAULTS = {"indexing_threshold": 10_000}
# The engine flushes dozens of files for each collection, which on a disk takes far longer than a test.
RAM_DISK = "/dev/shm" if Path("/dev/shm").is_dir() else None


class MockQdrant:
    url = f"qdrant+http://127.0.0.1:6333/{NAME}"

    def __init__(self, folder=RAM_DISK):
        self.collections = QdrantClient(":memory:")
        self.shard = None
        self.requests = []
        self.faults = []  # Responses to give, or errors to raise, before answering properly again.
        self.read_only = False
        self.indexes = {}
        self._folder = tempfile.TemporaryDirectory(dir=folder)
        self._lock = threading.Lock()

    def store(self, url=url, **settings):
        return QdrantStore(url, transport=httpx.MockTransport(self.handle), **settings)

    def close(self):
        if self.shard is not None:
            self.shard.close()
        self._folder.cleanup()

    def route(self, request):
        return f"{request.method} {re.sub(f'^.*/collections/{NAME}', '', request.url.path)}".strip()

    def bodies(self, route):
        return [json.loads(request.content) for request in self.requests if self.route(request) == route]

    def writes(self):
        return [route for route in map(self.route, self.requests) if _is_write(route)]

    def handle(self, request):
        with self._lock:
            self.requests.append(request)
            route = self.route(request)
            if self.faults and (fault := self.faults.pop(0)) is not None:
                if isinstance(fault, Exception):
                    raise fault
                return fault
            exists = self.collections.collection_exists(NAME)
            if self.read_only and _is_write(route):
                return httpx.Response(403, json={"status": {"error": "Forbidden: write access is required"}})
            if exists and route == "PUT":
                return httpx.Response(409, json={"status": {"error": f"Collection `{NAME}` already exists!"}})
            if not exists and route not in ("PUT", "GET /exists"):
                return httpx.Response(404, json={"status": {"error": f"Collection `{NAME}` doesn't exist!"}})
            answer = self._change if _is_write(route) else self._read
            result = answer(route, json.loads(request.content or "{}"))
            return httpx.Response(200, json={"result": to_jsonable_python(result), "status": "ok", "time": 0})

    def _change(self, route, body):
        update = edge.UpdateOperation
        match route, body:
            case "PUT", _:
                self.shard = edge.EdgeShard.create(tempfile.mkdtemp(dir=self._folder.name), _config(body))
                vectors = models.CreateCollection(**body).vectors
                return self.collections.create_collection(NAME, vectors, metadata=body["metadata"])
            case "PUT /index", {"field_name": field, "field_schema": {"type": "keyword", **options}}:
                self.indexes[field] = models.PayloadIndexInfo(data_type="keyword", points=0)
                self.shard.update(update.create_field_index(field, edge.KeywordIndexParams(**options)))
            case "PUT /points", {"points": points}:
                self.shard.update(update.upsert_points([edge.Point(**point) for point in points]))
            case "POST /points/delete", {"points": ids}:
                self.shard.update(update.delete_points(ids))
            case "POST /points/delete", {"filter": where}:
                self.shard.update(update.delete_points_by_filter(_filter(where)))
            case _:
                raise AssertionError(f"unexpected request: {route}")
        return {"status": "completed"}

    def _read(self, route, body):
        if "filter" in body:
            body["filter"] = _filter(body["filter"])
        match route:
            case "GET /exists":
                return {"exists": self.collections.collection_exists(NAME)}
            case "GET":
                return self.collections.get_collection(NAME).model_copy(update={"payload_schema": self.indexes})
            case "POST /points":
                return list(map(_point, self.shard.retrieve(body["ids"], body["with_payload"], body["with_vector"])))
            case "POST /points/count":
                return {"count": self.shard.count(edge.CountRequest(**body))}
            case "POST /facet":
                hits = self.shard.facet(edge.FacetRequest(**body))
                return {"hits": [{"value": hit.value, "count": hit.count} for hit in hits]}
            case "POST /points/scroll":
                points, following = self.shard.scroll(edge.ScrollRequest(**body))
                return {"points": list(map(_point, points)), "next_page_offset": following}
            case "POST /points/query/batch":
                answers = (self.shard.query(_query(**search)) for search in body["searches"])
                return [{"points": [_point(p) | {"score": p.score, "version": p.version} for p in a]} for a in answers]
        raise AssertionError(f"unexpected request: {route}")


def _is_write(route):
    return route.startswith("PUT") or route.endswith("/delete")


def _config(body):
    quantization = None
    match body.get("quantization_config"):
        case {"scalar": {"type": "int8", **options}}:
            quantization = edge.ScalarQuantizationConfig(edge.ScalarType.Int8, **options)
        case {"binary": options}:
            quantization = edge.BinaryQuantizationConfig(**options)
    vectors = {
        name: edge.EdgeVectorParams(
            vector["size"],
            getattr(edge.Distance, vector["distance"]),
            datatype=getattr(edge.VectorStorageDatatype, vector["datatype"].title()),
        )
        for name, vector in body["vectors"].items()
    }
    return edge.EdgeConfig(
        vectors,
        hnsw_config=edge.HnswIndexConfig(**SERVER_HNSW_DEFAULTS | body["hnsw_config"]),
        quantization_config=quantization,
        optimizers=edge.EdgeOptimizersConfig(**SERVER_OPTIMIZER_DEFAULTS),
        wal_enabled=False,
    )


def _filter(where):
    def condition(given):
        match given:
            case {"has_id": ids}:
                return edge.HasIdCondition(set(ids))
            case {"key": key, "match": {"value": value}}:
                return edge.FieldCondition(key, edge.MatchValue(value))
        return edge.FieldCondition(given["key"], edge.MatchAny(**given["match"]))

    return edge.Filter(**{clause: list(map(condition, conditions)) for clause, conditions in where.items()})


def _query(query, using, params, **rest):
    return edge.QueryRequest(
        query=edge.Query.Nearest(query["nearest"], using),
        params=edge.SearchParams(**params | {"quantization": edge.QuantizationSearchParams(**params["quantization"])}),
        **rest | {"filter": _filter(rest["filter"])},
    )


def _point(found):
    return {"id": found.id, "payload": found.payload, "vector": found.vector}
