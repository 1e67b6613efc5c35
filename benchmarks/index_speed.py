"""An index's first add and its renaming, against classifying; and adding a large folder that has not changed.

    python benchmarks/index_speed.py ../shared/data/classification/imagenet --photos 200 --files 100000

The large folder's files and vectors are made up. Its second time is that of the whole command, in a new process.
Either part is left out with a size of 0.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from itertools import islice
from pathlib import Path

import anyio
import numpy as np

from speed_tools import drain
from store_scale import report
from vocabfree import Classifier, ImageIndex
from vocabfree.arrays import unit
from vocabfree.images.sources import find_images
from vocabfree.index.files import stamp_of
from vocabfree.index.records import Entry

_A_FOLDER, _WRITTEN_AT_ONCE = 100, 20_000


async def seconds(work: Awaitable[object]) -> np.ndarray:
    """On the clock, and of processor time, which other programs disturb less."""
    began = np.array([time.perf_counter(), time.process_time()])
    await work
    return np.array([time.perf_counter(), time.process_time()]) - began


async def against_classifying(photos: list[Path], work: Path) -> None:
    """The two take turns, so that a change in the machine's load falls on both."""
    classifier, index = Classifier.open(), ImageIndex.open(store=work / "store")
    await classifier.prepare()
    await classifier.classify(photos[0])
    await index.add([])
    classifying = adding = np.zeros(2)
    for half in (photos[::2], photos[1::2]):
        classifying = classifying + await seconds(drain(classifier.stream(half)))
        adding = adding + await seconds(index.add(half))
    renaming = await seconds(drain(index.labels()))
    for clock, *times in zip(("wall", "processor"), classifying, adding, renaming, strict=True):
        classify, add, labels = (1000 * each / len(photos) for each in times)
        ratios = {"add_rate": classify / add, "labels_rate": classify / labels}
        report(clock=clock, classify_ms=classify, add_ms=add, labels_ms=labels, **ratios)


def made_up_files(root: Path, numbers: range) -> list[Entry]:
    entries, vectors = [], unit(np.random.default_rng(numbers.start).standard_normal((len(numbers), 768), np.float32))
    for number, vector in zip(numbers, vectors, strict=True):
        path = root / f"album {number // _A_FOLDER:05}" / f"IMG_{number:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        entries.append(Entry(str(path), f"{number:064}", stamp_of(str(path)), str(root), "/", "0" * 88, vector))
    return entries


async def unchanged(count: int, work: Path) -> None:
    index, root = ImageIndex.open(store=work / "large"), work / "photos"
    await index.add([])
    for start in range(0, count, _WRITTEN_AT_ONCE):
        await index._records.put(made_up_files(root, range(start, min(start + _WRITTEN_AT_ONCE, count))), [])

    async def add() -> None:
        assert (await index.add(root)).unchanged == count

    wall, processor = await seconds(add())
    command = [sys.executable, "-m", "vocabfree", "index", "add", root, "--store", work / "large"]
    whole, _ = await seconds(anyio.run_process(command, stdout=subprocess.DEVNULL))
    report(unchanged_files=count, seconds=wall, processor_seconds=processor, command_seconds=whole)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--files", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.photos:
            anyio.run(against_classifying, list(islice(find_images(args.folder), args.photos)), Path(name).resolve())
        if args.files:
            anyio.run(unchanged, args.files, Path(name).resolve())
