"""Printing results as they come, as a table or as JSON Lines, and writing them to reports."""

import errno
import json
import os
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

from vocabfree.errors import SettingsError
from vocabfree.pipeline.results import Failure, Item, Result
from vocabfree.progress import progress
from vocabfree.reporting.keywords import write_keywords
from vocabfree.reporting.report import Report


class Layout[R: Result](NamedTuple):
    """How a command shows a result, apart from its source."""

    columns: Mapping[str, int]  # each heading with its width
    cells: Callable[[R], Sequence[str]]


def printable(text: str) -> str:
    """File names and captions must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def print_line(line: str) -> None:
    """Exits quietly with 1 once the reader has gone, as `head` does after ten lines."""
    try:
        print(line, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL.
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail too
        raise typer.Exit(1) from None


def say(message: str) -> None:
    print_line(printable(message))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_json(fields: Mapping[str, Any]) -> None:
    print_line(json.dumps(fields))


def print_row(cells: Sequence[str], widths: Sequence[int], *, bold: bool = False) -> None:
    """The last cell needs no width."""
    line = "  ".join(printable(cell).ljust(width) for cell, width in zip(cells, [*widths, 0], strict=False))
    print_line(typer.style(line.rstrip(), bold=True) if bold and sys.stdout.isatty() else line.rstrip())


def print_scores(scores: Mapping[str, float], as_json: bool) -> None:
    if as_json:
        print_json(scores)
    else:
        for name, value in scores.items():
            print_row([name, str(round(value, 1))], [20])


def reported[T: Item](
    items: AsyncIterable[T],
    html: Path | None,
    csv: Path | None,
    inputs: Sequence[Path | None],
    labels: Sequence[str] | None = None,
    xmp: bool = False,
) -> AsyncIterable[T]:
    """The same items, written to `--report`, `--csv` and `--xmp` on their way. Paths are checked before the first."""
    if html or csv:
        items = _in_report(items, Report(html=html, csv=csv, labels=labels, inputs=filter(None, inputs)))
    return written(items, write_keywords, "got no keywords") if xmp else items


async def _in_report[T: Item](items: AsyncIterable[T], report: Report) -> AsyncIterator[T]:
    async with report:
        async for item in items:
            await report.add(item)
            yield item


async def written[T: Item](
    items: AsyncIterable[T], write: Callable[[T], Awaitable[object]], missed: str
) -> AsyncIterator[T]:
    """The same items. One that cannot be written does not stop the others, and the command exits with 1 at the end."""
    failures = 0
    async for item in items:
        try:
            await write(item)
        except SettingsError as error:
            failures += 1
            typer.echo(printable(str(error)), err=True)
        yield item
    if failures:
        typer.echo(f"{failures:,} of the images {missed}.", err=True)
        raise typer.Exit(1)


async def print_results[R: Result](
    items: AsyncIterable[R | Failure], total: int, layout: Layout[R], as_json: bool
) -> None:
    """Exits with 1 at the end if any image failed."""
    widths, failures, count = list(layout.columns.values()), 0, 0
    with progress("Images", total) as advance:
        async for item in items:
            if not as_json and not count:
                print_row([*layout.columns, "file"], widths, bold=True)
            if isinstance(item, Failure):
                failures += 1
                if as_json:
                    print_json({"source": item.source, "error": str(item.error)})
                else:
                    print_row([str(item.error)], [])
            elif as_json:
                print_json({"source": item.source, **item.model_dump(exclude={"source", "index", "error"})})
            else:
                print_row([*layout.cells(item), item.source or ""], widths)
            count += 1
            advance(1)
    if failures:
        typer.echo(f"{failures} of {count} images could not be read.", err=True)
        raise typer.Exit(1)
