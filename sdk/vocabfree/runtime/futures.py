"""Joining threads' futures without a thread or a task to wait on them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


def fan_out(first: Future[A], split: Callable[[A], Sequence[Future[B]]], join: Callable[[A, list[B]], C]) -> Future[C]:
    """When `first` is done, start the parts that `split` makes of it, and `join` their results.

    The first error is the result. Cancelling the result drops whatever has not begun.
    """
    joined: Future[C] = Future()

    def fail(error: BaseException) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            joined.set_exception(error)

    def start_parts(_: Future[A]) -> None:
        try:
            whole = first.result()
            parts = split(whole)
        except BaseException as error:
            fail(error)
            return
        finished = count()

        def on_part(_: object) -> None:
            if next(finished) == len(parts):
                try:
                    joined.set_result(join(whole, [part.result() for part in parts]))
                except BaseException as error:
                    fail(error)

        joined.add_done_callback(lambda _: [part.cancel() for part in parts])
        for part in parts:
            part.add_done_callback(on_part)
        on_part(None)  # counts as one more, so that no parts at all are joined too

    joined.add_done_callback(lambda _: first.cancel())
    first.add_done_callback(start_parts)
    return joined
