"""`vocabfree segment`."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Annotated, Any

from typer import Option, Typer

from vocabfree.cli.options import (
    MASK,
    OVERLAY,
    TASK,
    AsJson,
    CsvFile,
    LabelsFile,
    Paths,
    ReportFile,
    command,
    image_files,
)
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.cli.store import announce_new_store
from vocabfree.errors import SettingsError
from vocabfree.labels import label_key, read_labels
from vocabfree.pipeline.results import Failure, Result
from vocabfree.reporting.datasets.coco import CocoExport
from vocabfree.reporting.datasets.common import images_folder
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.given import OTHER
from vocabfree.segmentation.results import Region, Segmentation
from vocabfree.segmentation.segmenter import Segmenter
from vocabfree.segmentation.settings import MethodName

app = Typer()

MethodOption = Annotated[MethodName, Option(help="All but default are the paper's recipes.")]
ClipSegModel = Annotated[str | None, Option(metavar="MODEL", help="A CLIPSeg model, for --method candidates.")]

_LONGEST_STEM = 200  # in bytes: file systems allow names of 255


class _Saved(Result):
    mask: str
    overlay: str | None
    labels: tuple[str, ...]
    regions: tuple[Region, ...]


_LAYOUT = Layout[_Saved](
    {"regions": 48, "mask": 32},
    lambda saved: [", ".join(region.label for region in saved.regions), saved.mask],
)


@command(app, *TASK)
async def segment(
    paths: Paths,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for masks and overlays. No file is replaced.")],
    labels: LabelsFile = None,
    other: Annotated[bool, Option(help="With --labels, call what fits none of them 'other'.")] = True,
    overlay: Annotated[bool, Option(help="Write an overlay beside each mask.")] = True,
    coco: Annotated[bool, Option("--coco", help="Also write all the regions to one COCO JSON file.")] = False,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    method: MethodOption = "default",
    clipseg: ClipSegModel = None,
    **options: Any,
) -> None:
    """Split each image into named regions."""
    given = None if labels is None else read_labels(labels)
    segmenter = Segmenter.open(labels=given, other=other, method=method, segmenter=clipseg, **options)
    files, named = image_files(paths, out), [label for label in given or () if label_key(label) != OTHER]
    export = CocoExport(images=images_folder(paths) if coco else None, labels=named or None)
    with _writing_to(out):
        out.mkdir(parents=True, exist_ok=True)

    async def saved() -> AsyncIterator[_Saved | Failure]:
        async for item in reported(segmenter.stream(files), report, csv, [*files, labels]):
            if coco:
                await in_thread("files", export.add, item)
            yield item if isinstance(item, Failure) else await in_thread("files", _save, item, out, overlay)

    try:
        async with segmenter:
            await announce_new_store(options["store"])
            await print_results(saved(), len(files), _LAYOUT, as_json)
    finally:  # what was segmented before a failure is kept
        if len(export):
            with _new_file(out / f"{_free_stem(out, 'coco', '.json')}.json") as file:
                file.write(json.dumps(export.document()).encode())


def _save(result: Segmentation, out: Path, with_overlay: bool) -> _Saved:
    wanted = Path(result.source or "").stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
    stem = _free_stem(out, wanted, MASK, OVERLAY)
    mask, overlay = out / f"{stem}{MASK}", out / f"{stem}{OVERLAY}"
    with _new_file(mask) as file:
        result.mask_image().save(file, "PNG")
    if with_overlay:
        with _new_file(overlay) as file:
            result.overlay().save(file, "PNG", compress_level=1)
    return _Saved(
        source=result.source,
        mask=str(mask),
        overlay=str(overlay) if with_overlay else None,
        labels=result.labels,
        regions=result.regions,
    )


def _free_stem(out: Path, wanted: str, *suffixes: str) -> str:
    stems = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    with _writing_to(out):
        return next(stem for stem in stems if not any((out / f"{stem}{end}").exists() for end in suffixes))


@contextmanager
def _new_file(path: Path) -> Iterator[IO[Any]]:
    with _writing_to(path), path.open("xb") as file:
        yield file


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror or error}. Give --out another folder.") from error
