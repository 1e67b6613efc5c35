"""`vocabfree detect`."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from vocabfree.cli.options import TASK, AsJson, CsvFile, LabelsFile, Paths, ReportFile, command, image_files
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.detection.detector import MIN_SCORE, Detector
from vocabfree.detection.results import Detection
from vocabfree.errors import SettingsError
from vocabfree.labels import read_labels
from vocabfree.pipeline.results import Failure
from vocabfree.reporting.datasets.coco import CocoExport
from vocabfree.reporting.datasets.common import FolderExport, images_folder
from vocabfree.reporting.datasets.crops import CropsExport
from vocabfree.reporting.datasets.label_studio import LabelStudioExport
from vocabfree.reporting.datasets.yolo import YoloExport
from vocabfree.runtime.workers import in_thread

app = Typer()

_LAYOUT = Layout[Detection](
    {"objects": 60}, lambda result: [", ".join(f"{count} {label}" for label, count in result.counts.items()) or "none"]
)


@command(app, *TASK)
async def detect(
    paths: Paths,
    labels: LabelsFile = None,
    min_score: Annotated[float, Option(help="Leave out objects that are less likely than this.")] = MIN_SCORE,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Also write a COCO instances file.")] = None,
    yolo: Annotated[Path | None, Option(metavar="DIR", help="Also write a YOLO data set, with data.yaml.")] = None,
    polygons: Annotated[bool, Option("--polygons", help="With --yolo, write outlines in place of boxes.")] = False,
    label_studio: Annotated[Path | None, Option(metavar="DIR", help="Also write Label Studio's tasks.")] = None,
    crops: Annotated[Path | None, Option(metavar="DIR", help="Also write each object to its label's folder.")] = None,
    **options: Any,
) -> None:
    """Find each object, with its name, its box and its mask."""
    if polygons and not yolo:
        raise SettingsError("--polygons is for a YOLO data set. Give --yolo a folder too.")
    given = None if labels is None else read_labels(labels)
    detector, files = Detector.open(labels=given, min_score=min_score, **options), image_files(paths)
    exports: list[CocoExport | FolderExport] = []

    async def exported() -> AsyncIterator[Detection | Failure]:
        async for item in detector.stream(files):
            for export in exports:
                await in_thread("files", export.add, item)
            yield item

    with ExitStack() as stack:
        shared: dict[str, Any] = {
            "labels": given,
            "images": any([coco, yolo, label_studio, crops]) and images_folder(paths),
        }
        if coco:
            exports.append(stack.enter_context(CocoExport(**shared).saving(coco)))
        if yolo:
            exports.append(stack.enter_context(YoloExport(yolo, polygons=polygons, **shared)))
        if label_studio:
            exports.append(stack.enter_context(LabelStudioExport(label_studio, **shared)))
        if crops:
            exports.append(stack.enter_context(CropsExport(crops, **shared)))
        async with detector:
            await announce_new_store(options["store"])
            await print_results(reported(exported(), report, csv, [*files, labels]), len(files), _LAYOUT, as_json)
