"""`vocabfree examples`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from vocabfree.classification.classifier import Classifier
from vocabfree.cli.options import MODEL, AsJson, OneDomain, RequiredStore, ToDomain, command
from vocabfree.cli.output import counted, print_json, print_row, say
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.knowledge.examples import read_examples
from vocabfree.pipeline.teaching import ExamplesReport
from vocabfree.progress import progress

app = Typer(help="Teach things with photos of them.", no_args_is_help=True)

_SOURCES = "A folder with a folder of photos for each label, or a table with the columns file and label."


@command(app, "namespace", "profile", *MODEL)
async def add(
    sources: Annotated[list[Path], Argument(metavar="FOLDER|TABLE...", help=_SOURCES)],
    store: RequiredStore,
    domain: ToDomain = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Add example photos, and report those that look wrong. Photos that are there already are not encoded again."""
    examples = [example for source in sources for example in read_examples(source)]
    await announce_new_store(store)
    async with Classifier.open(store=store, **options) as task:
        with progress("Examples", len(examples)) as advance:
            report = await task.add_examples(examples, domain=domain, on_progress=advance)
    print_report(report, as_json)


def print_report(report: ExamplesReport, as_json: bool) -> None:
    """Exits with 1 if any photo failed."""
    print_json(report.model_dump(mode="json")) if as_json else _say_report(report)
    if report.failures:
        raise Exit(1)


def _say_report(report: ExamplesReport) -> None:
    say(f"Added {counted(report.added, 'example')}; {counted(report.unchanged, 'was', 'were')} there already.")
    for failure in report.failures:
        say(str(failure.error))
    for each in report.conflicts:
        say(f"{each.example} was given as both '{each.label}' and '{each.other}'. It is kept as '{each.label}'.")
    for each in report.mislabelled:
        say(f"{each.example} is labelled '{each.label}', but looks like '{each.other}'.")
    for one, other in report.confusable:
        say(f"'{one}' and '{other}' cannot be told apart. Add photos that show the difference.")


@command(app, "namespace", name="list")
async def list_(store: RequiredStore, domain: OneDomain = None, as_json: AsJson = False, **options: Any) -> None:
    """Print the stored examples."""
    async with Classifier.open(store=await existing_store(store), **options) as task:
        async for each in task.list_examples(domain=domain):
            print_json(each.model_dump()) if as_json else print_row([each.domain, each.label, each.name], [16, 32])


@command(app, "namespace")
async def remove(
    store: RequiredStore,
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Names or ids, as list prints them.")] = None,
    label: Annotated[str | None, Option(help="Only examples of this label.")] = None,
    domain: OneDomain = None,
    **options: Any,
) -> None:
    """Remove the examples that fit all that is given."""
    async with Classifier.open(store=await existing_store(store), **options) as task:
        say(f"Removed {counted(await task.remove_examples(names, label=label, domain=domain), 'example')}.")


@command(app, "namespace")
async def export(
    file: Annotated[Path, Argument(help="A CSV file. Beside the photos, `examples add` reads it again.")],
    store: RequiredStore,
    domain: OneDomain = None,
    **options: Any,
) -> None:
    """Write the examples' names and labels to a table. `store copy` copies their vectors."""
    async with Classifier.open(store=await existing_store(store), **options) as task:
        say(f"Wrote {counted(await task.export_examples(file, domain=domain), 'example')} to {file}.")
