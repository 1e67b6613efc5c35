"""`vocabfree store`."""

from contextlib import aclosing
from typing import Annotated, Any

import typer
from typer import Argument, Option

from vocabfree.cli.options import RequiredStore, command
from vocabfree.cli.output import counted, print_row, printable, say
from vocabfree.errors import StoreError
from vocabfree.pipeline.copying import copy_store
from vocabfree.progress import progress
from vocabfree.stores.protocol import Partition, Store
from vocabfree.stores.resolve import open_store

app = typer.Typer(help="Inspect, copy and re-embed stores.", no_args_is_help=True)


async def _exists(store: Store) -> bool:
    return await store.space() is not None or bool(await store.counts(Partition("", "captions")))


async def announce_new_store(location: str | None) -> None:
    """The location may be mistyped. A URL is not shown, since it may hold a password."""
    if location is not None and not await _exists(open_store(location)):
        where = "that URL" if "://" in location else printable(location)
        typer.echo(f"There is no store at {where}, so a new one is being created.", err=True)


async def existing_store(location: str) -> Store:
    """A mistyped location must not pass for an empty store."""
    store = open_store(location)
    if not await _exists(store):
        await store.aclose()
        raise StoreError("There is no store at that location. Check it, or make one by adding captions or images.")
    return store


@command(app)
async def info(store: RequiredStore) -> None:
    """Print a store's encoder, and how much it holds."""
    async with aclosing(await existing_store(store)) as opened:
        space = await opened.space()
        say(f"Encoder: {space.model} ({space.identity})" if space else "Encoder: not recorded")
        print_row(["namespace", "kind", "records"], [20, 12], bold=True)
        for partition in sorted(await opened.shelves()):
            print_row([*partition, f"{sum((await opened.counts(partition)).values()):,}"], [20, 12])


@command(app, "device")
async def copy(
    source: Annotated[str, Argument(help="The store to read. It is never changed.")],
    target: Annotated[str, Argument(help="The store to make or to add to.")],
    model: Annotated[str | None, Option(help="Encode the captions again with this model.")] = None,
    **options: Any,
) -> None:
    """Copy a store to another folder or kind of store, or re-embed it. An interrupted copy resumes."""
    async with aclosing(await existing_store(source)) as opened, aclosing(open_store(target)) as destination:
        await announce_new_store(target)
        with progress("Records") as advance:
            copied = await copy_store(opened, destination, model=model, on_progress=advance, **options)
    say(f"Copied {counted(copied.records, 'record')}.")
    if copied.left_behind:
        say(f"{copied.left_behind:,} examples, corrections, memories and indexed images were not: they need pixels.")
