"""Writing results to a web page, a CSV file or both."""

import os
import threading
from collections.abc import AsyncIterable, Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import anyio
import anyio.to_thread

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.pipeline.results import Item
from vocabfree.reporting.page import PageWriter
from vocabfree.reporting.sheet import SheetWriter
from vocabfree.runtime.files import replacing_own, writing
from vocabfree.tables import PathLike


class Report:
    """Takes results inside `async with`, in flat memory. The files appear when the block ends without an error.

    Entering the block checks the paths. Only an earlier report or an empty file is replaced, and never one of `inputs`.
    An earlier report is kept, with an error, if no image could be read.
    Each of a tagger's `labels` gets a column of scores in the CSV file.
    """

    def __init__(
        self,
        *,
        html: PathLike | None = None,
        csv: PathLike | None = None,
        labels: Iterable[str] | None = None,
        inputs: Iterable[PathLike] = (),
    ) -> None:
        if html is None and csv is None:
            raise SettingsError("Say where the report goes: html=, csv= or both.")
        self._html, self._csv, self._inputs = html, csv, inputs
        self._labels = () if labels is None else checked_labels(labels)
        self._writers: dict[Path, PageWriter | SheetWriter] = {}
        self._has_results = False
        self._files = ExitStack()
        self._lock = threading.Lock()

    async def __aenter__(self) -> Self:
        await self._in_turn(self._open)
        return self

    async def add(self, item: Item, image: ImageSource | None = None) -> None:
        """The page's picture is read from the result's `source`. Give `image` if that is not the path of a file."""
        await self._in_turn(lambda: self._add(item, image))

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            with anyio.CancelScope(shield=True):
                await self._in_turn(self._finish)
        else:  # no awaiting, since an abandoned generator may be what is unwinding
            with self._lock, suppress(SettingsError):  # the block's own error is the one to raise
                self._writers = {}
                self._files.__exit__(kind, error, traceback)

    async def _in_turn(self, work: Callable[[], None]) -> None:
        def locked() -> None:
            with self._lock:
                work()

        await anyio.to_thread.run_sync(locked)

    def _open(self) -> None:
        page, sheet = (None if path is None else Path(os.path.realpath(path)) for path in (self._html, self._csv))
        if page == sheet:
            raise SettingsError(f"The page and the CSV file cannot both be {page}. Give each its own name.")
        inputs, writers = list(self._inputs), dict[Path, PageWriter | SheetWriter]()
        self._has_results = False
        with ExitStack() as files:
            for path, kind in ((page, PageWriter), (sheet, SheetWriter)):
                if path:
                    files.enter_context(writing(path))
                    draft = replacing_own(path, "earlier report", kind.wrote, is_empty=self._is_empty, inputs=inputs)
                    file = files.enter_context(draft)
                    writers[path] = PageWriter(file) if kind is PageWriter else SheetWriter(file, self._labels)
            self._files, self._writers = files.pop_all(), writers

    def _add(self, item: Item, image: ImageSource | None) -> None:
        if not self._writers:
            raise SettingsError("A Report takes results only inside `async with`.")
        if not isinstance(item, Item):
            raise SettingsError(f"A report takes results and failures, not a {type(item).__name__}.")
        for path, writer in self._writers.items():
            with writing(path):
                writer.add(item, image)
        self._has_results |= not item.error

    def _is_empty(self) -> bool:
        return not self._has_results

    def _finish(self) -> None:
        writers, self._writers = self._writers, {}
        with self._files:
            for path, writer in writers.items():
                with writing(path):
                    writer.finish()


async def write_report(
    items: Iterable[Item] | AsyncIterable[Item],
    *,
    html: PathLike | None = None,
    csv: PathLike | None = None,
    labels: Iterable[str] | None = None,
) -> None:
    """Write a stream or a list of results, as `Report` does."""
    async with Report(html=html, csv=csv, labels=labels) as report:
        if isinstance(items, AsyncIterable):
            async for item in items:
                await report.add(item)
        else:
            for item in items:
                await report.add(item)
