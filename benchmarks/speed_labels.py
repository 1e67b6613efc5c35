"""Files to results through each interface, against plain open_clip decoding and encoding the same files.

    python benchmarks/speed_labels.py PHOTOS
    python benchmarks/speed_labels.py PHOTOS --tasks tag segment --count 16 --large --no-baseline
    python benchmarks/speed_labels.py PHOTOS --device cuda --count 8192

All take turns, so that a change in the machine's load falls on all alike.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from statistics import fmean

import anyio

from speed_tools import (
    OpenClip,
    Timing,
    as_from_a_camera,
    awaited,
    command_milliseconds,
    drain,
    first_images,
    milliseconds,
    timed,
)
from vocabfree import Classifier, Detector, Segmenter, Tagger

TASKS = {"classify": Classifier, "tag": Tagger, "segment": Segmenter, "detect": Detector}
CONCURRENT = 64


async def interfaces(name: str, files: list[Path], device: str) -> AsyncIterator[tuple[str, Timing]]:
    """Each has a new object, so that none remembers the images."""
    new = partial(TASKS[name].open, device=device)
    few = files[: max(2, len(files) // 3)]
    yield "one await at a time", await timed(partial(awaited, getattr(new(), name), few, 1), len(few))
    concurrent = partial(awaited, getattr(new(), name), files, CONCURRENT)
    yield f"{CONCURRENT} concurrent awaits", await timed(concurrent, len(files))
    yield "stream", await timed(lambda: drain(new().stream(files)), len(files))
    if name == "classify":
        yield "collection", await timed(lambda: new().classify_collection(files), len(files))

    def arguments(some: list[Path], out: Path) -> list[object]:
        return [name, "--json", "--device", device, *(["--out", out] if name == "segment" else []), *some]

    yield "command line", Timing(command_milliseconds(arguments, files), float("nan"))


async def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=96, help="of images a turn")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="enlarge the photos to 12 megapixels first")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["classify"])
    parser.add_argument("--baseline", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    count, device = arguments.count, arguments.device
    warming, *files = first_images(arguments.photos, 1 + count * arguments.turns)
    files = as_from_a_camera(files, folder) if arguments.large else files
    model, plain, timings = OpenClip(device) if arguments.baseline else None, [], defaultdict(list)
    if model:
        model.images([warming] * model.batch)
    for name in arguments.tasks:
        await drain(TASKS[name].open(device=device).stream([warming] * 4))
    for start in range(0, len(files), count):
        some = files[start : start + count]
        for name in arguments.tasks:
            async for interface, timing in interfaces(name, some, device):
                timings[name, interface].append(timing)
                if model:
                    plain.append(milliseconds(partial(model.images, (some * model.batch)[: model.batch]), model.batch))
    baseline = fmean(plain or [float("nan")])
    if model:
        print(f"open_clip: {baseline:.2f} ms an image")
    print("task      interface             ms an image  times open_clip's rate  longest stall, ms")
    for (name, interface), turns in timings.items():
        each, stall = fmean(turn.milliseconds for turn in turns), max(turn.stall for turn in turns)
        print(f"{name:10}{interface:22}{each:11.2f}{baseline / each:24.1f}{stall:19.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        anyio.run(main, Path(name))
