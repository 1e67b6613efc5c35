"""The folder store once it is large, which here is a few hundred records."""

import errno
import threading
import time
from types import SimpleNamespace

import anyio
import faiss
import numpy as np
import pytest

from vocabfree.arrays import unit
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore, gpu
from vocabfree_adapters.folder.codebook import Codebook, corrections
from vocabfree_adapters.folder.segment import Segment
from vocabfree_adapters.folder.tuning import Tuning

pytestmark = pytest.mark.anyio

CAPTIONS = Partition("", "captions")
TUNING = Tuning(exact_rows=400, segment_rows=1600, scanned_rows=1200)
RANDOM = np.random.default_rng(0)
TOPICS = RANDOM.standard_normal((30, 48), np.float32)
VECTORS = unit(1 + TOPICS[RANDOM.integers(30, size=2400)] + 0.5 * RANDOM.standard_normal((2400, 48), np.float32))
QUERIES = unit(TOPICS[:20] + RANDOM.standard_normal((20, 48), np.float32))


def records(rows, domain=""):
    return [Record(record_id(str(row)), VECTORS[row], {"row": row}, domain) for row in rows]


async def found(store, domains=None, k=10):
    return [[hit.record.payload["row"] for hit in hits] for hits in await store.search(CAPTIONS, QUERIES, k, domains)]


def nearest(rows, k=10):
    rows = np.array(list(rows))
    return rows[np.argsort(-QUERIES @ VECTORS[rows].astype(np.float16).T)[:, :k]].tolist()


def recall(answers, truth):
    return np.mean([len(set(a) & set(t)) / len(t) for a, t in zip(answers, truth, strict=True)])


def index_files(store):
    return set((store.path / "indexes").glob("*"))


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


@pytest.fixture
async def store(tmp_path):
    store = FolderStore(tmp_path, tuning=TUNING)
    await store.bind(VectorSpace("test", 48, "Test"))
    yield store
    await store.aclose()


async def test_a_growing_partition_goes_from_exact_to_several_segments(store):
    reader = FolderStore(store.path, tuning=TUNING)
    for end in range(150, 2401, 150):
        await store.put(CAPTIONS, records(range(end - 150, end)))
        assert len(index_files(store)) == (0 if end < 400 else 1 if end <= 1650 else 2)
        assert recall(await found(reader), nearest(range(end))) >= (1 if end <= 1200 else 0.97)
    [[hit]] = await reader.search(CAPTIONS, VECTORS[7:8], 1)
    assert hit.similarity == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(hit.record.vector, VECTORS[7], atol=1e-3)
    assert all(len(set(rows)) == 2400 for rows in await found(reader, k=5000))


async def test_a_write_compresses_only_what_it_adds_and_reloads_no_other_partition(store, monkeypatch):
    await store.put(CAPTIONS, records(range(1000)))
    await found(store)
    encoded, loaded = count_calls(monkeypatch, Codebook, "encode"), count_calls(monkeypatch, Segment, "load")
    await store.put(Partition("", "memories"), records([0]))
    await store.put(CAPTIONS, records(range(1010)))
    assert await found(store) == nearest(range(1010))
    assert (encoded, loaded) == ([], [])
    await store.put(CAPTIONS, records(range(1010, 1120)))
    assert sum(len(vectors) for _, vectors in encoded) == 120


async def test_domains_of_any_size_are_searched_accurately(store):
    domains = {"tiny": range(0, 2400, 400), "some": range(1, 2400, 4), "rest": range(2, 2400, 4)}
    domain_of = {row: name for name, rows in domains.items() for row in rows}
    await store.put(CAPTIONS, [records([row], domain_of.get(row, ""))[0] for row in range(2400)])
    assert await found(store, ["tiny", "absent"]) == nearest(domains["tiny"])
    assert await found(store, ["some"]) == nearest(domains["some"])
    await store.put(CAPTIONS, records([3], "tiny"))
    await store.delete(CAPTIONS, [record_id("400")])
    assert await found(store, ["tiny"]) == nearest([0, 3, 800, 1200, 1600, 2000])
    await store.clear(CAPTIONS, ["some", ""])
    assert await found(store) == nearest([0, 3, 800, 1200, 1600, 2000, *domains["rest"]])


async def test_deleted_and_replaced_records_never_come_back(store):
    await store.put(CAPTIONS, records(range(1200)))
    reader = FolderStore(store.path, tuning=TUNING)
    await found(reader)
    files, doomed = index_files(store), nearest(range(1200), 250)[0]
    await store.delete(CAPTIONS, [record_id(str(row)) for row in doomed])
    kept = sorted(set(range(1200)) - set(doomed))
    assert index_files(store) == files
    assert await found(reader) == nearest(kept)

    moved = nearest(kept)[0][0]
    await store.put(CAPTIONS, [Record(record_id(str(moved)), -QUERIES[0], {"row": -1})])
    assert (await found(reader))[0] == nearest(set(kept) - {moved})[0]

    await store.delete(CAPTIONS, [record_id(str(row)) for row in kept[:300]])
    [file] = index_files(store)
    assert len(Segment.load(file).rows.seqs) == len(set(kept[300:]) - {moved})
    await store.clear(CAPTIONS)
    assert index_files(store) == set()
    assert await found(reader) == [[]] * 20


@pytest.mark.parametrize("damage", ["lost", "cut", "flipped"])
async def test_a_damaged_index_is_rebuilt(store, damage):
    await store.put(CAPTIONS, records(range(500)))
    [file] = index_files(store)
    content = file.read_bytes()
    file.unlink()
    if damage != "lost":
        file.write_bytes(content[:999] if damage == "cut" else content[:-9000] + bytes(500) + content[-8500:])
    assert await found(store) == nearest(range(500))
    assert Segment.load(file) is not None


async def test_no_room_for_the_index_loses_nothing(store, monkeypatch, caplog):
    def full(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", full)
        await store.put(CAPTIONS, records(range(500)))
    assert "No space left" in caplog.text
    assert index_files(store) == set()
    assert await found(store) == nearest(range(500))
    await store.put(CAPTIONS, records([500]))
    assert len(index_files(store)) == 1


@pytest.mark.parametrize("dimensions", [1, 7, 1152])
async def test_vectors_of_any_size(tmp_path, dimensions):
    store = FolderStore(tmp_path, tuning=TUNING)
    await store.bind(VectorSpace("test", dimensions, "Test"))
    vectors = unit(np.random.default_rng(0).standard_normal((450, dimensions), np.float32))
    await store.put(CAPTIONS, [Record(record_id(str(row)), vector) for row, vector in enumerate(vectors)])
    assert len(index_files(store)) == 1
    assert [hit.similarity for [hit] in await store.search(CAPTIONS, vectors[:70], 1)] == pytest.approx([1] * 70, 1e-3)


def test_corrections_halve_the_error_of_a_code():
    random = np.random.default_rng(0)
    vectors = unit(random.standard_normal((600, 767), np.float32))
    codebook = Codebook.train(vectors[:300])
    lists, codes, signs, sizes = codebook.encode(vectors[300:])
    query = unit(random.standard_normal(767, np.float32))
    [scores], [rows] = codebook.clonable_index(lists, codes).search(
        (query @ codebook.projection)[None], 300, params=faiss.SearchParametersIVF(nprobe=300)
    )
    errors = (vectors[300:][rows] - codebook.mean) @ query - scores
    assert np.mean((errors - corrections(query, signs[rows], sizes[rows])) ** 2) < np.mean(errors**2) / 2


async def test_a_partition_of_equal_vectors_is_found(store):
    await store.put(CAPTIONS, [Record(record_id(str(row)), np.eye(48)[0], {"row": row}) for row in range(512)])
    assert [len(set(rows)) for rows in await found(store)] == [10] * len(QUERIES)


async def test_searches_stay_whole_while_records_are_added_replaced_and_indexed(store):
    await store.put(CAPTIONS, records(range(300)))
    writer, done = FolderStore(store.path, tuning=TUNING), anyio.Event()
    await writer.bind(await store.space())

    async def search():
        while not done.is_set():
            [hits] = await store.search(CAPTIONS, VECTORS[:1], 10)
            assert hits[0].record.id == record_id("0")
            assert len({hit.record.id for hit in hits}) == 10

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(search)
        tasks.start_soon(search)
        for start in range(300, 900, 20):
            await writer.put(CAPTIONS, [*records(range(start, start + 20)), *records([0], f"moved {start}")])
        done.set()


@pytest.fixture
def fake_gpu(monkeypatch):
    """A GPU with FAISS's restrictions, which answers from a copy of the index that it was given."""
    seen = SimpleNamespace(clones=0, searches=0, busy=threading.Lock(), overlapped=False, fails=None)

    class Copy:
        def __init__(self, resources, device, index, options):
            if seen.fails == "clone":
                raise RuntimeError("out of memory")
            assert type(index) is faiss.IndexIVFPQ
            assert (index.pq.nbits, index.pq.M, index.by_residual, options.useFloat16) == (8, 96, True, True)
            self.index = faiss.clone_index(index)
            seen.clones += 1

        def search(self, queries, k, params):
            if seen.fails == "search":
                raise RuntimeError("out of memory")
            assert max(k, params.nprobe) <= 2048
            assert params.sel is None
            seen.overlapped |= seen.busy.locked()
            with seen.busy:
                time.sleep(0.005)
                seen.searches += 1
                return self.index.search(queries, k, params=params)

    resources = SimpleNamespace(setTempMemory=lambda size: None)
    monkeypatch.setattr(gpu, "_DEVICE", gpu._Device())
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "StandardGpuResources", lambda: resources, raising=False)
    monkeypatch.setattr(faiss, "GpuClonerOptions", SimpleNamespace, raising=False)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", Copy, raising=False)
    return seen


async def test_the_gpu_gets_one_copy_for_each_handle_and_one_search_at_a_time(store, fake_gpu, monkeypatch):
    await store.put(CAPTIONS, records(range(500), "a") + records(range(500, 1000), "b"))
    monkeypatch.setattr(faiss.IndexIVFPQFastScan, "search", None)

    async def search(handle):
        assert await found(handle) == nearest(range(1000))
        assert await found(handle, ["b"]) == nearest(range(500, 1000))

    async with anyio.create_task_group() as tasks:
        for handle in [store, FolderStore(store.path, tuning=TUNING)] * 3:
            tasks.start_soon(search, handle)
    assert (fake_gpu.clones, fake_gpu.searches, fake_gpu.overlapped) == (2, 12, False)


@pytest.mark.parametrize("failure", ["clone", "search", "forked"])
async def test_the_cpu_answers_when_the_gpu_cannot(store, fake_gpu, failure):
    fake_gpu.fails = failure
    if failure == "forked":
        gpu._DEVICE.owner = -1
    await store.put(CAPTIONS, records(range(500)))
    assert await found(store) == nearest(range(500))
    assert fake_gpu.searches == 0


@pytest.mark.skipif(faiss.get_num_gpus() == 0, reason="needs faiss-gpu and a GPU")
async def test_a_real_gpu(store, monkeypatch):
    await store.put(CAPTIONS, records(range(1000)))
    monkeypatch.setattr(faiss.IndexIVFPQFastScan, "search", None)
    assert await found(store) == nearest(range(1000))
