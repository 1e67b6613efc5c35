"""`vocabfree segment`."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Annotated, Any

import anyio
from typer import Option

from vocabfree.cli import options
from vocabfree.cli.output import Layout, print_results, reported
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.errors import SettingsError
from vocabfree.labels import read_labels
from vocabfree.results import Failure, Result
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.coco import CocoExport
from vocabfree.segmentation.results import Region, Segmentation
from vocabfree.tasks.segmenter import MethodName, Segmenter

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
    lambda saved: saved.model_dump(exclude={"source", "index", "error"}),
)


def segment(
    paths: options.Paths,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for masks and overlays. No file is replaced.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help="Use these names, one on each line.")] = None,
    other: Annotated[bool, Option(help="With --labels, call what fits none of them 'other'.")] = True,
    granularity: options.GranularityOption = "auto",
    overlay: Annotated[bool, Option(help="Write an overlay beside each mask.")] = True,
    coco: Annotated[bool, Option("--coco", help="Also write all the regions to one COCO JSON file.")] = False,
    as_json: options.AsJson = False,
    report: options.ReportFile = None,
    csv: options.CsvFile = None,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    bank: options.Bank = True,
    memory: options.Memory = True,
    exclude: options.Exclude = None,
    method: MethodOption = "default",
    clipseg: ClipSegModel = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Split each image into named regions."""
    segmenter = Segmenter.open(
        labels=None if labels is None else read_labels(labels),
        other=other,
        method=method,
        segmenter=clipseg,
        granularity=granularity,
        store=store,
        namespace=namespace,
        domains=domains,
        bank=bank,
        memory=memory,
        exclude=exclude or (),
        model=model,
        device=device,
    )
    files, export = options.image_files(paths, out), CocoExport()
    with _writing_to(out):
        out.mkdir(parents=True, exist_ok=True)

    async def saved() -> AsyncIterator[_Saved | Failure]:
        async for item in reported(segmenter.stream(files), report, csv, [*files, labels]):
            if coco and isinstance(item, Segmentation):
                export.add(item)
            yield item if isinstance(item, Failure) else await in_thread("files", _save, item, out, overlay)

    async def run() -> None:
        async with segmenter:
            await print_results(saved(), len(files), _LAYOUT, as_json)

    try:
        anyio.run(run)
    finally:  # what was segmented before a failure is kept
        if (document := export.document())["images"]:
            with _new_file(out / f"{_free_stem(out, 'coco', '.json')}.json") as file:
                file.write(json.dumps(document).encode())


def _save(result: Segmentation, out: Path, with_overlay: bool) -> _Saved:
    wanted = Path(result.source or "").stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
    stem = _free_stem(out, wanted, options.MASK, options.OVERLAY)
    mask, overlay = out / f"{stem}{options.MASK}", out / f"{stem}{options.OVERLAY}"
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
