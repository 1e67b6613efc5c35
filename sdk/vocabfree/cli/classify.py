"""`vocabfree classify` and `vocabfree demo`."""

from collections.abc import AsyncIterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from vocabfree.classification.classifier import Classifier, Recipe
from vocabfree.cli.options import TASK, AsJson, CsvFile, Paths, ReportFile, command, image_files
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.errors import missing_extra
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Failure
from vocabfree.progress import progress

app = Typer()

_DEMO = ("astronaut.png", "brick.png", "chelsea.png", "coffee.png", "coins.png", "motorcycle_left.png", "rocket.jpg")
LAYOUT = Layout[Classification](
    {"label": 28, "score": 6, "broader": 30},
    lambda result: [result.label, f"{result.score:.2f}{'' if result.confident else ' ?'}", ", ".join(result.broader)],
)


@command(app, *TASK)
async def classify(
    paths: Paths,
    collection: Annotated[bool, Option("--collection", help="Find one vocabulary for all the images.")] = False,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    method: Annotated[Recipe, Option(help="cased and uppercased are the paper's recipes, over a store.")] = "default",
    templates: Annotated[list[str] | None, Option("--template", help="Such as 'a photo of a {}'.")] = None,
    **options: Any,
) -> None:
    """Give each image a name."""
    async with Classifier.open(method=method, templates=templates, **options) as classifier:
        files = image_files(paths)
        await announce_new_store(options.get("store"))
        results = _as_collection(classifier, files) if collection else classifier.stream(files)
        await print_results(reported(results, report, csv, files), len(files), LAYOUT, as_json)


async def _as_collection(classifier: Classifier, files: list[Path]) -> AsyncIterator[Classification | Failure]:
    with progress("Encoding", len(files)) as advance:
        results = await classifier.classify_collection(files, on_progress=advance)
    for result in results:
        yield result


@command(app)
async def demo() -> None:
    """Name a few sample photos. The first run downloads the model (1.5 GB)."""
    await classify(sample_photos())


def sample_photos() -> list[Path]:
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise missing_extra("The demo's photos come with scikit-image", "demo")
    return [Path(package.origin).parent / "data" / name for name in _DEMO]
