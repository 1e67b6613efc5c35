"""`vocabfree evaluate classify`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import anyio
from typer import Argument, Option

from vocabfree.cli import options
from vocabfree.cli.output import print_json, print_line, print_row
from vocabfree.cli.store import existing_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.evaluation.classification import ClassificationScores, Matching
from vocabfree.evaluation.comparison import CLOSEST_CAPTION, evaluate_classification
from vocabfree.evaluation.datasets import read_classification
from vocabfree.progress import progress

_METRICS = ("cluster_accuracy", "semantic_iou", "semantic_similarity")
_WIDTHS = (18, 20, 16, 12)


def classify(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="With labels.csv, or a folder for each class.")],
    baselines: Annotated[bool, Option("--baselines", help="Add simpler methods, the paper's and the ceiling.")] = False,
    word_list: Annotated[Path | None, Option(help="Add the nearest name in this file or WordNet folder.")] = None,
    matching: Annotated[Matching, Option(help="How cluster accuracy matches names to labels.")] = "one-to-one",
    granularity: options.GranularityOption = "auto",
    as_json: options.AsJson = False,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    bank: options.Bank = True,
    memory: options.Memory = True,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Score the classifier's names against true labels."""
    sizes = [len(read_classification(folder)) for folder in folders]  # a fault in the last must not cost the others

    async def evaluate(folder: Path, size: int) -> dict[str, ClassificationScores]:
        with progress(folder.name, size) as advance:
            return await evaluate_classification(
                folder,
                baselines=baselines,
                word_list=word_list,
                granularity=granularity,
                matching=matching,
                on_progress=advance,
                store=await existing_store(store) if store else None,
                namespace=namespace,
                domains=domains,
                bank=bank,
                memory=memory,
                model=model,
                device=device,
            )

    def show(name: str, rows: dict[str, list[ClassificationScores]]) -> None:
        for method, scores in rows.items():
            means = {metric: fmean(getattr(each, metric) for each in scores) for metric in _METRICS}
            if as_json:
                print_json({"set": name, "method": method, "images": sum(each.images for each in scores), **means})
            else:
                print_row([name, method, *(f"{mean:.1f}" for mean in means.values())], _WIDTHS)

    every_set: dict[str, list[ClassificationScores]] = {}
    for folder, size in zip(folders, sizes, strict=True):
        rows = anyio.run(evaluate, folder, size)
        if not every_set and not as_json:
            print_row(["set", "method", "cluster accuracy", "semantic IoU", "similarity"], _WIDTHS, bold=True)
        show(folder.resolve().name, {method: [scores] for method, scores in rows.items()})
        for method, scores in rows.items():
            every_set.setdefault(method, []).append(scores)
    if len(folders) > 1:
        show("mean", every_set)
    if CLOSEST_CAPTION in every_set and not as_json:
        fit = fmean(each.semantic_similarity for each in every_set[CLOSEST_CAPTION])
        print_line(
            f"\nThe closest caption's similarity to the true label is {fit:.1f}. Prefer the corpus where it is highest."
        )
