"""What a stream gives for each kind of source, and how far ahead it reads."""

import asyncio
import io
import json
import os
import threading
from contextlib import suppress

import anyio
import numpy as np
import pytest
from PIL import Image

from stand_in import picture
from streams.watching import WINDOW, Endless, collected, each, labels, tasks, until, workers
from vocabfree import Classifier, Failure, ImageError, ImageNotFoundError, ModelError, SettingsError, VocabfreeError

pytestmark = pytest.mark.anyio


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
