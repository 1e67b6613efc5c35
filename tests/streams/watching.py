"""Sources to stream from, and ways to watch what a stream does."""

import itertools
import threading

import anyio

from stand_in import picture

WINDOW = 24  # the images that a stream has under way with the stand-in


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
