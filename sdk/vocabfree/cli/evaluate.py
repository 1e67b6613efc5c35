"""`vocabfree evaluate`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from typer import Argument, Option, Typer

from vocabfree.cli import segment as segmenting
from vocabfree.cli import tag as tagging
from vocabfree.cli.options import KNOWLEDGE, AsJson, command
from vocabfree.cli.output import print_json, print_line, print_row, print_scores
from vocabfree.cli.store import existing_store
from vocabfree.detection.detector import Detector
from vocabfree.errors import SettingsError
from vocabfree.evaluation.classification import ClassificationScores, Matching
from vocabfree.evaluation.comparison import CLOSEST_CAPTION, evaluate_classification
from vocabfree.evaluation.datasets import read_classification, read_segmentation, read_tagging
from vocabfree.evaluation.detection import evaluate_detection
from vocabfree.evaluation.instances import read_detection
from vocabfree.evaluation.segmentation import evaluate_segmentation
from vocabfree.evaluation.tagging import evaluate_tagging
from vocabfree.progress import progress
from vocabfree.segmentation.segmenter import Segmenter

app = Typer(help="Score results against a labelled folder.", no_args_is_help=True)

_METRICS = ("cluster_accuracy", "semantic_iou", "semantic_similarity")
_WIDTHS = (18, 20, 16, 12)


@command(app, "granularity", "memory", *KNOWLEDGE)
async def classify(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="With labels.csv, or a folder for each class.")],
    baselines: Annotated[bool, Option("--baselines", help="Add simpler methods, the paper's and the ceiling.")] = False,
    word_list: Annotated[Path | None, Option(help="Add the nearest name in this file or WordNet folder.")] = None,
    matching: Annotated[Matching, Option(help="How cluster accuracy matches names to labels.")] = "one-to-one",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score the classifier's names against true labels."""
    sizes = [len(read_classification(folder)) for folder in folders]  # a fault in the last must not cost the others
    options = await _with_existing_store(options)
    every_set: dict[str, list[ClassificationScores]] = {}
    for folder, size in zip(folders, sizes, strict=True):
        with progress(folder.name, size) as advance:
            rows = await evaluate_classification(
                folder, baselines=baselines, word_list=word_list, matching=matching, on_progress=advance, **options
            )
        if not every_set and not as_json:
            print_row(["set", "method", "cluster accuracy", "semantic IoU", "similarity"], _WIDTHS, bold=True)
        for method, scores in rows.items():
            _print_means(folder.resolve().name, method, [scores], as_json)
            every_set.setdefault(method, []).append(scores)
    for method, all_scores in every_set.items() if len(folders) > 1 else ():
        _print_means("mean", method, all_scores, as_json)
    if CLOSEST_CAPTION in every_set and not as_json:
        fit = fmean(each.semantic_similarity for each in every_set[CLOSEST_CAPTION])
        print_line(
            f"\nThe closest caption's similarity to the label is {fit:.1f}. Prefer the corpus where it is highest."
        )


def _print_means(name: str, method: str, scores: list[ClassificationScores], as_json: bool) -> None:
    means = {metric: fmean(getattr(each, metric) for each in scores) for metric in _METRICS}
    if as_json:
        print_json({"set": name, "method": method, "images": sum(each.images for each in scores), **means})
    else:
        print_row([name, method, *(f"{mean:.1f}" for mean in means.values())], _WIDTHS)


@command(app, "granularity", *KNOWLEDGE)
async def segment(
    folder: Annotated[Path, Argument(help="With classes.txt, images/ and masks/.")],
    labels: Annotated[bool, Option(help="Give the segmenter the classes, or have it find names itself.")] = False,
    background: Annotated[bool, Option(help="Mask value 0 holds no class, rather than being unlabelled.")] = False,
    as_json: AsJson = False,
    method: segmenting.MethodOption = "default",
    clipseg: segmenting.ClipSegModel = None,
    **options: Any,
) -> None:
    """Score the segmenter's regions against true masks."""
    masked, options = read_segmentation(folder), await _with_existing_store(options)
    given = masked.classes[1:] if labels else None
    async with Segmenter.open(
        labels=given, other=background, method=method, segmenter=clipseg, memory=False, **options
    ) as task:
        with progress(folder.name, len(masked.images)) as advance:
            scores = await evaluate_segmentation(task, masked, background=background, on_progress=advance)
    print_scores(scores.model_dump(), as_json)


@command(app, *KNOWLEDGE)
async def tag(
    folder: Annotated[Path, Argument(help="With classes.txt, and a labels.csv of file and labels.")],
    labels: Annotated[bool, Option(help="Give the tagger the classes, or have it find tags itself.")] = True,
    as_json: AsJson = False,
    grids: tagging.Grids = None,
    method: tagging.MethodOption = "default",
    load: tagging.Load = None,
    llm_url: tagging.LlmUrl = None,
    llm_model: tagging.LlmModel = None,
    **options: Any,
) -> None:
    """Score the tagger's tags against true ones."""
    if load and not labels:
        raise SettingsError("--load brings its own labels. Leave out --no-labels.")
    tagged, options = read_tagging(folder), await _with_existing_store(options)
    classes, llm = tagged.classes if labels and not load else None, tagging.language_model(llm_url, llm_model)
    async with tagging.open_tagger(classes, grids, method, load, llm, options) as tagger:
        await tagger.prepare()
        with progress(folder.name, len(tagged.images)) as advance:
            scores = await evaluate_tagging(tagger, tagged, advance)
    print_scores(scores.model_dump(), as_json)


@command(app, "granularity", *KNOWLEDGE)
async def detect(
    folder: Annotated[Path, Argument(help="With the images, and COCO's annotations in instances.json.")],
    labels: Annotated[bool, Option(help="Give the detector the classes, or have it find names itself.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score the detector's objects against true ones."""
    annotated, options = read_detection(folder), await _with_existing_store(options)
    async with Detector.open(labels=annotated.categories if labels else None, **options) as detector:
        with progress(folder.name, len(annotated.images)) as advance:
            scores = await evaluate_detection(detector, annotated, advance)
    print_scores(scores.model_dump(exclude_none=True), as_json)


async def _with_existing_store(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"store": await existing_store(options["store"])} if options["store"] else options
