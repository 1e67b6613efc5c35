"""Taking a stream's images from their source, a bounded number ahead of its results."""

import os
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from itertools import islice

import anyio
import anyio.lowlevel

from vocabfree.errors import VocabfreeError
from vocabfree.images.sources import ImageSource, find_images
from vocabfree.pipeline.engine import Engine, Job, ViewPlan
from vocabfree.runtime.loops import any_done, detach, from_any_thread
from vocabfree.runtime.workers import in_thread

type Images = Iterable[ImageSource] | AsyncIterable[ImageSource] | str | os.PathLike[str]


class Intake[K]:
    """Takes images from their source and starts them. It never refers to its stream, which can then be collected."""

    def __init__(self, images: Images, engine: Engine, plan: ViewPlan[K]) -> None:
        self.jobs: deque[Job[K]] = deque()
        self.end: BaseException | None = None  # what to raise once the jobs are done
        self._engine, self._plan, self._window = engine, plan, engine.window(plan)
        self._count = 0
        self._lent: Job[K] | None = None
        self._lends = not isinstance(images, Sequence)
        self._changed = anyio.Event()
        self._room = anyio.Event()
        self._stop_feeding: Callable[[], None] = lambda: None
        self._feeding = anyio.CancelScope()
        self._awaits_source = False
        self._feeding_ended = anyio.Event()
        self._images: Iterator[ImageSource] = iter(())
        if isinstance(images, str | os.PathLike):
            images = _walk(images)
        self._is_fed = isinstance(images, AsyncIterable)
        if isinstance(images, AsyncIterable):
            source = aiter(images)
            self._stop_feeding = from_any_thread(self._interrupt_feeding)
            detach(lambda: self._feed(source))
        else:
            self._images = iter(images)
            self._feeding_ended.set()

    async def top_up(self) -> None:
        self._room.set()
        while not self._is_fed and self.end is None and len(self.jobs) < self._window:
            await self._let_go()
            try:
                if self.end is None:
                    self._start(next(self._images))
            except Exception as error:
                self.end = StopAsyncIteration() if isinstance(error, StopIteration) else error
            if self.jobs and self.jobs[0].encoded.done():  # a slow source must not hold back a result
                break

    async def change(self) -> None:
        await self._changed.wait()
        self._changed = anyio.Event()

    def drop(self, jobs: list[Job[K]]) -> None:
        positions = {job.position for job in jobs}
        self.jobs = deque(job for job in self.jobs if job.position not in positions)

    def abandon_source(self) -> None:
        """End the task that reads the source, if there is one. The images under way still get their results."""
        if self._is_fed and self.end is None:
            self.end = VocabfreeError(
                "The stream was cancelled, and has let go of its source. To go on after a timeout, use it as "
                "`async with task.stream(images) as stream`."
            )
            self._stop_feeding()

    def close(self) -> None:
        self.end = StopAsyncIteration()
        self._stop_feeding()
        while self.jobs:
            self.jobs.pop().encoded.cancel()

    async def aclose(self) -> None:
        self.close()
        await self._feeding_ended.wait()

    async def _feed(self, images: AsyncIterator[ImageSource]) -> None:
        """An async source gets a task, since results must flow while it waits."""
        end: BaseException = VocabfreeError("The source of the images was cancelled before its end.")
        try:
            with self._feeding:
                async with _closing(images):
                    while self.end is None:
                        await self._feed_one(images)
        except Exception as error:  # StopAsyncIteration too
            end = error
        finally:
            self.end = self.end or end
            self._feeding_ended.set()
            self._notify()

    async def _feed_one(self, images: AsyncIterator[ImageSource]) -> None:
        self._awaits_source = True
        image = await anext(images)
        self._awaits_source = False
        if self.end is None:
            self._start(image)
            await self._let_go()
        while self.end is None and len(self.jobs) >= self._window:
            self._room = anyio.Event()
            await self._room.wait()

    def _interrupt_feeding(self) -> None:
        """Cancelling would cut a generator's own cleaning up short, so it is done only to one that is waiting."""
        self._room.set()
        if self._awaits_source:
            self._feeding.cancel()

    def _start(self, image: ImageSource) -> None:
        job = self._engine.start(image, self._plan, self._count)
        job.encoded.add_done_callback(from_any_thread(self._notify))
        self.jobs.append(job)
        self._count += 1
        self._lent = job if self._lends and not isinstance(image, str | os.PathLike | bytes) else None

    async def _let_go(self) -> None:
        """A generator may close the file, or refill the array, that it last gave."""
        await (any_done(self._lent.decoded) if self._lent else anyio.lowlevel.checkpoint())

    def _notify(self) -> None:
        self._changed.set()


def _closing(images: AsyncIterator[ImageSource]) -> AbstractAsyncContextManager[object]:
    """A generator is unwound in the task that ran it. Other iterators stay their owner's to close."""
    return aclosing(images) if isinstance(images, AsyncGenerator) else nullcontext()


async def _walk(folder: str | os.PathLike[str]) -> AsyncIterator[ImageSource]:
    paths = find_images(folder)
    while chunk := await in_thread("files", lambda: list(islice(paths, 256))):
        for path in chunk:
            yield path
