"""Several tasks, calls and event loops at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from stand_in import picture
from streams.watching import WINDOW, collected, each, labels, until
from vocabfree import Classifier
from vocabfree.pipeline import engine
from vocabfree.runtime.process import cpu_threads
from vocabfree.taxonomy.bank import Bank

pytestmark = pytest.mark.anyio


async def test_tasks_may_share_out_one_stream(classifier):
    stream, indices = classifier.stream(list(map(picture, range(40)))), []

    async def consume():
        indices.extend(item.index for item in await collected(stream))

    async with anyio.create_task_group() as group:
        for _ in range(3):
            group.start_soon(consume)
    assert sorted(indices) == list(range(40))


async def test_concurrent_calls_share_batches_and_some_may_be_cancelled(classifier, encoder):
    expected = labels(await collected(classifier.stream(list(map(picture, range(50))))))
    encoder.batches.clear()
    encoder.gate.clear()
    found, scopes = {}, [anyio.CancelScope() for _ in range(50)]

    async def call(number):
        with scopes[number]:
            found[number] = (await Classifier.open(model=encoder.name).classify(picture(number))).label

    async with anyio.create_task_group() as group:
        for number in range(50):
            group.start_soon(call, number)
        await until(lambda: len(encoder.batches) == encoder.parallel_calls)  # the loop turns while they are encoded
        await anyio.sleep(0.2)
        for scope in scopes[::5]:
            scope.cancel()
        await anyio.wait_all_tasks_blocked()
        encoder.gate.set()
    assert found == {number: expected[number] for number in range(50) if number % 5}
    assert max(encoder.batches) == encoder.batch_size
    assert sum(encoder.batches) < 50


async def test_concurrent_calls_are_decoded_no_faster_than_they_are_encoded(classifier, encoder, monkeypatch):
    decodes, decode = [], engine.decode
    monkeypatch.setattr(engine, "decode", lambda *arguments: decodes.append(1) or decode(*arguments))
    encoder.gate.clear()
    async with anyio.create_task_group() as group:
        for number in range(500):
            group.start_soon(classifier.classify, picture(number))
        await until(lambda: len(decodes) >= 2 * encoder.batch_size * encoder.parallel_calls)
        await anyio.sleep(0.3)
        group.cancel_scope.cancel()
    assert len(decodes) <= WINDOW + max(2, cpu_threads())


async def test_the_model_is_never_run_or_loaded_on_the_loop(classifier, encoder, monkeypatch):
    threads = set()

    def watch(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: threads.add((name, threading.get_ident())) or real(*a, **k))

    for name in ("load_encoder", "decode"):
        watch(engine, name)
    watch(Bank, "__init__")
    watch(encoder, "encode_images")
    await classifier.classify(picture(0))
    assert len({name for name, _ in threads}) == 4
    assert threading.get_ident() not in {thread for _, thread in threads}


def test_one_classifier_serves_several_loops_at_once(classifier):
    images = list(map(picture, range(20)))

    def stream_under(backend):
        return labels(anyio.run(lambda: collected(classifier.stream(each(images))), backend=backend))

    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(stream_under, ["asyncio", "trio"] * 2)
    assert len(first) == 20
    assert others == [first] * 3
