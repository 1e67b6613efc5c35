"""Results for any number of images, with a bounded number under way.

A stream is a class rather than a generator, and its work is threads' futures rather than tasks. So it can be left at
any point, under asyncio or trio, with nothing to unwind.
"""

import os
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from itertools import islice, takewhile
from typing import Any, Self

import anyio
import anyio.lowlevel

from vocabfree.errors import ImageError, SettingsError
from vocabfree.pipeline.engine import EncodedImage, Job, ViewPlan
from vocabfree.pipeline.intake import Images as Images
from vocabfree.pipeline.intake import Intake
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Failure
from vocabfree.runtime.loops import blocking

_FINISHED_AT_ONCE = 32  # few enough that making their results never holds the event loop for long


class Stream[R]:
    """One result or `Failure` for each image, for `async for` or `for`. Dropping or closing it stops the work."""

    def __init__(
        self,
        images: Images,
        namer: Callable[[], Awaitable[Namer]],
        plan: Callable[[Namer], Awaitable[ViewPlan[Any]]],
        finish: Callable[[Namer, list[EncodedImage[Any]]], Awaitable[Sequence[R]]],
        ordered: bool,
    ) -> None:
        self._intake: Intake[Any] | None = None
        if _is_one_image(images) or not isinstance(images, Iterable | AsyncIterable | os.PathLike):
            raise SettingsError(
                f"images must be a folder or an iterable of images, not this {type(images).__name__}. "
                "Put a single image in a list."
            )
        self._images, self._namer, self._plan, self._finish, self._ordered = images, namer, plan, finish, ordered
        self._ready: deque[R | Failure] = deque()
        self._closed = self._will_be_closed = False
        self._turn = anyio.Lock()  # several tasks may share out one stream's items

    def __iter__(self) -> Iterator[R | Failure]:
        return blocking(self._next, self.aclose)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> R | Failure:
        try:
            async with self._turn:
                return await self._next()
        except anyio.get_cancelled_exc_class():
            # The traceback keeps this object alive for as long as anyone keeps the cancelled task.
            if self._intake and not self._will_be_closed:
                self._intake.abandon_source()
            raise

    async def __aenter__(self) -> Self:
        self._will_be_closed = True
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._closed = True
        if self._intake:
            await self._intake.aclose()

    def __del__(self) -> None:
        if self._intake:
            self._intake.close()

    async def _next(self) -> R | Failure:
        if self._intake is None and not self._closed:
            namer = await self._namer()
            plan = await self._plan(namer)
            self._intake = None if self._closed else Intake(self._images, namer.engine, plan)
        try:
            if self._intake and not self._closed:
                await self._fill(self._intake)
        except Exception:
            await self.aclose()
            raise
        if self._closed:
            raise StopAsyncIteration
        return self._ready.popleft()

    async def _fill(self, intake: Intake[Any]) -> None:
        await intake.top_up()
        while not self._ready:
            if jobs := self._done(intake.jobs):
                self._ready.extend(await self._results(jobs))
                # They leave only now, so that a cancelled call loses no image.
                intake.drop(jobs)
            elif intake.end is not None and not intake.jobs:
                raise intake.end
            else:
                await intake.change()

    def _done[K](self, jobs: Iterable[Job[K]]) -> list[Job[K]]:
        select = takewhile if self._ordered else filter
        return list(islice(select(lambda job: job.encoded.done(), jobs), _FINISHED_AT_ONCE))

    async def _results[K](self, jobs: list[Job[K]]) -> list[R | Failure]:
        errors = [job.encoded.exception() for job in jobs]
        encoded = [
            job.encoded.result() for job, error in zip(jobs, errors, strict=True) if not isinstance(error, ImageError)
        ]
        results = iter(await self._finish(await self._namer(), encoded) if encoded else ())
        return [
            Failure(source=job.source, index=job.position, error=error)
            if isinstance(error, ImageError)
            else next(results)
            for job, error in zip(jobs, errors, strict=True)
        ]


class Listing[R]:
    """Results that need no images, for `async for` or `for`."""

    def __init__(self, items: AsyncGenerator[R, None]) -> None:
        self._items = items

    def __iter__(self) -> Iterator[R]:
        return blocking(self.__anext__, self.aclose)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> R:
        return await anext(self._items)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._items.aclose()


def _is_one_image(images: object) -> bool:
    """Bytes, files and arrays are iterable too, and an array's rows would pass for images."""
    shape = tuple(getattr(images, "shape", ()))
    is_picture = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
    return is_picture or isinstance(images, bytes | bytearray | memoryview) or hasattr(images, "read")
