"""`vocabfree tag`."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from vocabfree.cli.options import TASK, AsJson, CsvFile, LabelsFile, Paths, ReportFile, Xmp, command, image_files
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import read_tagging
from vocabfree.labels import read_labels
from vocabfree.progress import progress
from vocabfree.tagging.prepared import Method
from vocabfree.tagging.questions import LanguageModel
from vocabfree.tagging.results import Tagging
from vocabfree.tagging.tagger import Tagger

app = Typer()

Grids = Annotated[
    str | None,
    Option(metavar="N,N", help="Look at each cell of these grids, as in 2,3, in place of a few zooms. 1 is one pass."),
]
MethodOption = Annotated[Method, Option(help="rcnn scores as the paper does, and needs labels.")]
Load = Annotated[Path | None, Option(metavar="FILE", help="Use the tagger that --save wrote, with its labels.")]
LlmUrl = Annotated[
    str | None, Option(help="An OpenAI-compatible API that describes the labels. Key: VOCABFREE_LLM_KEY.")
]
LlmModel = Annotated[str | None, Option(help="The model's name at --llm-url.")]

LAYOUT = Layout[Tagging](
    {"tags": 72},
    lambda result: [", ".join(f"{tag.label} {tag.score:.2f}" for tag in result.tags) or "-"],
)


@command(app, *TASK)
async def tag(
    paths: Paths,
    labels: LabelsFile = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    xmp: Xmp = False,
    grids: Grids = None,
    method: MethodOption = "default",
    fit: Annotated[Path | None, Option(metavar="FOLDER", help="First learn from this folder's labels.csv.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the prepared labels and any fit.")] = None,
    load: Load = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    **options: Any,
) -> None:
    """Give each image every tag that it shows."""
    given, llm = read_labels(labels) if labels else None, language_model(llm_url, llm_model)
    async with open_tagger(given, grids, method, load, llm, options) as tagger:
        files = image_files(paths)
        await announce_new_store(options["store"])
        if tagger.labels:
            await tagger.prepare()
        if fit:
            examples = [(image.path, image.tags) for image in read_tagging(fit).images]
            with progress("Fitting", len(examples)) as advance:
                await tagger.fit(examples, on_progress=advance)
        if save:
            await tagger.save(save)
        results = reported(tagger.stream(files), report, csv, [*files, labels, load, save], tagger.labels, xmp)
        await print_results(results, len(files), LAYOUT, as_json)


def open_tagger(
    labels: Sequence[str] | None,
    grids: str | None,
    method: Method,
    load: Path | None,
    llm: LanguageModel | None,
    options: dict[str, Any],
) -> Tagger:
    try:
        sizes = None if grids is None else [int(grid) for grid in grids.split(",")]
    except ValueError:
        raise SettingsError(f"--grids {grids!r} cannot be used: give whole numbers, as in 2,3.") from None
    if load is None:
        return Tagger.open(labels=labels, grids=sizes, method=method, llm=llm, **options)
    if labels or llm or method != "default" or not options.pop("bank"):
        raise SettingsError("--load brings its own labels. Leave out --labels, --method, --llm-url and --no-bank.")
    return Tagger.load(load, grids=sizes, **options)


def language_model(url: str | None, model: str | None) -> LanguageModel | None:
    if url is None and model is None:
        return None
    if url is None or model is None:
        raise SettingsError("Give both --llm-url and --llm-model.")
    chat: LanguageModel = entry_points(group="vocabfree.language_models")["openai"].load()(url, model)
    return chat
