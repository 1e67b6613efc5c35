"""Results for any number of images, with a bounded number under way.

A stream is a class rather than a generator, and its work is threads' futures rather than tasks. So it can be left at
any point, under asyncio or trio, with nothing to unwind.
"""

import os
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, Generic, Self, TypeAlias, TypeVar

import anyio
import anyio.lowlevel

from vocabfree.errors import ImageError, SettingsError
from vocabfree.images.sources import ImageSource, find_images
from vocabfree.results import Failure
from vocabfree.runtime.loops import any_done, detach, from_any_thread
from vocabfree.runtime.workers import in_thread
from vocabfree.tasks.engine import Engine, Job, Look, Seen
from vocabfree.tasks.namer import Namer

K = TypeVar("K")
R = TypeVar("R")

Images: TypeAlias = Iterable[ImageSource] | AsyncIterable[ImageSource] | str | os.PathLike[str]


class _Intake(Generic[K]):
    """Takes images from their source and starts them. It never refers to its stream, which can then be collected."""

    def __init__(self, images: Images, engine: Engine, look: Look[K]) -> None:
        self.jobs: deque[Job[K]] = deque()
        self.end: BaseException | None = None  # what to raise once the jobs are done
        self._engine, self._look, self._window = engine, look, engine.window(look)
        self._count = 0
        self._lent: Job[K] | None = None
        self._lends = not isinstance(images, Sequence)
        self._changed = anyio.Event()
        self._room = anyio.Event()
        self._stop_feeding: Callable[[], None] = lambda: None
        self._images: Iterator[ImageSource] = iter(())
        if isinstance(images, str | os.PathLike):
            images = _walk(images)
        self._is_fed = isinstance(images, AsyncIterable)
        if isinstance(images, AsyncIterable):
            source = aiter(images)
            self._stop_feeding = detach(lambda: self._feed(source))
        else:
            self._images = iter(images)

    async def top_up(self) -> None:
        self._room.set()
        while not self._is_fed and self.end is None and len(self.jobs) < self._window:
            await self._let_go()
            try:
                self._start(next(self._images))
            except Exception as error:
                self.end = StopAsyncIteration() if isinstance(error, StopIteration) else error
            if self.jobs and self.jobs[0].seen.done():  # a slow source must not hold back a result
                break

    async def change(self) -> None:
        await self._changed.wait()
        self._changed = anyio.Event()

    def close(self) -> None:
        self.end = StopAsyncIteration()
        self._stop_feeding()
        while self.jobs:
            self.jobs.pop().seen.cancel()

    async def _feed(self, images: AsyncIterator[ImageSource]) -> None:
        """An async source gets a task, since results must flow while it waits."""
        end: BaseException = StopAsyncIteration()
        try:
            async for image in images:
                if self.end is not None:
                    return
                self._start(image)
                await self._let_go()
                while len(self.jobs) >= self._window:
                    self._room = anyio.Event()
                    await self._room.wait()
        except Exception as error:
            end = error
        finally:
            self.end = self.end or end
            self._notify()

    def _start(self, image: ImageSource) -> None:
        job = self._engine.start(image, self._look, self._count)
        job.seen.add_done_callback(from_any_thread(self._notify))
        self.jobs.append(job)
        self._count += 1
        self._lent = job if self._lends and not isinstance(image, str | os.PathLike | bytes) else None

    async def _let_go(self) -> None:
        """A generator may close the file, or refill the array, that it last gave."""
        if self._lent:
            await any_done(self._lent.decoded)

    def _notify(self) -> None:
        self._changed.set()


class Stream(Generic[R]):
    """An async iterator of one result or `Failure` for each image. Dropping or closing it stops the work."""

    def __init__(
        self,
        images: Images,
        namer: Callable[[], Awaitable[Namer]],
        look: Callable[[Namer], Awaitable[Look[Any]]],
        finish: Callable[[Namer, list[Seen[Any]]], Awaitable[Sequence[R]]],
        ordered: bool,
    ) -> None:
        self._intake: _Intake[Any] | None = None
        if isinstance(images, bytes | bytearray) or hasattr(images, "read") or not isinstance(images, _SOURCES):
            raise SettingsError(f"images must be a folder or an iterable of images, not {type(images).__name__}.")
        self._images, self._namer, self._look, self._finish, self._ordered = images, namer, look, finish, ordered
        self._ready: deque[R | Failure] = deque()
        self._closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> R | Failure:
        await anyio.lowlevel.checkpoint()
        if self._closed:
            raise StopAsyncIteration
        if self._intake is None:
            namer = await self._namer()
            self._intake = _Intake(self._images, namer.engine, await self._look(namer))
        intake = self._intake
        try:
            await intake.top_up()
            while not self._ready:
                if jobs := self._done(intake.jobs):
                    self._ready.extend(await self._results(jobs))
                    for job in jobs:  # only now, so that a cancelled call loses no image
                        intake.jobs.remove(job)
                elif intake.end is not None and not intake.jobs:
                    raise intake.end
                else:
                    await intake.change()
        except Exception:
            await self.aclose()
            raise
        return self._ready.popleft()

    async def aclose(self) -> None:
        self._closed = True
        self.__del__()

    def __del__(self) -> None:
        if self._intake:
            self._intake.close()

    def _done(self, jobs: Iterable[Job[K]]) -> list[Job[K]]:
        select = takewhile if self._ordered else filter
        return list(select(lambda job: job.seen.done(), jobs))

    async def _results(self, jobs: list[Job[K]]) -> list[R | Failure]:
        errors = [job.seen.exception() for job in jobs]
        seen = [job.seen.result() for job, error in zip(jobs, errors, strict=True) if not isinstance(error, ImageError)]
        results = iter(await self._finish(await self._namer(), seen) if seen else ())
        return [
            Failure(source=job.source, index=job.position, error=error)
            if isinstance(error, ImageError)
            else next(results)
            for job, error in zip(jobs, errors, strict=True)
        ]


_SOURCES = (Iterable, AsyncIterable, os.PathLike)


async def _walk(folder: str | os.PathLike[str]) -> AsyncIterator[ImageSource]:
    paths = find_images(folder)
    while chunk := await in_thread("files", lambda: list(islice(paths, 256))):
        for path in chunk:
            yield path
