"""A stream in a plain `for`."""

import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from stand_in import picture


def test_with_no_event_loop(classifier, folder):
    (folder / "005.png").write_text("damaged")
    items = list(classifier.stream(folder))
    assert [(each.index, bool(each.error)) for each in items] == [(number, number == 5) for number in range(40)]


@pytest.mark.anyio
async def test_inside_a_running_loop_as_in_a_notebook(classifier, folder):
    assert [each.label for each in classifier.stream(folder)] == [
        each.label async for each in classifier.stream(folder)
    ]


def test_the_source_may_be_tied_to_the_thread_or_be_another_stream(classifier, folder):
    with closing(sqlite3.connect(":memory:")) as database:
        paths = (path for (path,) in database.execute("SELECT ?", [str(folder / "001.png")]))
        assert [each.error for each in classifier.stream(paths)] == [None]
    assert len(list(classifier.stream(each.source for each in classifier.stream(folder)))) == 40


def test_leaving_the_loop_closes_the_source_and_an_error_of_the_source_is_raised(classifier):
    closed = []

    async def pictures(count):
        try:
            for number in range(count):
                yield picture(number)
            raise ConnectionError
        finally:
            closed.append(count)

    for _ in classifier.stream(pictures(10**9)):
        break
    with pytest.raises(ConnectionError):
        list(classifier.stream(pictures(2)))
    assert closed == [10**9, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_wait(classifier, encoder, folder, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    items = iter(classifier.stream(folder))
    next(items)
    encoder.gate.clear()
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        list(classifier.stream(folder))
    encoder.gate.set()
    assert len(list(items)) == 39
