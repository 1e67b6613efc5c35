"""`vocabfree memory`."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, TypeVar

import anyio
import typer
from typer import Option

from vocabfree.cli import options
from vocabfree.cli.output import print_json, print_line, print_row, printable
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.tasks.classifier import Classifier
from vocabfree.tasks.memory import LabelMemory
from vocabfree.tasks.memory_partitions import MemoryPartitions

app = typer.Typer(help="Inspect and steer the label memory.", no_args_is_help=True)

T = TypeVar("T")


@app.command("list")
def list_(store: options.RequiredStore, as_json: options.AsJson = False, namespace: options.Namespace = "") -> None:
    """Print the pins, the corrections and the names of remembered images."""

    async def show(partitions: MemoryPartitions) -> None:
        async for each in partitions.entries():
            if as_json:
                print_json(each.model_dump(mode="json"))
            else:
                name = f"{each.label} (for {each.instead_of})" if each.instead_of else each.label
                print_row([each.kind, f"{each.time:%Y-%m-%d %H:%M}", name], [11, 16])

    _on_partitions(store, namespace, show)


@app.command()
def pin(
    name: str,
    store: options.RequiredStore,
    instead_of: Annotated[list[str] | None, Option(help="Another name to replace. Can be repeated.")] = None,
    namespace: options.Namespace = "",
    model: options.Model = DEFAULT_MODEL,
) -> None:
    """Always say NAME for its synonyms."""
    names = _on_memory(store, namespace, model, lambda memory: memory.pin(name, instead_of=instead_of or ()))
    print_line(printable(f"{name} now stands for: {', '.join(names)}."))


@app.command()
def unpin(name: str, store: options.RequiredStore, namespace: options.Namespace = "") -> None:
    """Undo a pin."""
    was_pinned = _on_partitions(store, namespace, lambda partitions: partitions.unpin(name))
    print_line(printable(f"{name} is no longer pinned." if was_pinned else f"{name} was not pinned."))


@app.command()
def correct(
    image: Path,
    label: str,
    store: options.RequiredStore,
    namespace: options.Namespace = "",
    model: options.Model = DEFAULT_MODEL,
) -> None:
    """Give an image its right label. Its copies follow."""
    _on_memory(store, namespace, model, lambda memory: memory.correct(image, label))
    print_line(printable(f"{image} is now {label}."))


@app.command()
def forget(
    image: Path, store: options.RequiredStore, namespace: options.Namespace = "", model: options.Model = DEFAULT_MODEL
) -> None:
    """Remove what is remembered of one image."""
    anyio.run(existing_store, store)
    print_line(f"Removed {_on_memory(store, namespace, model, lambda memory: memory.forget(image)):,} entries.")


@app.command()
def clear(
    store: options.RequiredStore,
    everything: Annotated[bool, Option("--everything", help="Pins and corrections too.")] = False,
    namespace: options.Namespace = "",
) -> None:
    """Forget every remembered image."""
    removed = _on_partitions(store, namespace, lambda partitions: partitions.clear(everything=everything))
    print_line(f"Removed {removed:,} entries.")


def _on_memory(store: str, namespace: str, model: str, work: Callable[[LabelMemory], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Classifier.open(store=store, namespace=namespace, model=model) as classifier:
            await announce_new_store(store)
            return await work(classifier.memory)

    return anyio.run(run)


def _on_partitions(store: str, namespace: str, work: Callable[[MemoryPartitions], Awaitable[T]]) -> T:
    """For work that needs no model."""

    async def run() -> T:
        async with aclosing(await existing_store(store)) as opened:
            return await work(MemoryPartitions(opened, namespace))

    return anyio.run(run)
