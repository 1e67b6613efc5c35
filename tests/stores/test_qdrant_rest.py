"""The requests that a server would get, and what its answers lead to. No Qdrant server takes part."""

import json
import logging
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import jsonschema
import numpy as np
import pytest
from qdrant_client import models

from stores import mock_qdrant
from vocabfree.arrays import top_indices, unit
from vocabfree.errors import IncompatibleStoreError, ReadOnlyStoreError, SettingsError, StoreError
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.qdrant import QdrantStore, connection

pytestmark = pytest.mark.anyio

SPACE = VectorSpace("abc123", 64, "tiny-model")
PARTITION = Partition("default", "captions")
VECTORS = unit(np.random.default_rng(0).normal(size=(130, 64)).astype(np.float32))
RECORDS = [Record(record_id(str(n)), vector, {"text": "犬" * n}, str(n)) for n, vector in enumerate(VECTORS)]
KEY = "s3cret-key"
REPLICA_FAILED = "Failed to apply operation to at least one `Active` replica. Please retry."
READ_TIMED_OUT = "1 of 1 read operations failed: Timeout error: Operation 'Search' timed out after 30 seconds"


def internal_error(text):
    return httpx.Response(500, json={"status": {"error": f"Service internal error: {text}"}})


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
async def store(qdrant, pauses):
    store = qdrant.store(api_key=KEY)
    await store.bind(SPACE)
    qdrant.requests.clear()
    return store


async def use_everything(store):
    await store.bind(SPACE)
    await store.writable()
    await store.put(PARTITION, RECORDS[:3])
    await store.put(Partition("default", "pins"), [Record(RECORDS[0].id)])
    await store.get(PARTITION, [RECORDS[0].id])
    await store.search(PARTITION, VECTORS[:2], 2, ["0", "1"])
    await store.scan(PARTITION, cursor=(await store.scan(PARTITION, limit=1)).cursor)
    await store.counts(PARTITION)
    await store.shelves()
    await store.delete(PARTITION, [RECORDS[0].id])
    await store.clear(PARTITION, ["1"])


def refusing_unknown_keys(schema):
    if isinstance(schema, list):
        return [refusing_unknown_keys(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return closed | {key: refusing_unknown_keys(value) for key, value in schema.items()}


@pytest.mark.parametrize("quantization", [None, "int8", "binary"])
async def test_every_request_fits_the_openapi_description(qdrant, shared, quantization):
    spec = json.loads((shared / "specs" / "qdrant-openapi-1.19.json").read_bytes())
    components = refusing_unknown_keys(spec["components"])
    await use_everything(qdrant.store(shards=2, replicas=3, quantization=quantization))
    assert len(set(map(qdrant.route, qdrant.requests))) == 11
    for request in qdrant.requests:
        operation = spec["paths"][request.url.path.replace("things", "{collection_name}")][request.method.lower()]
        assert set(request.url.params) <= {parameter["name"] for parameter in operation["parameters"]}
        if request.content:
            schema = operation["requestBody"]["content"]["application/json"]["schema"] | {"components": components}
            validator = jsonschema.Draft7Validator(schema, format_checker=jsonschema.FormatChecker())
            validator.validate(json.loads(request.content))


async def test_a_collection_is_made_as_asked(qdrant):
    await use_everything(qdrant.store(shards=4, replicas=3, quantization="int8", oversampling=2, timeout=7))
    (made,) = qdrant.bodies("PUT")
    assert (made["shard_number"], made["replication_factor"], made["write_consistency_factor"]) == (4, 3, 2)
    assert made["quantization_config"] == {"scalar": {"type": "int8"}}
    assert made["vectors"] == {"embedding": {"size": 64, "distance": "Dot", "datatype": "float16"}}
    assert made["metadata"] == {"vocabfree": {"format": 1, "encoder": SPACE._asdict()}}
    assert qdrant.bodies("PUT /index") == [
        {"field_name": "shelf", "field_schema": {"type": "keyword", "is_tenant": True}},
        {"field_name": "domain", "field_schema": {"type": "keyword"}},
    ]
    assert made["hnsw_config"] == {"m": 0, "payload_m": 32, "ef_construct": 200}
    assert qdrant.bodies("POST /points/query/batch")[0]["searches"][0]["params"]["hnsw_ef"] == 1024
    rescoring = qdrant.bodies("POST /points/query/batch")[0]["searches"][0]["params"]["quantization"]
    assert (rescoring["rescore"], rescoring["oversampling"]) == (True, 2)
    assert {request.extensions["timeout"]["read"] for request in qdrant.requests} == {7}
    assert {r.url.params["wait"] for r in qdrant.requests if qdrant.route(r) == "PUT /points"} == {"true"}


@pytest.mark.parametrize(("quantization", "of_ten"), [(None, 9.8), ("int8", 9.8), ("binary", 8)])
async def test_a_graph_finds_the_captions_of_far_away_images(qdrant, monkeypatch, quantization, of_ten):
    monkeypatch.setitem(mock_qdrant.SERVER_HNSW_DEFAULTS, "full_scan_threshold", 10)
    monkeypatch.setitem(mock_qdrant.SERVER_OPTIMIZER_DEFAULTS, "indexing_threshold", 10)
    random = np.random.default_rng(0)
    captions, images = (unit(random.normal(size=64) + random.normal(size=(count, 64))) for count in (1500, 20))
    store = qdrant.store(quantization=quantization)
    await store.bind(SPACE)
    await store.put(PARTITION, [Record(record_id(str(n)), vector, {"n": n}) for n, vector in enumerate(captions)])
    await store.put(
        Partition("other", "captions"), [Record(record_id(str(n)), v, {"n": -1}) for n, v in enumerate(images)]
    )
    qdrant.shard.optimize()
    assert qdrant.shard.info().indexed_vectors_count == 1520
    found = [{hit.record.payload["n"] for hit in hits} for hits in await store.search(PARTITION, images, 10)]
    best = top_indices(images @ captions.T, 10).tolist()
    assert np.mean([len(rows.intersection(truth)) for rows, truth in zip(found, best, strict=True)]) >= of_ten


async def test_each_call_for_an_image_is_one_request(qdrant, store):
    await store.bind(SPACE)
    await store.search(PARTITION, VECTORS[:32], 10)
    await store.get(PARTITION, [record.id for record in RECORDS])
    await store.put(PARTITION, RECORDS[:1])
    assert list(map(qdrant.route, qdrant.requests)) == ["POST /points/query/batch", "POST /points", "PUT /points"]


async def test_batches_keep_to_their_bytes_and_their_size(qdrant):
    store = qdrant.store(batch_bytes=10_000, query_batch_size=4)
    await store.bind(SPACE)
    await store.put(PARTITION, RECORDS)
    hits = await store.search(PARTITION, VECTORS[:9], 1)
    assert [best.record.id for (best,) in hits] == [record.id for record in RECORDS[:9]]
    assert 8_000 < max(len(request.content) for request in qdrant.requests) <= 10_000
    assert [len(body["searches"]) for body in qdrant.bodies("POST /points/query/batch")] == [4, 4, 1]
    assert await store.counts(PARTITION) == {record.domain: 1 for record in RECORDS}


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not marked as vocabfree's"),
        ({"vocabfree": "something else"}, "not marked as vocabfree's"),
        ({"vocabfree": {"format": 2}}, "format 2.*Upgrade"),
    ],
)
async def test_a_collection_of_another_kind_is_never_written_to(qdrant, metadata, message):
    qdrant.collections.create_collection("things", models.VectorParams(size=64, distance="Dot"), metadata=metadata)
    store = qdrant.store()
    for call in (
        lambda: store.bind(SPACE),
        store.writable,
        lambda: store.put(PARTITION, RECORDS),
        lambda: store.delete(PARTITION, [RECORDS[0].id]),
        lambda: store.clear(PARTITION),
    ):
        with pytest.raises(IncompatibleStoreError, match=message):
            await call()
    assert qdrant.writes() == []


async def test_the_loser_of_a_race_to_make_the_collection_uses_the_winners(qdrant, store):
    qdrant.faults = [httpx.Response(200, json={"result": {"exists": False}})]
    await qdrant.store().bind(SPACE)
    assert qdrant.writes() == ["PUT"]


async def test_indexes_that_were_never_made_are_added(qdrant, store):
    del qdrant.indexes["domain"]
    await qdrant.store().bind(SPACE)
    assert [body["field_name"] for body in qdrant.bodies("PUT /index")] == ["domain"]


async def test_a_collection_made_anew_for_another_encoder_gets_none_of_our_vectors(qdrant, store):
    qdrant.collections.delete_collection("things")
    with pytest.raises(StoreError, match="deleted"):
        await store.put(PARTITION, RECORDS[:1])
    await qdrant.store().bind(SPACE._replace(identity="def456"))
    with pytest.raises(IncompatibleStoreError):
        await store.put(PARTITION, RECORDS[:1])


async def test_a_read_only_key_reads_and_says_that_it_cannot_write(qdrant, store):
    await store.put(PARTITION, RECORDS[:1])
    qdrant.read_only = True
    reader = qdrant.store()
    await reader.bind(SPACE)
    assert not await reader.writable()
    for write in (lambda: reader.put(PARTITION, RECORDS[1:2]), lambda: reader.clear(PARTITION)):
        with pytest.raises(ReadOnlyStoreError, match="key that may write"):
            await write()
    assert await reader.counts(PARTITION) == {"0": 1}


async def test_the_server_is_told_the_timeout_and_to_order_every_write(qdrant):
    await use_everything(qdrant.store(timeout=7))
    for request in qdrant.requests:
        route = qdrant.route(request)
        assert request.url.params.get("timeout") == (None if request.method == "GET" else "7"), route
        if route in ("PUT /points", "POST /points/delete"):
            assert request.url.params["ordering"] == "medium"


@pytest.mark.parametrize("kind", ["pins", "corrections", "memories", "revisions"])
async def test_a_write_that_a_replica_failed_is_sent_again_in_order(qdrant, store, kind):
    qdrant.faults = [internal_error(REPLICA_FAILED)]
    await store.put(Partition("default", kind), RECORDS[:1])
    assert [request.url.params["ordering"] for request in qdrant.requests] == ["medium"] * 2
    assert await store.counts(Partition("default", kind)) == {"0": 1}


async def test_a_read_that_timed_out_on_the_server_is_sent_again(qdrant, store):
    await store.put(PARTITION, RECORDS[:1])
    qdrant.faults = [internal_error(READ_TIMED_OUT)]
    [[hit]] = await store.search(PARTITION, VECTORS[:1], 1)
    assert hit.record.id == RECORDS[0].id


async def test_remembering_gives_up_early(qdrant, store, pauses):
    qdrant.faults = [httpx.Response(429, headers={"Retry-After": "9"})]
    with pytest.raises(StoreError, match="rate limit"):
        await store.put(Partition("default", "memories"), RECORDS[:1])
    assert [request.extensions["timeout"]["read"] for request in qdrant.requests] == [5]
    assert pauses == []


async def test_passing_faults_are_retried_with_bounded_pauses(qdrant, store, pauses):
    qdrant.faults = [httpx.Response(503), httpx.ReadTimeout(""), httpx.Response(429, headers={"Retry-After": "3600"})]
    await store.put(PARTITION, RECORDS[:2])
    assert 0.125 <= pauses[0] <= 0.25 <= pauses[1] <= 0.5
    assert pauses[2:] == [10]
    assert await store.counts(PARTITION) == {"0": 1, "1": 1}


@pytest.mark.parametrize(
    ("fault", "attempts", "message"),
    [
        (httpx.Response(503), 4, "after 4 attempts: HTTP 503"),
        (internal_error(REPLICA_FAILED), 4, "after 4 attempts: HTTP 500.*Please retry"),
        (internal_error("No space left on device"), 1, "HTTP 500.*No space"),
        (httpx.Response(429), 4, "HTTP 429"),
        (httpx.Response(429, headers={"Retry-After": "1"}, json={"status": {"error": KEY}}), 4, "rate limit"),
        (httpx.Response(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 4, "rate limit"),
        (httpx.ReadTimeout(""), 4, "ReadTimeout.*timeout= from 30 seconds"),
        (httpx.ConnectError("refused"), 4, "refused.*6333"),
        (httpx.Response(200, json={"result": {"status": "wait_timeout"}}), 4, "not applied"),
        (httpx.Response(200, text="<html>"), 1, "Check that a Qdrant server answers"),
        (httpx.Response(401, text=f"{KEY} is not valid"), 1, "Check the API key"),
        (httpx.Response(507), 1, "Free some space"),
        (httpx.Response(307, headers={"Location": "http://127.0.0.1:6333/moved"}), 1, "Redirects are not followed"),
    ],
)
async def test_a_lasting_fault_is_explained_without_the_key(qdrant, store, caplog, fault, attempts, message):
    caplog.set_level(logging.DEBUG)
    qdrant.faults = [fault] * 10
    with pytest.raises(StoreError, match=message) as caught:
        await store.put(PARTITION, RECORDS[:1])
    assert [request.headers["api-key"] for request in qdrant.requests] == [KEY] * attempts
    assert KEY not in "".join([*traceback.format_exception(caught.value), caplog.text, repr(store), repr(vars(store))])


@pytest.mark.parametrize(
    ("url", "sent_to"),
    [
        ("qdrant+https://db.invalid/things", "https://db.invalid/collections/things/exists"),
        ("qdrant+https://db.invalid:8443/a/b/things/", "https://db.invalid:8443/a/b/collections/things/exists"),
        ("qdrant+http://localhost:6333/things", "http://localhost:6333/collections/things/exists"),
        ("qdrant+http://[::1]:6333/things", "http://[::1]:6333/collections/things/exists"),
    ],
)
async def test_the_environments_key_goes_over_https_or_loopback(qdrant, monkeypatch, url, sent_to):
    monkeypatch.setenv("QDRANT_API_KEY", f"{KEY}\n")
    assert await qdrant.store(url).space() is None
    assert [(str(request.url), request.headers["api-key"]) for request in qdrant.requests] == [(sent_to, KEY)]


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("qdrant+http://db.invalid:6333/things", {"api_key": KEY}, "in clear"),
        ("qdrant+http://localhost.db.invalid/things", {"api_key": KEY}, "in clear"),
        ("qdrant+http://127.0.0.1.db.invalid/things", {"api_key": KEY}, "in clear"),
        ("qdrant+https://db.invalid/things", {"api_key": f"{KEY}\nx"}, "cannot carry"),
        (f"qdrant+https://me:{KEY}@db.invalid/things", {}, "no user, password or query"),
        (f"qdrant+https://db.invalid/things?api_key={KEY}", {}, "no user, password or query"),
        (f"qdrant+https://db.invalid:{KEY}/things", {}, "host:port/collection"),
        ("qdrant+https://db.invalid:6333", {}, "host:port/collection"),
        ("qdrant://db.invalid/things", {}, "host:port/collection"),
        ("qdrant+https://db.invalid/a%2Fb", {}, "collection name"),
        ("qdrant+https://db.invalid/..", {}, "collection name"),
        ("qdrant+https://db.invalid/things", {"shards": 0}, "shards=0"),
        ("qdrant+https://db.invalid/things", {"quantization": "int4"}, "'int8' or 'binary'"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_sent(qdrant, url, settings, message):
    with pytest.raises(SettingsError, match=message) as caught:
        qdrant.store(url, **settings)
    assert KEY not in str(caught.value)


@contextmanager
def loopback_server():
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            keys.append(self.headers["api-key"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"result": {"exists": false}}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", keys
        finally:
            server.shutdown()


async def test_a_key_for_loopback_passes_no_proxy_and_no_log(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with loopback_server() as (server, received), loopback_server() as (proxy, proxied):
        for name, value in {"http_proxy": proxy, "all_proxy": proxy, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        store = QdrantStore(f"qdrant+{server}/things", api_key=KEY)
        assert await store.space() is None
        await store.aclose()
    assert (received, proxied) == ([KEY], [])
    assert KEY not in caplog.text
