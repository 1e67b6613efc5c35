"""The folder store among processes: shared, forked, killed, short of disk, and without the right to write."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from vocabfree.stores.protocol import Partition, VectorSpace
from vocabfree_adapters.folder import FolderStore

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")]

CAPTIONS = Partition("", "captions")
PRELUDE = """
import os, sys, anyio, numpy as np
from vocabfree.arrays import unit
from vocabfree.errors import *
from vocabfree.stores.protocol import *
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

store, captions = FolderStore(sys.argv[1], tuning=Tuning(exact_rows=200)), Partition("", "captions")
vector = lambda n: unit(np.random.default_rng(n).standard_normal(8, np.float32))
bind = lambda: anyio.run(store.bind, VectorSpace("test", 8, "Test"))
put = lambda *numbers: anyio.run(store.put, captions, [Record(record_id(str(n)), vector(n), {"n": n}) for n in numbers])
find = lambda n: anyio.run(store.search, captions, vector(n)[None], 1)[0][0].record.payload["n"]
say = lambda *words: print(*words, flush=True)
"""


def start(folder, script):
    command = [sys.executable, "-c", PRELUDE + script, str(folder)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def finish(process):
    try:
        output, _ = process.communicate("\n", timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0
    return output.split()


async def stored(folder):
    """The numbers in the store, which its counts and its search must agree on."""
    store = FolderStore(folder)
    numbers = sorted(record.payload["n"] for record in (await store.scan(CAPTIONS, limit=10**6)).records)
    [hits] = await store.search(CAPTIONS, np.eye(8, dtype=np.float32)[:1], 10**6)
    assert sorted(hit.record.payload["n"] for hit in hits) == numbers
    assert await store.counts(CAPTIONS) == {"": len(numbers)}
    await store.aclose()
    return numbers


async def test_processes_create_and_fill_one_store_at_once(tmp_path):
    script = """
import faiss
say("ready"); input(); bind()
for n in range({}, {} + 200, 10):
    put(*range(n, n + 10))
    assert find(n) == n
"""
    workers = [start(tmp_path / "new", script.format(first, first)) for first in (0, 200, 400)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    for worker in workers:
        finish(worker)
    assert await stored(tmp_path / "new") == list(range(600))


def test_a_small_store_never_imports_faiss(tmp_path):
    assert finish(start(tmp_path, 'bind(); put(1, 2); say(find(2), "faiss" in sys.modules)')) == ["2", "False"]


async def test_a_forked_child_goes_on_after_its_parent_has_closed_the_store(tmp_path):
    script = """
import signal, threading
bind(); put(*range(300)); find(0)
stop = threading.Event()
def keep_busy():
    while not stop.is_set():
        find(1)
thread = threading.Thread(target=keep_busy); thread.start()
to_child, to_parent = os.pipe(), os.pipe()
if os.fork() == 0:
    signal.alarm(50)
    put(300); os.write(to_parent[1], b"."); os.read(to_child[0], 1)
    put(*range(301, 400)); say(find(399), find(400))
    os._exit(0)
stop.set(); thread.join(); os.read(to_parent[0], 1)
put(400); anyio.run(store.aclose); os.write(to_child[1], b"."); os.wait()
"""
    assert finish(start(tmp_path, script)) == ["399", "400"]
    assert await stored(tmp_path) == list(range(401))


async def test_a_kill_loses_nothing_acknowledged_and_leaves_no_half_write(tmp_path):
    script = """
bind()
for n in range(sum(anyio.run(store.counts, captions).values()), 10**6, 30):
    put(*range(n, n + 30)); say(n + 30)
"""
    for pause in (0.0, 0.03, 0.2, 0.3):
        with start(tmp_path, script) as worker:
            output = worker.stdout.readline()
            time.sleep(pause)  # noqa: ASYNC251
            worker.kill()
            acknowledged = int((output + worker.stdout.read()).split()[-1])
        assert await stored(tmp_path) in (list(range(acknowledged)), list(range(acknowledged + 30)))


async def test_a_write_that_does_not_fit_is_an_error_and_loses_nothing(tmp_path):
    script = """
import resource
bind(); put(*range(100))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
try:
    put(*range(100, 3000))
except StoreError as error:
    say("space" in str(error), find(99))
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
put(100)
"""
    assert finish(start(tmp_path, script)) == ["True", "99"]
    assert await stored(tmp_path) == list(range(101))


@pytest.mark.parametrize("room", [0, 20_000, 40_000])
async def test_a_store_on_a_full_disk_opens_and_is_read(tmp_path, room):
    script = f"""
import resource
bind(); put(*range(100)); anyio.run(store.aclose)
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, resource.RLIM_INFINITY))
bind(); say(find(7))
for write in (lambda: put(*range(100, 199)), lambda: anyio.run(store.clear, captions)):
    try:
        write()
    except StoreError as error:
        say("space" in str(error), find(99))
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
put(100)
"""
    assert finish(start(tmp_path, script)) == ["7", "True", "99", "True", "99"]
    assert await stored(tmp_path) == list(range(101))


async def test_a_read_only_folder_is_searched_and_follows_its_writer():
    """Root may write anywhere, so the reader becomes another user, once it has imported what it needs."""
    script = """
bind(); put(*range(300)); find(0); anyio.run(store.aclose)
os.chmod(store.path, 0o555)
if os.getuid() == 0:
    os.setuid(65534)
bind(); say(anyio.run(store.writable), find(7))
for write in (lambda: put(300), lambda: anyio.run(store.clear, captions)):
    try:
        write()
    except ReadOnlyStoreError:
        say("refused")
input(); say(anyio.run(store.counts, captions)[""])
"""
    with tempfile.TemporaryDirectory() as name, start(name, script) as reader:
        assert [reader.stdout.readline() for _ in range(3)] == ["False 7\n", "refused\n", "refused\n"]
        Path(name).chmod(0o755)  # noqa: ASYNC240
        writer = FolderStore(name)
        await writer.bind(VectorSpace("test", 8, "Test"))
        await writer.delete(CAPTIONS, [record.id for record in (await writer.scan(CAPTIONS, limit=5)).records])
        assert finish(reader) == ["295"]
        await writer.aclose()
