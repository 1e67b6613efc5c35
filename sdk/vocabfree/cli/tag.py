"""`vocabfree tag`."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import anyio
from typer import Option

from vocabfree.cli import options
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import read_tagging
from vocabfree.labels import read_labels
from vocabfree.progress import progress
from vocabfree.settings import Options
from vocabfree.tagging.prepared import Method
from vocabfree.tagging.questions import LanguageModel
from vocabfree.tagging.results import Tagging
from vocabfree.tasks.tag_labels import GRIDS
from vocabfree.tasks.tagger import Tagger

Grids = Annotated[
    str | None,
    Option(metavar="N,N", help="Also look at each cell of these grids: 2,3 by default. 1 is a single, quick pass."),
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
    lambda result: result.model_dump(include={"tags", "scores"}),
)


def tag(
    paths: options.Paths,
    labels: Annotated[Path | None, Option(help="A file with one label a line. Without it, tags are found.")] = None,
    as_json: options.AsJson = False,
    report: options.ReportFile = None,
    csv: options.CsvFile = None,
    grids: Grids = None,
    method: MethodOption = "default",
    fit: Annotated[Path | None, Option(metavar="FOLDER", help="First learn from this folder's labels.csv.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the prepared labels and any fit.")] = None,
    load: Load = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    granularity: options.GranularityOption = "auto",
    exclude: options.Exclude = None,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    bank: options.Bank = True,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Give each image every tag that it shows."""
    common = Options(
        store=store, namespace=namespace, domains=domains, exclude=exclude or (), model=model, device=device
    )
    if load:
        if labels or llm_url or method != "default" or not bank:
            raise SettingsError("--load brings its own labels. Leave out --labels, --method, --llm-url and --no-bank.")
        tagger = Tagger.load(load, grids=parse_grids(grids), **common)
    else:
        common["bank"] = bank
        tagger = Tagger.open(
            labels=read_labels(labels) if labels else None,
            grids=parse_grids(grids) or GRIDS,
            method=method,
            llm=language_model(llm_url, llm_model),
            granularity=granularity,
            **common,
        )
    files = options.image_files(paths)

    async def run() -> None:
        async with tagger:
            await announce_new_store(store)
            if tagger.labels:
                await tagger.prepare()
            if fit:
                await _fit(tagger, fit)
            if save:
                await tagger.save(save)
            results = reported(tagger.stream(files), report, csv, [*files, labels, load, save], tagger.labels)
            await print_results(results, len(files), LAYOUT, as_json)

    anyio.run(run)


def parse_grids(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(grid) for grid in text.split(",")]
    except ValueError:
        raise SettingsError(f"--grids {text!r} cannot be used: give whole numbers, as in 2,3.") from None


def language_model(url: str | None, model: str | None) -> LanguageModel | None:
    if url is None and model is None:
        return None
    if url is None or model is None:
        raise SettingsError("Give both --llm-url and --llm-model.")
    chat: LanguageModel = entry_points(group="vocabfree.language_models")["openai"].load()(url, model)
    return chat


async def _fit(tagger: Tagger, folder: Path) -> None:
    images = read_tagging(folder).images
    with progress("Fitting", len(images)) as advance:
        await tagger.fit([(image.path, image.tags) for image in images], on_progress=advance)
