"""What every store promises, whatever it is made of."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import anyio
import numpy as np
import pytest

from vocabfree.arrays import unit
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Partition, Record, Store, VectorSpace, record_id

pytestmark = pytest.mark.anyio

SPACE = VectorSpace("abc123", 16, "tiny-model")
PARTITION = Partition("default", "captions")
VECTORS = unit(np.random.default_rng(0).normal(size=(150, 16)).astype(np.float32))
HALF_PRECISION = 2e-3
UUID = "6F0C1B1E-5D0A-4C57-9A53-0B6F3F1D7C42"
AWKWARD = [
    *("", " ", "a", "A", "a ", "a/b", "a\\b", "../a", ".", "a\x00b", "a\nb", "%", "_", "*", "a%2Fb", "CON"),
    *("\u00e9", "e\u0301", "犬🐕", "' OR '1'='1", 'a", "captions', "null", "1", "01", "1.0", UUID, UUID.lower()),
    *("x" * 300, "x" * 301),
]


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
async def store(new_store):
    store = new_store()
    await store.bind(SPACE)
    return store


def record(n, domain=""):
    return Record(record_id(str(n)), VECTORS[n], {"n": n}, domain)


def ids(*numbers):
    return [record_id(str(n)) for n in numbers]


def numbers(records):
    return sorted(record.payload["n"] for record in records)


async def scanned(store, partition, domains=None, limit=1000):
    records, cursor = [], None
    while True:
        page, cursor = await store.scan(partition, domains, cursor, limit)
        assert len(page) <= limit
        records += page
        if cursor is None:
            return records


@pytest.mark.parametrize("bound", [False, True])
async def test_a_new_store_is_empty(new_store, bound):
    store = new_store()
    if bound:
        await store.bind(SPACE)
    assert isinstance(store, Store)
    assert await store.space() == (SPACE if bound else None)
    assert await store.writable()
    assert await store.get(PARTITION, ids(0)) == {}
    assert await store.search(PARTITION, VECTORS[:2], 5) == [[], []]
    assert await store.scan(PARTITION) == ([], None)
    assert (await store.delete(PARTITION, ids(0)), await store.clear(PARTITION)) == (0, 0)
    assert (await store.counts(PARTITION), await store.shelves()) == ({}, [])


async def test_a_put_needs_an_encoder(new_store):
    with pytest.raises(StoreError):
        await new_store().put(PARTITION, [record(0)])


async def test_another_encoder_is_refused_by_name(store, new_store):
    await store.put(PARTITION, [record(0)])
    await store.bind(SPACE._replace(model="the same weights by another name"))
    await store.aclose()
    again = new_store(same_as=store)
    with pytest.raises(IncompatibleStoreError, match=r"(?s)(?=.*tiny-model)(?=.*other-model)"):
        await again.bind(VectorSpace("def456", 16, "other-model"))
    assert await again.space() == SPACE
    assert await again.counts(PARTITION) == {"": 1}


async def test_records_come_back_as_they_were_put(store):
    payload = {"text": 'é "犬"\n\x00', "big": 2**70, "x": 0.1, "a.b": [{"c": None}, True], "id": UUID, "": {}}
    await store.put(PARTITION, [Record(ids(0)[0], VECTORS[0], payload, "garage")])
    (found,) = (await store.get(PARTITION, ids(0, 1, 0))).values()
    assert (found.id, found.payload, found.domain) == (ids(0)[0], payload, "garage")
    assert found.vector.dtype == np.float32
    np.testing.assert_allclose(found.vector, VECTORS[0], atol=HALF_PRECISION)


async def test_a_record_shares_nothing_with_its_caller(store):
    given = Record(ids(0)[0], VECTORS[0].copy(), {"names": ["cat"]})
    await store.put(PARTITION, [given])
    given.vector[:] = 0
    given.payload["names"].append("dog")
    (found,) = await scanned(store, PARTITION)
    found.payload["names"].append("fox")
    await store.put(PARTITION, [record(1)])
    assert (await store.get(PARTITION, ids(0)))[given.id].payload == {"names": ["cat"]}
    await store.delete(PARTITION, ids(0))
    np.testing.assert_allclose(found.vector, VECTORS[0], atol=HALF_PRECISION)


async def test_unsearched_records_may_gain_and_lose_a_vector(store):
    pins, (pin,) = Partition("default", "pins"), ids(0)
    for vector in (None, VECTORS[0], None):
        await store.put(pins, [Record(pin, vector)])
        assert ((await store.get(pins, [pin]))[pin].vector is None) == (vector is None)
        assert [found.vector is None for found in await scanned(store, pins)] == [vector is None]


async def test_the_last_record_of_an_id_wins(store):
    await store.put(PARTITION, [record(0, "old"), record(1, "old")])
    await store.put(PARTITION, [record(0, "skipped"), Record(ids(0)[0], VECTORS[2], {"n": 2}, "new")])
    assert await store.counts(PARTITION) == {"old": 1, "new": 1}
    (hits,) = await store.search(PARTITION, VECTORS[2:3], 5)
    assert [hit.record.payload["n"] for hit in hits] == [2, 1]
    assert hits[0].similarity == pytest.approx(1, abs=HALF_PRECISION)


@pytest.mark.parametrize(("k", "domains"), [(1, None), (10, ["1"]), (50, {"0", "2", "absent"})])
async def test_search_finds_the_highest_inner_products(store, k, domains):
    await store.put(PARTITION, [record(n, str(n % 3)) for n in range(30)])
    allowed = [n for n in range(30) if domains is None or str(n % 3) in domains]
    queries = VECTORS[100:105]
    for query, hits in zip(queries, await store.search(PARTITION, queries, k, domains), strict=True):
        found = [hit.record.payload["n"] for hit in hits]
        best = sorted(VECTORS[allowed] @ query, reverse=True)[:k]
        assert len(set(found) & set(allowed)) == len(best)
        assert [hit.similarity for hit in hits] == pytest.approx(best, abs=HALF_PRECISION)
        assert VECTORS[found] @ query == pytest.approx(best, abs=HALF_PRECISION)
        np.testing.assert_allclose([hit.record.vector for hit in hits], VECTORS[found], atol=HALF_PRECISION)


async def test_asking_for_nothing_does_nothing(store):
    await store.put(PARTITION, [record(0)])
    await store.put(Partition("other", "captions"), [])
    assert await store.get(PARTITION, []) == {}
    assert await store.search(PARTITION, VECTORS[:0], 3) == []
    assert await store.search(PARTITION, VECTORS[:1], 3, domains=[]) == [[]]
    assert await store.scan(PARTITION, domains=[]) == ([], None)
    assert (await store.delete(PARTITION, []), await store.clear(PARTITION, domains=[])) == (0, 0)
    assert await store.shelves() == [PARTITION]


@pytest.mark.parametrize("limit", [1, 10])
async def test_pages_hold_every_record_once(store, limit):
    await store.put(PARTITION, [record(n, str(n % 2)) for n in range(20)])
    assert numbers(await scanned(store, PARTITION, limit=limit)) == list(range(20))
    assert numbers(await scanned(store, PARTITION, ["1"], limit)) == list(range(1, 20, 2))


async def test_deleting_while_scanning_skips_nothing(store):
    await store.put(PARTITION, [record(n) for n in range(20)])
    seen, cursor = [], None
    while not seen or cursor is not None:
        page, cursor = await store.scan(PARTITION, cursor=cursor, limit=6)
        seen += page
        await store.delete(PARTITION, [found.id for found in page])
    assert numbers(seen) == list(range(20))


async def test_removals_count_what_was_there(store):
    await store.put(PARTITION, [record(n, str(n % 3)) for n in range(9)])
    assert await store.delete(PARTITION, ids(0, 0, 1, 99)) == 2
    assert await store.clear(PARTITION, ["2", "absent"]) == 3
    assert await store.counts(PARTITION) == {"0": 2, "1": 2}
    (hits,) = await store.search(PARTITION, VECTORS[:1], 9)
    assert numbers(hit.record for hit in hits) == [3, 4, 6, 7]
    assert await store.clear(PARTITION) == 4
    assert await store.shelves() == []


async def test_partitions_never_cross_even_under_equal_ids(store):
    partitions = [
        *(Partition(name, "captions") for name in AWKWARD),
        Partition("a", "memories"),
        Partition("a", "corrections"),
    ]
    (same,) = ids(0)
    for n, partition in enumerate(partitions):
        await store.put(partition, [Record(same, VECTORS[n], {"n": n}, "shared")])
    assert sorted(await store.shelves()) == sorted(partitions)
    for n, partition in enumerate(partitions):
        (hits,) = await store.search(partition, VECTORS[:1], 100)
        assert numbers(hit.record for hit in hits) == [n]
        assert numbers((await store.get(partition, [same])).values()) == [n]
        assert numbers(await scanned(store, partition)) == [n]
        assert await store.counts(partition) == {"shared": 1}
        # Each later partition is checked after this one has been emptied.
        assert (
            await (store.delete(partition, [same]) if n % 2 else store.clear(partition, ["shared"] if n % 4 else None))
            == 1
        )
    assert await store.shelves() == []


async def test_awkward_domains_stay_apart(store):
    await store.put(PARTITION, [record(n, domain) for n, domain in enumerate(AWKWARD)])
    assert await store.counts(PARTITION) == dict.fromkeys(AWKWARD, 1)
    for n, domain in enumerate(AWKWARD):
        (hits,) = await store.search(PARTITION, VECTORS[:1], 100, [domain])
        assert [(hit.record.payload["n"], hit.record.domain) for hit in hits] == [(n, domain)]
        assert numbers(await scanned(store, PARTITION, [domain])) == [n]
        assert await store.clear(PARTITION, [domain]) == 1


async def test_a_bad_record_fails_its_whole_put(store):
    (bad,) = ids(1)
    for broken in (
        Record(bad, None),
        Record(bad, VECTORS[1, :8]),
        Record(bad, np.full(16, np.nan, np.float32)),
        Record(bad, VECTORS[1], {"not json": object()}),
    ):
        with pytest.raises(StoreError):
            await store.put(PARTITION, [record(0), broken])
    assert await store.shelves() == []


async def test_a_bad_query_is_refused(store):
    await store.put(PARTITION, [record(0)])
    for queries in (VECTORS[:1, :8], np.full((1, 16), np.nan, np.float32)):
        with pytest.raises(StoreError):
            await store.search(PARTITION, queries, 1)


async def test_a_closed_store_opens_again_and_needs_no_binding_to_read_or_delete(store, new_store):
    await store.put(PARTITION, [record(0)])
    await store.aclose()
    await store.put(PARTITION, [record(1), record(2)])
    await store.aclose()
    await store.aclose()
    again = new_store(same_as=store)
    assert await again.space() == SPACE
    assert await again.delete(PARTITION, ids(1)) == 1
    assert numbers(await scanned(again, PARTITION)) == [0, 2]
    assert (await again.search(PARTITION, VECTORS[2:3], 1))[0][0].record.payload == {"n": 2}


def test_threads_and_loops_share_one_store(new_store):
    store = new_store()

    async def write_and_find(n):
        await store.bind(SPACE)
        await store.put(PARTITION, [record(n)])
        assert (await store.search(PARTITION, VECTORS[n : n + 1], 1))[0][0].record.payload == {"n": n}
        if n % 2:
            assert await store.delete(PARTITION, ids(n)) == 1

    async def work(first):
        async with anyio.create_task_group() as group:
            for n in range(first, first + 10):
                group.start_soon(write_and_find, n)

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(anyio.run, work, 10 * n, backend=name) for n, name in enumerate(["asyncio", "trio"] * 2)]
    for run in runs:
        run.result()
    assert numbers(anyio.run(scanned, store, PARTITION)) == list(range(0, 40, 2))


async def test_the_in_memory_store_leaves_the_loop_only_for_big_searches(monkeypatch):
    store = InMemoryStore()
    await store.bind(SPACE)
    await store.put(PARTITION, [record(n) for n in range(150)])
    monkeypatch.setattr(anyio.to_thread, "run_sync", in_thread := AsyncMock(wraps=anyio.to_thread.run_sync))
    await store.search(Partition("empty", "captions"), VECTORS, 10)
    await store.search(PARTITION, VECTORS[:1], 10)
    assert in_thread.await_count == 0
    hits = await store.search(PARTITION, VECTORS, 10)
    assert in_thread.await_count == 1
    assert [best.record.payload["n"] for best, *_ in hits] == list(range(150))
