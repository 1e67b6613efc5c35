"""The features that speed_labels.py leaves out, through each interface, in ms an item.

    python benchmarks/speed_features.py PHOTOS CAPTIONS
    python benchmarks/speed_features.py PHOTOS CAPTIONS --large --count 16

Each has a new folder store. `--large` enlarges the photos to 12 megapixels, and joins ten captions into one.
"""

import argparse
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import anyio

from speed_tools import as_from_a_camera, awaited, command_milliseconds, drain, first_images, timed
from vocabfree import Classifier, Example, ImageIndex, read_captions, write_report

Call = Callable[[Any, Sequence[Any]], Awaitable[object]]  # of a task object and some items
Arguments = Callable[[Sequence[Any], Path], list[Any]]


def labelled(photos: Sequence[Path], folder: Path) -> Path:
    """With a folder for each of a few labels."""
    for number, photo in enumerate(photos):
        (own := folder / "labelled" / f"thing {number % 4}").mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, own)
    return folder / "labelled"


def listed(texts: Sequence[str], folder: Path) -> Path:
    (path := folder / "captions.txt").write_text("\n".join(texts), encoding="utf-8")
    return path


async def report(classifier: Classifier, photos: Sequence[Path], folder: Path) -> None:
    await write_report(classifier.stream(photos), html=folder / "report.html", csv=folder / "report.csv")


async def main(arguments: argparse.Namespace, folder: Path) -> None:
    photos, stores = first_images(arguments.photos, arguments.count), (folder / f"store-{each}" for each in count())
    photos, length = (as_from_a_camera(photos, folder), 10) if arguments.large else (photos, 1)
    texts = (each.text for each in read_captions(arguments.captions))

    def captions() -> list[str]:
        """New ones each time, since the vectors of their names are kept."""
        return [". ".join(islice(texts, length)) for _ in range(4 * arguments.count)]

    async def row(name: str, task: Any, items: Callable[[], Sequence[Any]], call: Call, command: Arguments) -> None:
        times = []
        for at_once in (1, 64, 0):
            async with task.open(store=next(stores)) as opened:
                await call(opened, items()[:1])
                _, *some = items()
                one_by_one = partial(awaited, lambda item, opened=opened: call(opened, [item]), some, at_once)
                times.append((await timed(one_by_one if at_once else partial(call, opened, some), len(some)))[0])
        show(name, *times, command_milliseconds(lambda some, out: [*command(some, out), "--store", out / "s"], items()))

    print(f"{'':16}{'one await':>12}{'64 awaits':>12}{'one call':>12}{'command':>12}")
    await row(
        "classify",
        Classifier,
        photos.copy,
        lambda task, some: drain(task.stream(some)),
        lambda some, _: ["classify", *some],
    )
    await row(
        "add examples",
        Classifier,
        photos.copy,
        lambda task, some: task.add_examples([Example(image=each, label=each.stem[-1]) for each in some]),
        lambda some, out: ["examples", "add", labelled(some, out)],
    )
    await row(
        "add captions",
        Classifier,
        captions,
        Classifier.add_captions,
        lambda some, out: ["captions", "add", listed(some, out)],
    )
    await row("index add", ImageIndex, photos.copy, ImageIndex.add, lambda some, _: ["index", "add", *some])
    async with ImageIndex.open(store=next(stores)) as index:
        await index.add(photos)
        await index.search("a dog")
        searches = [await timed(partial(awaited, index.search, some := captions(), n), len(some)) for n in (1, 64)]
        show("index search", *(each.milliseconds for each in searches), None, None)
        show("index labels", None, None, (await timed(lambda: drain(index.labels()), len(photos)))[0], None)
    reporting = await timed(partial(report, Classifier.open(), photos, folder), len(photos))
    options = "classify", "--report", folder / "page.html", "--csv", folder / "table.csv"
    show("with a report", None, None, reporting[0], command_milliseconds(lambda some, _: [*options, *some], photos))
    evaluating = command_milliseconds(lambda some, out: ["evaluate", "classify", labelled(some, out)], photos)
    show("evaluate", None, None, None, evaluating)


def show(name: str, *times: float | None) -> None:
    print(f"{name:16}", *(" " * 11 if each is None else f"{each:11.1f}" for each in times), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--count", type=int, default=64, help="of photos, with four times as many captions")
    parser.add_argument("--large", action="store_true")
    with tempfile.TemporaryDirectory() as name:
        anyio.run(main, parser.parse_args(), Path(name))
