"""`vocabfree tag`."""

from pathlib import Path
from typing import Annotated

import anyio
from typer import Option

from vocabfree.cli import options
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.labels import read_labels
from vocabfree.tagging.results import Tagging
from vocabfree.tasks.tagger import Tagger

LAYOUT = Layout[Tagging](
    {"tags": 72},
    lambda result: [", ".join(f"{tag.label} {tag.score:.2f}" for tag in result.tags) or "-"],
    lambda result: result.model_dump(include={"tags", "scores"}),
)


def tag(
    paths: options.Paths,
    labels: Annotated[Path | None, Option(help="A file with one label a line. Without it, tags are found.")] = None,
    as_json: options.AsJson = False,
    report: options.ReportFile = None,
    csv: options.CsvFile = None,
    store: options.OptionalStore = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Give each image every tag that it shows."""
    given = read_labels(labels) if labels else None
    tagger = Tagger.open(labels=given, store=store, model=model, device=device)
    files = options.image_files(paths)

    async def run() -> None:
        async with tagger:
            results = reported(tagger.stream(files), report, csv, [*files, labels], given)
            await print_results(results, len(files), LAYOUT, as_json)

    anyio.run(run)
