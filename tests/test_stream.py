"""Streams and concurrent calls, under asyncio and trio, with a stand-in encoder."""

import asyncio
import gc
import io
import itertools
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import numpy as np
import pytest
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import Classifier, Failure, ImageError, ImageNotFoundError, ModelError, SettingsError, VocabfreeError
from vocabfree.runtime.process import cpu_threads
from vocabfree.tasks import engine

pytestmark = pytest.mark.anyio

WINDOW = 24  # the images that a stream has under way with the stand-in


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def encoder():
    with standing_in() as stand_in:
        yield stand_in


@pytest.fixture
def classifier(encoder):
    return Classifier.open(model=encoder.name, memory=False)


@pytest.fixture
def no_collector():
    """Cleaning up must not wait for the garbage collector."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def folder(tmp_path):
    for number in range(40):
        Image.fromarray(picture(number)).save(tmp_path / f"{number:03}.png")
    return tmp_path


class Endless:
    """A source that counts what is taken from it."""

    def __init__(self):
        self.taken, self.cleaned_up = 0, False

    def plain(self):
        for self.taken in itertools.count(1):
            yield picture(self.taken)

    async def eager(self):
        try:
            for image in self.plain():
                yield image
        finally:
            await anyio.lowlevel.checkpoint()
            self.cleaned_up = True

    async def stalled(self):
        yield picture(0)
        await anyio.sleep_forever()


async def each(items):
    for item in items:
        await anyio.lowlevel.checkpoint()
        yield item


async def collected(stream):
    with anyio.fail_after(60):
        return [item async for item in stream]


async def until(condition):
    with anyio.fail_after(10):
        while not condition():  # noqa: ASYNC110 - threads change the condition
            await anyio.sleep(0.005)


def tasks():
    return {task.id for task in anyio.get_running_tasks()}


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "vocabfree"]


def labels(items):
    return [item.label for item in items]


@pytest.mark.parametrize("source", [list, iter, each])
async def test_a_stream_gives_what_single_calls_give_in_order(classifier, source):
    images = list(map(picture, range(WINDOW + 6)))
    alone = [await classifier.classify(image) for image in images]
    items = await collected(classifier.stream(source(images)))
    assert len(set(labels(alone))) > 10
    assert labels(items) == labels(alone)
    assert [item.score for item in items] == pytest.approx([result.score for result in alone], abs=1e-4)
    assert [item.index for item in items] == list(range(len(images)))


@pytest.mark.parametrize("source", [list, iter, each])
async def test_no_images_give_no_items(classifier, source):
    assert await collected(classifier.stream(source([]))) == []


@pytest.mark.parametrize("spelled", [str, lambda path: path])
async def test_a_folder_is_walked(classifier, folder, spelled):
    items = await collected(classifier.stream(spelled(folder)))
    assert [item.source for item in items] == sorted(map(str, folder.iterdir()))


class Late(io.BytesIO):
    def __init__(self, data):
        super().__init__(data)
        self.may_be_read = threading.Event()

    def read(self, *size):
        assert self.may_be_read.wait(20)
        return super().read(*size)


@pytest.mark.parametrize("ordered", [True, False])
async def test_a_slow_image_is_overtaken_only_if_that_is_allowed(classifier, encoder, folder, ordered):
    late = Late((folder / "000.png").read_bytes())
    stream = classifier.stream([late, picture(1), picture(2)], ordered=ordered)
    if ordered:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: _then(until(lambda: sum(encoder.batches) == 2), late.may_be_read.set))
            assert [item.index for item in await collected(stream)] == [0, 1, 2]
    else:
        assert {(await anext(stream)).index, (await anext(stream)).index} == {1, 2}
        late.may_be_read.set()
        assert [item.index for item in await collected(stream)] == [0]


async def _then(waiting, action):
    await waiting
    action()


async def test_half_a_jpeg_among_100_good_files_is_one_failure_in_its_place(classifier, folder):
    broken = folder / "half.jpg"
    Image.fromarray(np.tile(picture(0), (20, 20, 1))).save(broken)
    broken.write_bytes(broken.read_bytes()[: broken.stat().st_size // 2])
    images = [folder / "000.png"] * 50 + [broken] + [folder / "001.png"] * 50
    items = await collected(classifier.stream(images))
    assert [item.source for item in items] == list(map(str, images))
    assert [item.index for item in items if item.error] == [50]
    assert "half.jpg" in str(items[50].error)


async def test_every_kind_of_bad_image_is_an_item(classifier, tmp_path):
    bad = [tmp_path / "missing.jpg", tmp_path, b"", b"text", np.zeros((2, 2, 7)), None, 3, "a\0b"]
    *failures, last = await collected(classifier.stream([*bad, picture(0)]))
    assert [type(item) for item in failures] == [Failure] * len(bad)
    assert all(isinstance(item.error, ImageError) for item in failures)
    assert isinstance(failures[0].error, ImageNotFoundError)
    assert last.error is None


async def test_a_file_name_that_is_not_utf8_is_kept(classifier, folder):
    good, missing = (os.fsdecode(bytes(folder) + name) for name in (b"/caf\xe9.png", b"/th\xe9.png"))
    try:
        (folder / "000.png").rename(good)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    result, failure = await collected(classifier.stream([good, missing]))
    assert (result.source, failure.source) == (good, missing)
    assert (await collected(classifier.stream(folder)))[-1].source == good
    assert result.label == (await classifier.classify(good)).label
    assert json.loads(json.dumps(result.model_dump()))["source"] == good
    assert "th" in str(failure.error).encode().decode()


@pytest.mark.parametrize("image", [b"x", memoryview(b"x"), io.BytesIO(), picture(0), Image.new("L", (2, 2)), None, 3])
def test_one_image_is_not_a_stream(image):
    with pytest.raises(SettingsError, match="in a list"):
        Classifier.open().stream(image)


async def test_a_stack_of_arrays_is_a_stream(classifier):
    assert len(await collected(classifier.stream(np.stack([picture(0), picture(1)])))) == 2


@pytest.mark.parametrize("source", [iter, each])
async def test_a_source_may_reuse_its_array_and_close_its_files(classifier, folder, source):
    def refilled():
        frame = picture(0)
        for number in range(10):
            frame[:] = picture(number)
            yield frame

    def opened():
        for path in sorted(folder.iterdir())[:10]:
            with path.open("rb") as file:
                yield file

    expected = labels(await collected(classifier.stream(list(map(picture, range(10))))))
    assert labels(await collected(classifier.stream(source(refilled())))) == expected
    assert labels(await collected(classifier.stream(source(opened())))) == expected


@pytest.mark.parametrize("source", [iter, each])
async def test_a_sources_error_comes_after_the_results_before_it(classifier, source):
    def failing():
        yield from map(picture, range(3))
        raise KeyError("the camera is gone")

    stream = classifier.stream(source(failing()))
    assert [(await anext(stream)).index for _ in range(3)] == [0, 1, 2]
    with pytest.raises(KeyError, match="camera"):
        await anext(stream)
    assert await collected(stream) == []


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_source_that_was_cancelled_does_not_pass_for_finished(classifier):
    async def cancelled():
        yield picture(0)
        raise asyncio.CancelledError

    with pytest.raises(VocabfreeError, match="cancelled"):
        await collected(classifier.stream(cancelled()))


async def test_the_encoders_error_is_raised_and_the_next_call_works(classifier, encoder, monkeypatch):
    def fail(*_, **__):
        raise ModelError("broken")

    with monkeypatch.context() as patch:
        patch.setattr(encoder, "encode_images", fail)
        with pytest.raises(ModelError, match="broken"):
            await collected(classifier.stream(Endless().plain()))
        await until(lambda: not workers())
    assert (await classifier.classify(picture(0))).label


async def test_results_flow_while_the_source_waits_for_them(classifier):
    send, receive = anyio.create_memory_object_stream(1)
    with send, receive, anyio.fail_after(20):
        async with classifier.stream(receive) as stream:
            for number in range(3):
                await send.send(picture(number))
                assert (await anext(stream)).index == number
        await send.send(picture(3))  # it is still its owner's to close


async def test_a_source_may_hold_a_task_group(classifier):
    async def source():
        with suppress(BaseExceptionGroup):
            async with anyio.create_task_group() as group:
                group.start_soon(anyio.sleep_forever)
                for image in Endless().plain():
                    yield image

    before = tasks()
    async with classifier.stream(source()) as stream:
        for _ in range(2 * WINDOW):
            await anext(stream)
    await until(lambda: tasks() <= before)


@pytest.mark.parametrize("kind", ["plain", "eager"])
async def test_look_ahead_is_bounded(classifier, kind):
    source = Endless()
    async with classifier.stream(getattr(source, kind)()) as stream:
        for consumed in range(1, 100):
            await anext(stream)
            if consumed % 20 == 1:
                await until(lambda: not workers())
            assert source.taken <= consumed + 2 * WINDOW


async def test_decoding_goes_on_while_the_encoder_works(classifier, encoder):
    source = Endless()
    encoder.gate.clear()
    async with classifier.stream(source.plain()) as stream, anyio.create_task_group() as group:
        group.start_soon(stream.__anext__)
        await until(lambda: source.taken >= 2 * encoder.batch_size * encoder.parallel_calls)
        encoder.gate.set()
    await until(lambda: max(encoder.batches) > 1)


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

    for name in ("load_encoder", "load_bank", "decode"):
        watch(engine, name)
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


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_stream_may_outlive_its_loop(classifier, backend):
    stream = classifier.stream(Endless().stalled())
    assert anyio.run(stream.__anext__, backend=backend).index == 0
    del stream
    assert anyio.run(classifier.classify, picture(0), backend=backend).label
