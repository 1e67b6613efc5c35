"""`vocabfree index`."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer, echo

from vocabfree.cli.classify import LAYOUT
from vocabfree.cli.options import (
    MASK,
    MODEL,
    OVERLAY,
    TASK,
    AsJson,
    CsvFile,
    Paths,
    ReportFile,
    RequiredStore,
    Xmp,
    command,
)
from vocabfree.cli.output import Layout, counted, print_json, print_results, print_row, printable, reported, say
from vocabfree.cli.store import announce_new_store, existing_store
from vocabfree.errors import SettingsError
from vocabfree.index.files import find_files
from vocabfree.index.image_index import ImageIndex
from vocabfree.index.results import ChangedLabel, SearchHit
from vocabfree.pipeline.classification import Classification
from vocabfree.progress import progress
from vocabfree.scoring.decision import CONFIDENT

app = Typer(help="Search a collection of images, and name it without its pixels.", no_args_is_help=True)

_Within = Annotated[str | None, Option(metavar="FOLDER", help="Only images in this folder, at any depth.")]
_NAMING = tuple(each for each in TASK if each != "store")
_HITS = Layout[SearchHit]({"score": 6}, lambda hit: [f"{hit.score:.2f}"])
_CHANGES = Layout[Classification](
    {"was": 28, **LAYOUT.columns},
    lambda result: [(isinstance(result, ChangedLabel) and result.previous) or "", *LAYOUT.cells(result)],
)


@command(app, "namespace", *MODEL)
async def add(paths: Paths, store: RequiredStore, as_json: AsJson = False, **options: Any) -> None:
    """Add images. Only new and changed ones are encoded, so run it again at any time."""
    files = [each for each in find_files(paths) if not each.path.endswith((MASK, OVERLAY))]
    if not files:
        raise SettingsError(f"There are no images in {', '.join(map(str, paths))}.")
    await announce_new_store(store)
    async with ImageIndex.open(store=store, **options) as index:
        with progress("Images", len(files)) as advance:
            report = await index.add(files, on_progress=advance)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        for failure in report.failures:
            say(str(failure.error))
        say(", ".join(f"{count:,} {outcome}" for outcome, count in report if outcome != "failures") + ".")
    if report.failures:
        echo(f"{len(report.failures):,} of {len(files):,} images could not be read.", err=True)
        raise Exit(1)


@command(app, "namespace", "domains", "profile", *MODEL)
async def search(
    store: RequiredStore,
    words: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="What the images should show.")] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="Find images that look like this one.")] = None,
    limit: Annotated[int, Option(help="The most to print.")] = 10,
    min_score: Annotated[float, Option(help="The least probability of a fit. 0 gives the nearest.")] = CONFIDENT,
    within: _Within = None,
    label: Annotated[str | None, Option(help="Only images with this label, or a narrower one.")] = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    **options: Any,
) -> None:
    """Print the images that fit a text or look like an image, best first."""
    if bool(words) == (image is not None):
        raise SettingsError("Give either a text or --image FILE.")
    async with _opened(store, options) as index:
        text = " ".join(words) if words else None
        hits = await index.search(text, image=image, limit=limit, min_score=min_score, within=within, label=label)
    if not hits:
        echo("Nothing fits. --min-score 0 gives the nearest images all the same.", err=True)
    await print_results(reported(_each(hits), report, csv, [image]), len(hits), _HITS, as_json)


@command(app, *_NAMING)
async def labels(
    store: RequiredStore,
    within: _Within = None,
    collection: Annotated[bool, Option("--collection", help="Find one vocabulary for all the images.")] = False,
    changed: Annotated[bool, Option("--changed", help="Only what has changed since it was last listed.")] = False,
    as_json: AsJson = False,
    report: ReportFile = None,
    csv: CsvFile = None,
    xmp: Xmp = False,
    **options: Any,
) -> None:
    """Name each image from its stored vector, with today's captions, examples and corrections."""
    async with _opened(store, options) as index:
        results = reported(
            index.labels(within=within, collection=collection, changed=changed), report, csv, [], xmp=xmp
        )
        await print_results(results, await index.count(within=within), _CHANGES if changed else LAYOUT, as_json)


@command(app, "namespace", "profile", *MODEL)
async def duplicates(
    store: RequiredStore,
    within: _Within = None,
    similar: Annotated[bool, Option(help="Also crops, and other shots that look nearly the same.")] = True,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print groups of images that are the same, or nearly. Nothing is deleted."""
    async with _opened(store, options) as index:
        with progress("Images", await index.count(within=within)) as advance:
            groups = await index.duplicates(within=within, similar=similar, on_progress=advance)
    for number, group in enumerate(groups, 1):
        for source in () if as_json else group.sources:
            print_row([str(number), group.kind, source], [5, 9])
        if as_json:
            print_json(group.model_dump())
    if not groups:
        echo("There are no duplicates.", err=True)


@command(app, "namespace", name="list")
async def list_(store: RequiredStore, within: _Within = None, as_json: AsJson = False, **options: Any) -> None:
    """Print each image's path or id."""
    async with _opened(store, options) as index:
        for source in await index.sources(within=within):
            print_json({"source": source}) if as_json else say(source)


@command(app, "namespace")
async def prune(
    store: RequiredStore,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print what would go.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Forget files that are gone. Those on a disk that may only be unmounted stay."""
    async with _opened(store, options) as index:
        pruned = await index.prune(dry_run=dry_run)
    if as_json:
        print_json(pruned.model_dump())
    else:
        for source in pruned.removed:
            say(source)
        say(f"{'Would remove' if dry_run else 'Removed'} {counted(len(pruned.removed), 'image')} from the index.")
    for folder in map(printable, pruned.unreachable):
        echo(f"Kept {folder}, whose disk may be unmounted. If it is gone, use `vocabfree index remove`.", err=True)


@command(app, "namespace")
async def remove(
    sources: Annotated[list[str], Argument(metavar="PATH|ID...", help="Files, folders, or applications' ids.")],
    store: RequiredStore,
    **options: Any,
) -> None:
    """Take images out of the index. No file is touched."""
    async with _opened(store, options) as index:
        say(f"Removed {counted(await index.remove(sources), 'image')} from the index.")


@asynccontextmanager
async def _opened(store: str, options: dict[str, Any]) -> AsyncIterator[ImageIndex]:
    """A mistyped namespace must not pass for one in which nothing fits."""
    async with ImageIndex.open(store=await existing_store(store), **options) as index:
        if not await index.count():
            raise SettingsError("There are no images in this store and namespace. `vocabfree index add` adds some.")
        yield index


async def _each(hits: Iterable[SearchHit]) -> AsyncIterator[SearchHit]:
    for hit in hits:
        yield hit
