"""`vocabfree classify`."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import anyio
from typer import Option

from vocabfree.cli import options
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.progress import progress
from vocabfree.results import Classification, Failure
from vocabfree.tasks.classifier import Classifier
from vocabfree.tasks.namer import Recipe

LAYOUT = Layout[Classification](
    {"label": 28, "score": 6, "broader": 30},
    lambda result: [result.label, f"{result.score:.2f}{'' if result.confident else ' ?'}", ", ".join(result.broader)],
    lambda result: result.model_dump(exclude={"source", "index", "error"}),
)


def classify(
    paths: options.Paths,
    collection: Annotated[bool, Option("--collection", help="Find one vocabulary for all the images.")] = False,
    granularity: options.GranularityOption = "auto",
    as_json: options.AsJson = False,
    report: options.ReportFile = None,
    csv: options.CsvFile = None,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    bank: options.Bank = True,
    memory: options.Memory = True,
    exclude: options.Exclude = None,
    method: Annotated[Recipe, Option(help="cased and uppercased are the paper's recipes, over a store.")] = "default",
    templates: Annotated[list[str] | None, Option("--template", help="Such as 'a photo of a {}'.")] = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Give each image a name."""
    classifier = Classifier.open(
        method=method,
        granularity=granularity,
        store=store,
        namespace=namespace,
        domains=domains,
        bank=bank,
        memory=memory,
        exclude=exclude or (),
        templates=templates,
        model=model,
        device=device,
    )
    files = options.image_files(paths)

    async def run() -> None:
        async with classifier:
            await announce_new_store(store)
            results = _as_collection(classifier, files) if collection else classifier.stream(files)
            await print_results(reported(results, report, csv, files), len(files), LAYOUT, as_json)

    anyio.run(run)


async def _as_collection(classifier: Classifier, files: list[Path]) -> AsyncIterator[Classification | Failure]:
    with progress("Encoding", len(files)) as advance:
        results = await classifier.classify_collection(files, on_progress=advance)
    for result in results:
        yield result
