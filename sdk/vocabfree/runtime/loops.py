"""The few things that need asyncio's or trio's own API, which anyio does not wrap."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import anyio
import anyio.lowlevel

_detached: set[asyncio.Task[None]] = set()  # asyncio holds its tasks weakly


def from_any_thread(action: Callable[[], object]) -> Callable[..., None]:
    """A function that has the current event loop call `action` soon. It never blocks, and outlives the loop."""
    loop: Any = anyio.lowlevel.current_token().native_token
    schedule = loop.call_soon_threadsafe if isinstance(loop, asyncio.AbstractEventLoop) else loop.run_sync_soon

    def call(*_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            schedule(action)

    return call


async def any_done(*futures: Future[Any]) -> None:
    done = anyio.Event()
    wake = from_any_thread(done.set)
    for future in futures:
        future.add_done_callback(wake)
    await done.wait()


async def result_of[R](future: Future[R]) -> R:
    """Wait for a thread's result. Cancelling drops the work, if it has not begun."""
    try:
        await any_done(future)
    finally:
        future.cancel()
    return future.result()


def detach(run: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Start `run`, which must not raise, outside any task group."""
    loop = anyio.lowlevel.current_token().native_token
    if isinstance(loop, asyncio.AbstractEventLoop):
        task = loop.create_task(run())
        _detached.add(task)
        task.add_done_callback(_detached.discard)
    else:
        import trio

        trio.lowlevel.spawn_system_task(run, context=contextvars.copy_context())


def blocking[R](
    advance: Callable[[], Coroutine[Any, Any, R]], close: Callable[[], Coroutine[Any, Any, None]]
) -> Iterator[R]:
    """An async iterator's items for a plain `for`, from an event loop of their own that runs while one is awaited."""
    loop = asyncio.new_event_loop()
    try:
        with contextlib.suppress(StopAsyncIteration):
            while True:
                yield _run_on(loop, advance())
    finally:
        with contextlib.closing(loop):
            _run_on(loop, _wind_up(close))


def _run_on[R](loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, R]) -> R:
    """In this thread, to which the images' source may be tied, unless it runs a loop already, as a notebook's does."""
    if not _is_in_a_loop():
        return loop.run_until_complete(work)
    task = loop.create_task(work, context=contextvars.Context())  # the caller's may say that this is trio
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _is_in_a_loop() -> bool:
    try:
        anyio.lowlevel.current_token()
    except RuntimeError:
        return False
    return True


async def _wind_up(close: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """After Ctrl-C, the step that was under way is still there."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await close()
    await asyncio.get_running_loop().shutdown_asyncgens()
