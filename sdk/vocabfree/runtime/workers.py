"""Worker threads that belong to no event loop, so that every loop in a process can share them."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio

from vocabfree.runtime.loops import any_done, result_of
from vocabfree.runtime.process import cpu_threads, once_per_process

_THREAD_NAME = "vocabfree"
_SECONDS_TO_FINISH_LOADING = 3

_loads: dict[Hashable, Future[Any]] = {}


class Batcher[T, R]:
    """Runs `work` on batches of whatever is waiting. Threads start on demand and end when nothing waits."""

    def __init__(self, work: Callable[[list[T]], Sequence[R]], *, size: int, threads: int, daemon: bool = False):
        self._work, self._size, self._threads, self._daemon = work, size, threads, daemon
        self._waiting: deque[tuple[T, Future[R]]] = deque()
        self._running = 0
        self._lock = threading.Condition()

    def submit(self, item: T) -> Future[R]:
        future: Future[R] = Future()
        with self._lock:
            self._waiting.append((item, future))
            if self._running < self._threads:
                threading.Thread(target=self._drain, name=_THREAD_NAME, daemon=self._daemon).start()
                self._running += 1
        return future

    def wait_for_room(self) -> None:
        """Block while enough is waiting to keep every thread busy."""
        with self._lock:
            self._lock.wait_for(lambda: len(self._waiting) < 2 * self._size * self._threads)

    def _drain(self) -> None:
        while batch := self._take():
            items, futures = zip(*batch, strict=True)
            try:
                with _working():
                    finished = list(zip(futures, self._work(list(items)), strict=True))
            except BaseException as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for future, result in finished:
                    future.set_result(result)

    def _take(self) -> list[tuple[T, Future[R]]]:
        with self._lock:
            fair_share = min(self._size, -(-len(self._waiting) // self._threads))
            batch: list[tuple[T, Future[R]]] = []
            while self._waiting and len(batch) < fair_share:
                item, future = self._waiting.popleft()
                if future.set_running_or_notify_cancel():
                    batch.append((item, future))
            if not batch:
                self._running -= 1
            self._lock.notify_all()
            return batch


@once_per_process
def _working_threads() -> set[int]:
    return set()


@contextmanager
def _working() -> Iterator[None]:
    _working_threads().add(threading.get_ident())
    try:
        yield
    finally:
        _working_threads().discard(threading.get_ident())


def works_alone() -> bool:
    """Whether no other worker is busy, so that this thread's work may spread over the cores."""
    return _working_threads() <= {threading.get_ident()}


@once_per_process
def _callers(lane: Hashable) -> Batcher[Callable[[], Any], Any]:
    # A download must not hold up Ctrl-C, and the cache is safe to abandon at any moment.
    return Batcher(lambda calls: [calls[0]()], size=1, threads=max(2, cpu_threads()), daemon=lane == "loading")


@atexit.register
def _let_loading_finish() -> None:
    """A daemon thread that returns from ONNX Runtime or torch while Python shuts down aborts the process."""
    deadline = time.monotonic() + _SECONDS_TO_FINISH_LOADING
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))


def submit[R](lane: Hashable, function: Callable[..., R], *args: Any) -> Future[R]:
    """Call `function` in a thread. Each lane has its own queue, so that short work never waits behind long."""
    return _callers(lane).submit(partial(function, *args))


async def in_thread[R](lane: str, function: Callable[..., R], *args: Any) -> R:
    return await result_of(submit(lane, function, *args))


async def loaded[R](load: Callable[..., R], *args: object) -> R:
    """The result of a `once_per_process` function: made in a thread the first time, and at hand after that.

    Concurrent callers share one attempt, and its error. The next call after an error tries again.
    """
    key = (os.getpid(), load, args)
    attempt: Future[R] | None = _loads.get(key)
    if attempt is None or (attempt.done() and attempt.exception()):
        attempt = _loads[key] = submit("loading", load, *args)
    if not attempt.done():
        await any_done(attempt)
    return attempt.result()


async def concurrently[T, R](work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """A result for each item, in order. The first error cancels the rest, and is raised as itself."""
    results: dict[int, R] = {}

    async def run(place: int) -> None:
        results[place] = await work(items[place])

    try:
        async with anyio.create_task_group() as group:
            for place in range(len(items)):
                group.start_soon(run, place)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return [results[place] for place in range(len(items))]
