"""Qdrant's local mode: one process to a folder, and nothing acknowledged is lost."""

import sqlite3
import subprocess
import sys

import anyio
import numpy as np
import pytest
from qdrant_client import QdrantClient, models
from qdrant_client.local.persistence import CollectionPersistence

from vocabfree.errors import IncompatibleStoreError, MissingDependencyError, StoreError
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.qdrant import open_url

SPACE = VectorSpace("abc123", 4, "tiny-model")
PARTITION = Partition("default", "captions")

WRITER = """
import itertools, os, sys
import anyio, numpy as np
from vocabfree.errors import StoreError
from vocabfree.stores.protocol import Record, Partition, VectorSpace, record_id
from vocabfree.stores.resolve import open_store

store = open_store(sys.argv[1])
anyio.run(store.bind, VectorSpace("abc123", 4, "tiny-model"))
if not os.fork():
    try:
        anyio.run(store.shelves)
    except StoreError as error:
        print(error, flush=True)
    sys.exit()  # Runs finalisers, which must not unlock the parent's folder.
os.wait()
for n in itertools.count():
    records = [Record(record_id(str(n), str(i)), np.eye(4, dtype="f")[i], {"n": n}) for i in range(3)]
    anyio.run(store.put, Partition("default", "captions"), records)
    print(n, flush=True)
"""


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_second_process_is_refused_and_a_kill_loses_nothing_acknowledged(tmp_path):
    url = f"qdrant+file://{tmp_path}"
    store = open_url(url)
    with subprocess.Popen([sys.executable, "-c", WRITER, url], stdout=subprocess.PIPE, text=True) as writer:
        try:
            assert "open in another process" in writer.stdout.readline()
            acknowledged = [writer.stdout.readline() for _ in range(5)]
            with pytest.raises(StoreError, match="open in another process"):
                anyio.run(store.shelves)
        finally:
            writer.kill()
        acknowledged += writer.stdout.readlines()
    ids = [record_id(str(int(n)), str(i)) for n in acknowledged for i in range(3)]
    assert set(anyio.run(store.get, PARTITION, ids)) == set(ids)
    anyio.run(store.aclose)


@pytest.mark.anyio
async def test_a_full_disk_is_an_error_and_reads_show_just_what_is_on_disk(tmp_path, monkeypatch):
    store = open_url(f"qdrant+file://{tmp_path}")
    await store.bind(SPACE)
    records = [Record(record_id(str(n)), vector) for n, vector in enumerate(np.eye(4, dtype=np.float32))]
    await store.put(PARTITION, records[:1])
    persist, room = CollectionPersistence.persist, [1]

    def persist_until_full(self, point):
        if not room:
            raise sqlite3.OperationalError("database or disk is full")
        room.pop()
        persist(self, point)

    monkeypatch.setattr(CollectionPersistence, "persist", persist_until_full)
    with pytest.raises(StoreError, match="disk is full"):
        await store.put(PARTITION, records[1:])
    for _ in ("open", "reopened"):
        assert {record.id for record in (await store.scan(PARTITION)).records} == {records[0].id, records[1].id}
        await store.aclose()


@pytest.mark.anyio
async def test_reading_makes_no_folder(tmp_path):
    assert await open_url(f"qdrant+file://{tmp_path}/typo").shelves() == []
    assert not (tmp_path / "typo").exists()


@pytest.mark.anyio
async def test_a_folder_whose_making_was_cut_short_is_usable(tmp_path):
    (tmp_path / "meta.json").touch()
    store = open_url(f"qdrant+file://{tmp_path}")
    await store.bind(SPACE)
    await store.put(PARTITION, [Record(record_id("a"), np.eye(4, dtype=np.float32)[0])])
    assert await store.counts(PARTITION) == {"": 1}
    await store.aclose()


@pytest.mark.anyio
@pytest.mark.parametrize("content", ["photo.jpg", "meta.json", "theirs", "vocabfree"])
async def test_someone_elses_folder_is_left_alone(tmp_path, content):
    if "." in content:
        (tmp_path / "meta.json").touch()
        (tmp_path / content).write_text("[]")
    else:
        client = QdrantClient(path=str(tmp_path))
        client.create_collection(content, models.VectorParams(size=4, distance="Dot"))
        client.close()
    before = files(tmp_path)
    store = open_url(f"qdrant+file://{tmp_path}")
    with pytest.raises(IncompatibleStoreError, match="left alone"):
        await store.bind(SPACE)
    await store.aclose()
    assert files(tmp_path) == before


@pytest.mark.anyio
async def test_a_missing_client_names_the_extra(tmp_path, monkeypatch):
    for module in ("collection", "connection", "local"):
        monkeypatch.delitem(sys.modules, f"vocabfree_adapters.qdrant.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "qdrant_client", None)
    with pytest.raises(MissingDependencyError, match=r"\.\[qdrant\]"):
        await open_url(f"qdrant+file://{tmp_path}").space()
