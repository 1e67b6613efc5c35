"""`vocabfree classify` and `vocabfree demo`."""

from collections.abc import AsyncIterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from vocabfree.classification.classifier import Classifier, Recipe
from vocabfree.cli.options import TASK, AsJson, CsvFile, Paths, ReportFile, Xmp, command, image_files
from vocabfree.cli.output import Layout, print_results, reported, written
from vocabfree.cli.store import announce_new_store
from vocabfree.errors import SettingsError, missing_extra
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Failure
from vocabfree.progress import progress
from vocabfree.reporting.folders import sort_photo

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
    xmp: Xmp = False,
    sort: Annotated[
        Path | None, Option(metavar="DIR", help="Also copy each image into a folder for its label.")
    ] = None,
    link: Annotated[bool, Option("--link", help="With --sort, make symbolic links instead of copies.")] = False,
    method: Annotated[Recipe, Option(help="cased and uppercased are the paper's recipes, over a store.")] = "default",
    templates: Annotated[list[str] | None, Option("--template", help="Such as 'a photo of a {}'.")] = None,
    **options: Any,
) -> None:
    """Give each image a name."""
    if link and sort is None:
        raise SettingsError("--link needs --sort, with the folder that the links go into.")
    async with Classifier.open(method=method, templates=templates, **options) as classifier:
        files = image_files(paths) if sort is None else _files_to_sort(paths, sort)
        await announce_new_store(options.get("store"))
        results = _as_collection(classifier, files) if collection else classifier.stream(files)
        items = reported(results, report, csv, files, xmp=xmp)
        if sort is not None:
            items = written(items, partial(sort_photo, folder=sort, link=link), "were not sorted")
        await print_results(items, len(files), LAYOUT, as_json)


def _files_to_sort(paths: list[Path], sort: Path) -> list[Path]:
    """Leaves out what earlier runs put into `sort`, unless a path in there was asked for. Makes the folder."""
    out, asked = sort.resolve(), [path.resolve() for path in paths]
    if out in asked:
        raise SettingsError(f"--sort {sort} is also the folder to read. Give a new folder, which may lie inside it.")
    inside = [path for path in asked if path.is_relative_to(out)]
    places = ((file, file.parent.resolve() / file.name) for file in image_files(paths))
    files = [file for file, place in places if not place.is_relative_to(out) or any(map(place.is_relative_to, inside))]
    try:
        sort.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot write {sort}: {error.strerror}. Give --sort another folder.") from error
    return files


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
