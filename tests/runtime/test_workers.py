import threading
import weakref
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

import anyio
import numpy as np
import pytest

from vocabfree import SettingsError
from vocabfree.runtime import process
from vocabfree.runtime.futures import fan_out
from vocabfree.runtime.process import Recent, cpu_threads, once_per_process
from vocabfree.runtime.products import inner_products
from vocabfree.runtime.workers import Batcher, in_thread, loaded, submit, works_alone


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


def test_what_waits_is_batched_and_what_is_cancelled_is_dropped():
    batches, started, gate = [], threading.Event(), threading.Event()

    def double(items):
        batches.append(items)
        started.set()
        gate.wait(20)
        return [2 * item for item in items]

    batcher = Batcher(double, size=3, threads=1)
    futures = [batcher.submit(0)]
    started.wait(20)
    futures += map(batcher.submit, range(1, 6))
    futures.pop(2).cancel()
    gate.set()
    assert [future.result(20) for future in futures] == [0, 2, 6, 8, 10]
    assert batches == [[0], [1, 3, 4], [5]]


@pytest.mark.parametrize(("bad", "error"), [("raises", KeyError), ("loses a result", ValueError)])
def test_a_failed_batch_leaves_the_batcher_working(bad, error):
    batcher = Batcher(lambda items: {"good": items, "loses a result": []}[items[0]], size=1, threads=1)
    assert isinstance(batcher.submit(bad).exception(20), error)
    assert batcher.submit("good").result(20) == "good"


def test_parts_are_joined_in_order_whenever_they_finish():
    first, parts = Future(), [Future(), Future()]
    joined = fan_out(first, lambda _: parts, lambda whole, results: (whole, results))
    first.set_result("image")
    parts[1].set_result("b")
    assert not joined.done()
    parts[0].set_result("a")
    assert joined.result(0) == ("image", ["a", "b"])


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_at_either_stage_is_the_result(failing):
    stages = [Future(), Future()]
    joined = fan_out(stages[0], lambda _: stages[1:], lambda *_: None)
    if failing:
        stages[0].set_result(None)
    stages[failing].set_exception(KeyError())
    assert isinstance(joined.exception(0), KeyError)


def test_cancelling_reaches_parts_that_are_made_later():
    first, part = Future(), Future()
    joined = fan_out(first, lambda _: [part], lambda *_: None)
    first.set_running_or_notify_cancel()
    joined.cancel()
    first.set_result(None)
    with pytest.raises(CancelledError):
        part.result(0)


@pytest.mark.anyio
async def test_a_threads_result_and_error_reach_the_loop():
    assert await in_thread("test", threading.get_ident) != threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        await in_thread("test", divmod, 1, 0)


@pytest.mark.anyio
async def test_concurrent_loads_share_one_failure_and_a_later_one_tries_again():
    attempts, errors, gate = [], [], threading.Event()

    def load():
        attempts.append(1)
        gate.wait(20)
        if len(attempts) == 1:
            raise ConnectionError
        return "model"

    async def call():
        with pytest.raises(ConnectionError) as raised:
            await loaded(load)
        errors.append(raised.value)

    async with anyio.create_task_group() as group:
        with anyio.move_on_after(0.01):  # the first caller gives up, and the others must not suffer
            await loaded(load)
        for _ in range(20):
            group.start_soon(call)
        await anyio.wait_all_tasks_blocked()
        gate.set()
    assert (len(errors), len(attempts)) == (20, 1)
    assert [await loaded(load), await loaded(load), len(attempts)] == ["model", "model", 2]


def test_concurrent_first_calls_get_one_result():
    together = threading.Barrier(4)
    make = once_per_process(lambda _: threading.Event().wait(0.02) or object())

    def call(key):
        together.wait(20)
        return make(key)

    with ThreadPoolExecutor(4) as pool:
        a, also_a, b, also_b = pool.map(call, "aabb")
    assert a is also_a is not b is also_b


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "10000000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_keep_within_a_containers_limit(monkeypatch, tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(process, "_CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("VOCABFREE_THREADS", raising=False)
    assert cpu_threads() == cores
    monkeypatch.setenv("VOCABFREE_THREADS", "5")
    assert cpu_threads() == 5


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count_is_named(monkeypatch, value):
    monkeypatch.setenv("VOCABFREE_THREADS", value)
    with pytest.raises(SettingsError, match="VOCABFREE_THREADS"):
        cpu_threads()


@pytest.mark.parametrize("shape", [(0,), (1,), (5,), (2100,), (2, 3), ()])
def test_inner_products_are_the_matrix_product(shape):
    random = np.random.default_rng(0)
    queries, vectors = random.standard_normal((*shape, 8), np.float32), random.standard_normal((1000, 8), np.float32)
    np.testing.assert_allclose(inner_products(queries, vectors), queries @ vectors.T, atol=1e-5, strict=True)


def test_a_finished_fan_out_frees_its_parts_at_once():
    stages = [Future(), Future()]
    joined = fan_out(stages[0], lambda _: stages[1:], lambda *_: None)
    for stage in stages:
        stage.set_result(np.zeros(1))
    arrays = [weakref.ref(stage.result()) for stage in stages]
    del stage
    stages.clear()
    assert (joined.done(), [each() for each in arrays]) == (True, [None, None])


def test_recent_results_are_made_once_and_errors_are_not_kept():
    recent, made = Recent(2), []

    def get(key):
        return recent.get(key, lambda: made.append(key) or 1 / key)

    assert list(map(get, [1, 2, 1, 4, 1, 2])) == [1, 0.5, 1, 0.25, 1, 0.5]
    assert made == [1, 2, 4, 2]
    with pytest.raises(ZeroDivisionError):
        get(0)
    assert recent.get(0, lambda: "tried again") == "tried again"


def test_a_worker_knows_whether_it_is_alone(monkeypatch):
    monkeypatch.setattr("vocabfree.runtime.workers._working_threads", once_per_process(set))  # without other tests'
    started, gate = threading.Event(), threading.Event()
    busy = submit("one lane", lambda: started.set() or gate.wait(20))
    started.wait(20)
    assert not submit("another", works_alone).result()
    gate.set()
    busy.result()
    assert submit("another", works_alone).result()
