"""`vocabfree captions`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from vocabfree.classification.classifier import Classifier, Recipe
from vocabfree.cli.options import MODEL, AsJson, OneDomain, RequiredStore, ToDomain, command
from vocabfree.cli.output import counted, print_json, print_row, say
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.knowledge.captions import check_domains
from vocabfree.knowledge.spool import spooled
from vocabfree.progress import progress

app = Typer(help="Teach a domain with text.", no_args_is_help=True)

_FILES = "TXT, CSV, TSV, JSON Lines, COCO JSON or Parquet, gzipped or not. A table has caption and, optionally, label."


@command(app, "namespace", *MODEL)
async def add(
    files: Annotated[list[Path], Argument(metavar="FILE...", help=_FILES)],
    store: RequiredStore,
    domain: ToDomain = None,
    method: Annotated[Recipe, Option(help="The method whose name vectors are made now, not at first use.")] = "default",
    **options: Any,
) -> None:
    """Add the captions in files. After an interruption, run it again: it goes on where it stopped."""
    with spooled(files) as spool:
        await announce_new_store(store)
        async with Classifier.open(store=store, method=method, **options) as task:
            with progress("Captions", spool.counts.total()) as advance:
                added = await task.add_captions(spool.captions, domain=domain, on_progress=advance)
    domains = list(spool.counts) if domain is None else [domain]
    where = domains[0] if len(domains) == 1 else f"{len(domains):,} domains"
    known = counted(spool.counts.total() - added, "was", "were")
    say(f"Added {counted(added, 'caption')} to {where}; {known} there already.")


@command(app, "namespace", name="list")
async def list_(
    store: RequiredStore,
    domain: OneDomain = None,
    count: Annotated[bool, Option("--count", help="Only the number of captions in each domain.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print the stored captions."""

    def show(fields: dict[str, str | int | None]) -> None:
        print_json(fields) if as_json else print_row([str(value or "") for value in fields.values()], [16, 24])

    opened = await existing_store(store)
    async with Classifier.open(store=opened, **options) as task:
        if count:
            await check_domains(opened, options["namespace"], None if domain is None else [domain])
            for name, number in sorted((await task.domains()).items()):
                if domain in (None, name):
                    show({"domain": name, "captions": number})
        else:
            async for each in task.list_captions(domain=domain):
                show({"domain": each.domain, "label": each.label, "caption": each.text})


@command(app, "namespace")
async def remove(
    store: RequiredStore,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="The captions to remove.")] = None,
    domain: Annotated[str | None, Option(help="The domain to remove them from, or, with no file, to remove.")] = None,
    **options: Any,
) -> None:
    """Remove a whole domain, or the captions in files."""
    with spooled(files) if files else nullcontext() as spool:
        async with Classifier.open(store=await existing_store(store), **options) as task:
            removed = await task.remove_captions(spool.captions if spool else None, domain=domain)
            say(f"Removed {counted(removed, 'caption')}.")


@command(app, "namespace")
async def export(
    file: Annotated[Path, Argument(help="Its extension names the format: csv, tsv, jsonl or parquet.")],
    store: RequiredStore,
    domain: OneDomain = None,
    **options: Any,
) -> None:
    """Write the stored captions to a file."""
    async with Classifier.open(store=await existing_store(store), **options) as task:
        say(f"Wrote {counted(await task.export_captions(file, domain=domain), 'caption')} to {file}.")
