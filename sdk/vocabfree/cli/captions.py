"""`vocabfree captions`."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import anyio
import typer
from typer import Argument, Option

from vocabfree.captions.caption import Caption
from vocabfree.captions.partition import DEFAULT_DOMAIN, check_domains
from vocabfree.captions.spool import spooled
from vocabfree.cli import options
from vocabfree.cli.output import print_json, print_line, print_row, printable
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.progress import progress
from vocabfree.tasks.classifier import Classifier
from vocabfree.tasks.namer import Recipe

app = typer.Typer(help="Teach a domain with text.", no_args_is_help=True)

_FILES = "TXT, CSV, TSV, JSON Lines, COCO JSON or Parquet, gzipped or not. A table has caption and, optionally, label."
OneDomain = Annotated[str | None, Option(help="Only this domain.")]


@app.command()
def add(
    files: Annotated[list[Path], Argument(metavar="FILE...", help=_FILES)],
    store: options.RequiredStore,
    domain: Annotated[
        str | None, Option(help=f"The group to add them to. Without it, an export's own, or else '{DEFAULT_DOMAIN}'.")
    ] = None,
    namespace: options.Namespace = "",
    method: Annotated[Recipe, Option(help="The method whose name vectors are made now, not at first use.")] = "default",
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Add the captions in files. After an interruption, run it again: it goes on where it stopped."""

    async def run(captions: Iterable[Caption], total: int) -> int:
        await announce_new_store(store)
        async with Classifier.open(store=store, namespace=namespace, method=method, model=model, device=device) as task:
            with progress("Captions", total) as advance:
                return await task.add_captions(captions, domain=domain, on_progress=advance)

    with spooled(files) as spool:
        added = anyio.run(run, spool.captions, spool.counts.total())
    domains = list(spool.counts) if domain is None else [domain]
    where = printable(domains[0]) if len(domains) == 1 else f"{len(domains):,} domains"
    print_line(f"Added {added:,} captions to {where}; {spool.counts.total() - added:,} were there already.")


@app.command("list")
def list_(
    store: options.RequiredStore,
    domain: OneDomain = None,
    count: Annotated[bool, Option("--count", help="Only the number of captions in each domain.")] = False,
    as_json: options.AsJson = False,
    namespace: options.Namespace = "",
) -> None:
    """Print the stored captions."""

    async def run() -> None:
        opened = await existing_store(store)
        async with Classifier.open(store=opened, namespace=namespace) as task:
            if count:
                if domain is not None:
                    await check_domains(opened, namespace, [domain])
                for name, number in sorted((await task.domains()).items()):
                    if domain in (None, name):
                        show({"domain": name, "captions": number})
            else:
                async for each in task.list_captions(domain=domain):
                    show({"domain": each.domain, "label": each.label, "caption": each.text})

    def show(fields: dict[str, str | int | None]) -> None:
        print_json(fields) if as_json else print_row([str(value or "") for value in fields.values()], [16, 24])

    anyio.run(run)


@app.command()
def remove(
    store: options.RequiredStore,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="The captions to remove.")] = None,
    domain: Annotated[str | None, Option(help="The domain to remove them from, or, with no file, to remove.")] = None,
    namespace: options.Namespace = "",
) -> None:
    """Remove a whole domain, or the captions in files."""

    async def run(captions: Iterable[Caption] | None) -> int:
        async with Classifier.open(store=await existing_store(store), namespace=namespace) as task:
            return await task.remove_captions(captions, domain=domain)

    with spooled(files) if files else nullcontext() as spool:
        print_line(f"Removed {anyio.run(run, spool.captions if spool else None):,} captions.")


@app.command()
def export(
    file: Annotated[Path, Argument(help="Its extension names the format: csv, tsv, jsonl or parquet.")],
    store: options.RequiredStore,
    domain: OneDomain = None,
    namespace: options.Namespace = "",
) -> None:
    """Write the stored captions to a file."""

    async def run() -> int:
        async with Classifier.open(store=await existing_store(store), namespace=namespace) as task:
            return await task.export_captions(file, domain=domain)

    print_line(f"Wrote {anyio.run(run):,} captions to {printable(str(file))}.")
