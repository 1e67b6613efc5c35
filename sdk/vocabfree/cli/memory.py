"""`vocabfree memory`."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from vocabfree.classification.classifier import Classifier
from vocabfree.cli.options import AsJson, RequiredStore, command
from vocabfree.cli.output import counted, print_json, print_row, say
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.knowledge.memory import MemoryRecords

app = Typer(help="Inspect and steer the label memory.", no_args_is_help=True)


@command(app, "namespace", name="list")
async def list_(store: RequiredStore, as_json: AsJson = False, **options: Any) -> None:
    """Print the pins, the corrections and the names of remembered images."""
    async with _records(store, **options) as records:
        async for each in records.entries():
            name = f"{each.label} (for {each.instead_of})" if each.instead_of else each.label
            row = [each.kind, f"{each.time:%Y-%m-%d %H:%M}", name]
            print_json(each.model_dump(mode="json")) if as_json else print_row(row, [11, 16])


@command(app, "namespace", "model")
async def pin(
    name: str,
    store: RequiredStore,
    instead_of: Annotated[list[str] | None, Option(help="Another name to replace. Can be repeated.")] = None,
    **options: Any,
) -> None:
    """Always say NAME for its synonyms."""
    await announce_new_store(store)
    async with Classifier.open(store=store, **options) as task:
        say(f"{name} now stands for: {', '.join(await task.memory.pin(name, instead_of=instead_of or ()))}.")


@command(app, "namespace")
async def unpin(name: str, store: RequiredStore, **options: Any) -> None:
    """Undo a pin."""
    async with _records(store, **options) as records:
        say(f"{name} is no longer pinned." if await records.unpin(name) else f"{name} was not pinned.")


@command(app, "namespace", "model", "profile")
async def correct(image: Path, label: str, store: RequiredStore, **options: Any) -> None:
    """Give an image its right label. Its copies follow, and so do clear photos of the same thing."""
    await announce_new_store(store)
    async with Classifier.open(store=store, **options) as task:
        await task.memory.correct(image, label)
    say(f"{image} is now {label}.")


@command(app, "namespace", "model", "profile")
async def forget(image: Path, store: RequiredStore, **options: Any) -> None:
    """Remove what is remembered of one image."""
    async with Classifier.open(store=await existing_store(store), **options) as task:
        say(f"Removed {counted(await task.memory.forget(image), 'entry', 'entries')}.")


@command(app, "namespace")
async def clear(
    store: RequiredStore,
    everything: Annotated[bool, Option("--everything", help="Pins and corrections too.")] = False,
    **options: Any,
) -> None:
    """Forget every remembered image."""
    async with _records(store, **options) as records:
        say(f"Removed {counted(await records.clear(everything=everything), 'entry', 'entries')}.")


@asynccontextmanager
async def _records(store: str, namespace: str) -> AsyncIterator[MemoryRecords]:
    """For work that needs no model."""
    async with aclosing(await existing_store(store)) as opened:
        yield MemoryRecords(opened, namespace)
