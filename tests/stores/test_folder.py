"""What the folder store does beyond the contract: its files, its refusals and what it leaves on disk."""

import gc
import re
import shutil
import sqlite3
import sys
import weakref
from contextlib import closing
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import PureWindowsPath

import anyio
import numpy as np
import pytest

from vocabfree.errors import IncompatibleStoreError, MissingDependencyError, StoreError
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree.stores.resolve import open_store
from vocabfree_adapters.folder import FolderStore, open_folder, tables
from vocabfree_adapters.folder import store as store_module
from vocabfree_adapters.folder.database import sqlite_uri

pytestmark = pytest.mark.anyio

SPACE = VectorSpace("first-hash", 4, "First")
CAPTIONS = Partition("", "captions")
MEMORIES = Partition("", "memories")
EAST = np.eye(4, dtype=np.float32)[:1]


def record(text, domain=""):
    return Record(record_id(text), EAST[0], {"text": text}, domain)


def bytes_on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
async def store(tmp_path):
    store = FolderStore(tmp_path / "café 100% #1?")
    await store.bind(SPACE)
    yield store
    await store.aclose()


async def test_nothing_is_made_before_bind(tmp_path):
    store = open_folder(str(tmp_path / "a" / "b"))
    assert await store.space() is None
    assert await store.writable()
    assert await store.search(CAPTIONS, EAST, 3) == [[]]
    assert await store.clear(CAPTIONS) == 0
    with pytest.raises(StoreError, match="bind"):
        await store.put(CAPTIONS, [record("a")])
    assert list(tmp_path.iterdir()) == []


async def test_another_encoder_is_refused_by_name(store):
    other = FolderStore(store.path)
    with pytest.raises(IncompatibleStoreError, match=r"First.*Second"):
        await other.bind(VectorSpace("second-hash", 4, "Second"))
    with pytest.raises(StoreError):
        await other.put(CAPTIONS, [record("a")])
    assert await other.space() == SPACE


async def test_a_later_format_is_refused(store):
    await store.aclose()
    with closing(sqlite3.connect(store.path / "store.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(IncompatibleStoreError, match=r"version 2.*Upgrade"):
        await store.counts(CAPTIONS)


@pytest.mark.parametrize("name", ["holiday.jpg", "store.sqlite"])
async def test_a_folder_of_other_files_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine" * 100)
    for call in (FolderStore(tmp_path).bind(SPACE), FolderStore(tmp_path).shelves()):
        with pytest.raises(IncompatibleStoreError):
            await call
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, b"mine" * 100)]


async def test_a_store_that_cannot_be_looked_at_does_not_pass_for_an_empty_one(tmp_path):
    with pytest.raises(StoreError, match="too long"):  # root may read anything, so this stands in for a forbidden one
        await FolderStore(tmp_path / ("r" * 300)).counts(CAPTIONS)


async def test_a_file_and_a_foreign_database_are_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    with pytest.raises(IncompatibleStoreError, match="not a vocabfree store"):
        await FolderStore(tmp_path).bind(SPACE)
    with pytest.raises(IncompatibleStoreError, match="is a file"):
        await FolderStore(tmp_path / "store.sqlite").bind(SPACE)


async def test_an_interrupted_creation_and_system_litter_are_no_obstacle(tmp_path):
    for name in ("store.draft", "store.lock", ".DS_Store"):
        (tmp_path / name).write_bytes(b"half")
    await FolderStore(tmp_path).bind(SPACE)
    assert await FolderStore(tmp_path).space() == SPACE


@pytest.mark.parametrize("stand_in", [None, module_from_spec(ModuleSpec("faiss", None))], ids=["absent", "emptied"])
async def test_missing_faiss_names_the_extra(tmp_path, monkeypatch, stand_in):
    monkeypatch.setitem(sys.modules, "faiss", stand_in)
    with pytest.raises(MissingDependencyError, match=r"\[cpu\]"):
        await FolderStore(tmp_path).bind(SPACE)
    assert list(tmp_path.iterdir()) == []


async def test_a_handle_follows_a_folder_that_is_deleted_and_made_again(store):
    await store.put(CAPTIONS, [record("old")])
    await store.search(CAPTIONS, EAST, 5)
    shutil.rmtree(store.path)
    other = FolderStore(store.path)
    await other.bind(SPACE)
    await other.put(CAPTIONS, [Record(record_id("new"), -EAST[0])])
    [[hit]] = await store.search(CAPTIONS, EAST, 5)
    assert (hit.record.id, hit.similarity) == (record_id("new"), -1)

    shutil.rmtree(store.path)
    await FolderStore(store.path).bind(VectorSpace("second-hash", 4, "Second"))
    with pytest.raises(IncompatibleStoreError):
        await store.put(CAPTIONS, [record("late")])


@pytest.mark.skipif(sys.platform == "win32", reason="it would reach for the server")
@pytest.mark.parametrize("path", [r"\\nas\photos\100% #1\store.sqlite", r"C:\café\store.sqlite"])
def test_sqlite_is_given_a_windows_path_unchanged(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect(sqlite_uri(PureWindowsPath(path)), uri=True)) as connection:
        connection.execute("CREATE TABLE made (id)")
    assert [file.name for file in tmp_path.iterdir()] == [path]


async def test_a_long_reader_holds_up_neither_a_deletion_nor_remembering(store, caplog):
    await store.put(MEMORIES, [record("secret"), record("other")])
    with closing(sqlite3.connect(store.path / "store.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM records").fetchall()
        with anyio.fail_after(30):
            assert await store.delete(MEMORIES, [record_id("secret")]) == 1
            await store.put(MEMORIES, [record("new")])
    assert "deleted text stays on disk" in caplog.text
    await store.delete(MEMORIES, [record_id("other")])
    assert b"secret" not in bytes_on_disk(store.path)


async def test_remembering_gives_way_to_a_stuck_writer_and_other_writes_wait(store):
    with closing(sqlite3.connect(store.path / "store.sqlite", isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="Something else is writing"):
            await store.put(MEMORIES, [record("lost")])
        async with anyio.create_task_group() as group:
            group.start_soon(store.put, CAPTIONS, [record("kept")])
            await anyio.sleep(0.1)
            with pytest.raises(StoreError, match="Something else is writing"):
                await store.put(MEMORIES, [record("lost")])
            writer.rollback()
    await store.put(MEMORIES, [record("remembered")])
    assert await store.counts(CAPTIONS) == await store.counts(MEMORIES) == {"": 1}


async def test_the_search_cache_lasts_until_its_last_user_is_gone(store, monkeypatch):
    await store.put(CAPTIONS, [record("a")])
    leaving, staying = open_store(store.path), open_store(store.path)
    await staying.search(CAPTIONS, EAST, 1)
    await leaving.aclose()
    monkeypatch.setattr(tables, "rows_at", lambda *_: pytest.fail("the vectors were loaded again"))
    [[hit]] = await staying.search(CAPTIONS, EAST, 1)
    assert hit.record.id == record_id("a")
    await staying.aclose()
    handle = weakref.ref(staying)
    del leaving, staying
    gc.collect()
    assert handle() is None


async def test_clearing_goes_on_past_one_transaction(store, monkeypatch):
    monkeypatch.setattr(store_module, "_CLEARED_AT_ONCE", 3)
    await store.put(CAPTIONS, [record(str(n), "many") for n in range(9)] + [record("kept")])
    assert await store.clear(CAPTIONS, ["many"]) == 9
    assert await store.counts(CAPTIONS) == {"": 1}


async def test_deleted_text_leaves_the_disk_while_the_store_is_open(tmp_path):
    """Churn among rows of mixed sizes makes SQLite move them between pages, which is what leaves copies."""
    store = FolderStore(tmp_path)
    await store.bind(SPACE)
    await store.put(Partition("hidden-tenant", "captions"), [record("a", "hidden-domain")])
    await store.clear(Partition("hidden-tenant", "captions"))
    random, kept = np.random.default_rng(0), []
    for start in range(0, 12_000, 400):
        lengths = [9000, *random.integers(200, size=399)]
        texts = [f"secret-{start + n:05}" + "x" * length for n, length in enumerate(lengths)]
        await store.put(CAPTIONS, [record(text) for text in texts])
        kept += texts
        random.shuffle(kept)
        assert await store.delete(CAPTIONS, [record_id(text) for text in kept[:330]]) == 330
        del kept[:330]
    disk = bytes_on_disk(tmp_path)
    assert set(re.findall(rb"secret-\d{5}", disk)) == {text[:12].encode() for text in kept}
    assert b"hidden" not in disk
