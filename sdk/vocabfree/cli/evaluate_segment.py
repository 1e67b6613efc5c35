"""`vocabfree evaluate segment`."""

from pathlib import Path
from typing import Annotated

import anyio
from typer import Argument, Option

from vocabfree.cli import options
from vocabfree.cli.output import print_scores
from vocabfree.cli.segment import ClipSegModel, MethodOption
from vocabfree.cli.store import existing_store
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import read_mask, read_segmentation
from vocabfree.evaluation.segmentation import SegmentationMetrics, SegmentationScores
from vocabfree.progress import progress
from vocabfree.results import Failure
from vocabfree.tasks.segmenter import Segmenter


def segment(
    folder: Annotated[Path, Argument(help="With classes.txt, images/ and masks/.")],
    labels: Annotated[bool, Option(help="Give the segmenter the classes, or have it find names itself.")] = False,
    background: Annotated[bool, Option(help="Mask value 0 holds no class, rather than being unlabelled.")] = False,
    granularity: options.GranularityOption = "auto",
    as_json: options.AsJson = False,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    bank: options.Bank = True,
    method: MethodOption = "default",
    clipseg: ClipSegModel = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Score the segmenter's regions against true masks."""
    masked = read_segmentation(folder)
    metrics = SegmentationMetrics(masked.classes, background=background)

    async def evaluate() -> SegmentationScores:
        segmenter = Segmenter.open(
            labels=masked.classes[1:] if labels else None,
            other=background,
            method=method,
            segmenter=clipseg,
            granularity=granularity,
            store=await existing_store(store) if store else None,
            namespace=namespace,
            domains=domains,
            bank=bank,
            memory=False,
            model=model,
            device=device,
        )
        async with segmenter:
            with progress(folder.name, len(masked.images)) as advance:
                async for item in segmenter.stream([image.path for image in masked.images]):
                    if isinstance(item, Failure):
                        raise item.error
                    mask_path = masked.images[item.index].mask_path
                    try:
                        metrics.add(mask=item.mask, labels=item.labels, truth=read_mask(mask_path))
                    except SettingsError as error:
                        raise SettingsError(f"{mask_path}: {error}") from error
                    advance(1)
        return metrics.result()

    print_scores(anyio.run(evaluate).model_dump(), as_json)
