"""The few things that need asyncio's or trio's own API, which anyio does not wrap."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio
import anyio.lowlevel

R = TypeVar("R")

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


async def result_of(future: Future[R]) -> R:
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
