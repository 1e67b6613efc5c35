"""Joining threads' futures without a thread or a task to wait on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any


def fan_out[A, B, C](
    first: Future[A], split: Callable[[A], Sequence[Future[B]]], join: Callable[[A, list[B]], C]
) -> Future[C]:
    """When `first` is done, start the parts that `split` makes of it, and `join` their results.

    The first error is the result. Cancelling the result drops whatever has not begun.
    """
    joined: Future[C] = Future()

    def fail(error: BaseException) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            joined.set_exception(error)

    def start_parts(done: Future[A]) -> None:
        try:
            whole = done.result()
            parts = list(split(whole))
        except BaseException as error:
            fail(error)
            return
        finished, last = count(), len(parts)

        def on_part(_: object) -> None:
            if next(finished) == last and not joined.done():
                try:
                    joined.set_result(join(whole, [part.result() for part in parts]))
                except BaseException as error:
                    fail(error)

        for part in parts:
            part.add_done_callback(on_part)
        joined.add_done_callback(partial(_let_go, parts))
        on_part(None)  # counts as one more, so that no parts at all are joined too

    joined.add_done_callback(partial(_let_go, [first]))
    first.add_done_callback(start_parts)
    return joined


def _let_go(futures: list[Future[Any]], _: object) -> None:
    """A future keeps its callbacks, so without this, pixels and vectors would lie in cycles until a full collection."""
    while futures:
        futures.pop().cancel()
