import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from vocabfree.errors import SettingsError
from vocabfree.runtime import process
from vocabfree.stores import resolve
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Store, VectorSpace
from vocabfree.stores.resolve import open_store

SPACE = VectorSpace("abc123", 4, "tiny-model")


class Spy(InMemoryStore):
    """`shelves` and `aclose` wait for `proceed`, once there is one."""

    def __init__(self, location):
        super().__init__()
        self.location, self.thread = location, threading.current_thread()
        self.events, self.proceed = [], None

    async def shelves(self):
        await self._step("call")

    async def aclose(self):
        await self._step("close")

    async def _step(self, name):
        self.events.append(name)
        if self.proceed:
            await self.proceed.wait()
        self.events.append(f"{name} done")


@pytest.fixture
def opened(monkeypatch):
    spies = []

    def open_spy(location):
        spies.append(Spy(location))
        return spies[-1]

    monkeypatch.setattr(resolve, "_handles", {})
    point = SimpleNamespace(load=lambda: open_spy)
    monkeypatch.setattr(resolve, "_adapters", lambda: {"folder": point, "spy": point})
    return spies


def test_none_is_a_new_store_and_a_store_is_itself():
    store = open_store(None)
    assert isinstance(store, InMemoryStore)
    assert open_store(None) is not store
    assert open_store(store) is store


def test_spellings_of_a_folder_share_one_handle(opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link").symlink_to(tmp_path)
    store = open_store("db")
    assert isinstance(store, Store)
    for spelling in ("./db/", "~/db", "link/db", "other/../db", Path("db"), tmp_path / "db", "folder://db"):
        assert open_store(spelling) is store
    assert open_store("spy+file://db") is open_store(f"SPY+file://{tmp_path}/db/") is not store
    assert opened == []
    monkeypatch.chdir(tmp_path.parent)
    for backend in ("asyncio", "trio"):
        anyio.run(store.space, backend=backend)
    assert [spy.location for spy in opened] == [str(tmp_path / "db")]


@pytest.mark.anyio
async def test_an_adapter_is_loaded_once_and_off_the_loop(opened):
    async with anyio.create_task_group() as group:
        for _ in range(10):
            group.start_soon(open_store("spy+https://db.invalid/things/").space)
    (spy,) = opened
    assert spy.location == "spy+https://db.invalid/things"
    assert spy.thread is not threading.current_thread()


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ("redis://me:s3cret@db.invalid/0", "redis:// URLs.*qdrant"),
        (Path("qdrant+https://me:s3cret@db.invalid/things"), "as a string"),
        ("", "names no folder"),
        (b"s3cret", "not bytes"),
    ],
)
def test_what_is_not_a_store_is_refused_without_its_secrets(store, message):
    with pytest.raises(SettingsError, match=message) as caught:
        open_store(store)
    assert "s3cret" not in str(caught.value)


@pytest.mark.anyio
@pytest.mark.parametrize(("first", "second"), [("call", "close"), ("close", "call")])
async def test_closing_never_overlaps_a_call(opened, first, second):
    store = open_store("spy://a")
    await store.space()
    (spy,) = opened
    spy.proceed = anyio.Event()
    async with anyio.create_task_group() as group:
        for step in (first, second):
            group.start_soon(store.shelves if step == "call" else store.aclose)
            await anyio.wait_all_tasks_blocked()
        spy.proceed.set()
    assert spy.events == [first, f"{first} done", second, f"{second} done"]


def test_another_process_id_opens_and_binds_the_store_again(opened, monkeypatch):
    store = open_store("spy://a")
    anyio.run(store.bind, SPACE)
    monkeypatch.setattr(process, "os", SimpleNamespace(getpid=lambda: os.getpid() + 1))
    assert anyio.run(store.space) == SPACE
    anyio.run(store.aclose)
    assert [spy.events for spy in opened] == [[], ["close", "close done"]]


def test_opening_imports_no_adapter_and_writes_nothing(tmp_path):
    script = """
import sys
from vocabfree.stores.resolve import open_store
open_store("a"), open_store("qdrant+file://b")
print(sorted({"vocabfree_adapters", "faiss", "qdrant_client"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[]"
    assert list(tmp_path.iterdir()) == []
