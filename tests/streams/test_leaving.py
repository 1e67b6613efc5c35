"""Leaving, closing and cancelling a stream."""

import asyncio
import itertools
from contextlib import suppress

import anyio
import pytest

from stand_in import picture
from streams.watching import WINDOW, Endless, collected, each, tasks, until, workers
from vocabfree import VocabfreeError

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("kind", ["plain", "eager", "stalled", "folder"])
@pytest.mark.parametrize("way", ["break", "raise", "cancel"])
async def test_leaving_early_leaks_no_task_or_thread(classifier, folder, no_collector, kind, way):
    await classifier.classify(picture(0))
    source, before = Endless(), tasks()

    async def leave():
        with anyio.CancelScope() as scope, suppress(KeyError):
            async for _ in classifier.stream(folder if kind == "folder" else getattr(source, kind)()):
                if way == "break":
                    break
                if way == "raise":
                    raise KeyError
                scope.cancel()

    await leave()
    await until(lambda: tasks() <= before and not workers())
    assert source.taken <= 2 * WINDOW + 1


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("kind", ["plain", "eager", "stalled"])
async def test_cancelling_an_asyncio_task_leaks_nothing(classifier, encoder, no_collector, kind):
    before = tasks()
    task = asyncio.create_task(collected(classifier.stream(getattr(Endless(), kind)())))
    await until(lambda: encoder.batches)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    await until(lambda: tasks() <= before and not workers())


async def test_closing_lets_a_generator_clean_up_before_it_returns(classifier):
    source, before = Endless(), tasks()
    async with classifier.stream(source.eager()) as stream:
        await anext(stream)
    assert source.cleaned_up
    assert tasks() <= before
    assert await collected(stream) == []


async def test_closing_drops_the_work_that_has_not_begun(classifier, encoder):
    encoder.gate.clear()
    stream = classifier.stream(list(map(picture, range(100))))
    async with anyio.create_task_group() as group:
        group.start_soon(collected, stream)
        await until(lambda: len(encoder.batches) == encoder.parallel_calls)
        await stream.aclose()
    encoder.gate.set()
    await until(lambda: not workers())
    assert len(encoder.batches) == encoder.parallel_calls


@pytest.mark.parametrize("turns", [0, 1, 3, 10, 30, 100, 300])
async def test_another_task_may_close_a_stream_at_any_moment(classifier, turns):
    before, stream = tasks(), classifier.stream(Endless().eager())
    async with anyio.create_task_group() as group:
        group.start_soon(collected, stream)
        for _ in range(turns):
            await anyio.sleep(0.0001)
        await stream.aclose()
    assert tasks() <= before


@pytest.mark.parametrize("source", [list, iter, each])
async def test_a_timeout_on_one_item_loses_no_image(classifier, source):
    stream, indices = classifier.stream(source(list(map(picture, range(30))))), []
    patience = itertools.cycle([0, 0.0005, 0.002, 0.01, 1])
    async with stream:
        with suppress(StopAsyncIteration):
            while True:
                with anyio.move_on_after(next(patience)):
                    indices.append((await anext(stream)).index)
    assert indices == list(range(30))


async def test_a_stream_that_gave_up_its_source_does_not_pass_for_finished(classifier):
    before, stream = tasks(), classifier.stream(Endless().stalled())
    await anext(stream)
    with anyio.move_on_after(0.01):
        await anext(stream)
    await until(lambda: tasks() <= before)
    with pytest.raises(VocabfreeError, match="async with"):
        await anext(stream)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_stream_may_outlive_its_loop(classifier, backend):
    stream = classifier.stream(Endless().stalled())
    assert anyio.run(stream.__anext__, backend=backend).index == 0
    del stream
    assert anyio.run(classifier.classify, picture(0), backend=backend).label
