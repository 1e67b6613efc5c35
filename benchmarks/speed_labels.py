"""Files to results through each interface, against plain open_clip decoding and encoding the same files.

    python benchmarks/speed_labels.py PHOTOS
    python benchmarks/speed_labels.py PHOTOS --tasks tag segment --count 64 --no-baseline
    python benchmarks/speed_labels.py PHOTOS --device cuda --count 8192

The command line is timed as a whole, less its time for one image, which is speed_start.py's subject.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import anyio

from speed_tools import OpenClip, Timing, drain, first_images, milliseconds, timed
from vocabfree import Classifier, Detector, Segmenter, Tagger

TASKS = {"classify": Classifier, "tag": Tagger, "segment": Segmenter, "detect": Detector}
CONCURRENT = 64


async def interfaces(name: str, files: list[Path], device: str) -> AsyncIterator[tuple[str, Timing]]:
    """Each has a new object, so that none remembers the images."""
    new = partial(TASKS[name].open, device=device)
    few = files[: len(files) // 4]

    async def awaits(images: list[Path], at_once: int) -> None:
        call, waiting = getattr(new(), name), iter(images)

        async def caller() -> None:
            for image in waiting:
                await call(image)

        async with anyio.create_task_group() as group:
            for _ in range(at_once):
                group.start_soon(caller)

    await drain(new().stream(files[: max(4, len(files) // 16)]))
    yield "one await at a time", await timed(partial(awaits, few, 1), len(few))
    yield f"{CONCURRENT} concurrent awaits", await timed(partial(awaits, files, CONCURRENT), len(files))
    yield "stream", await timed(lambda: drain(new().stream(files)), len(files))
    if name == "classify":
        yield "collection", await timed(lambda: new().classify_collection(files), len(files))
    yield "command line", Timing(command_line(name, files, device), float("nan"))


def command_line(name: str, files: list[Path], device: str) -> float:
    def run(images: list[Path]) -> float:
        with tempfile.TemporaryDirectory() as masks:
            options = ["--json", "--device", device, *(["--out", masks] if name == "segment" else [])]
            command = [sys.executable, "-m", "vocabfree", name, *options, *images]
            return milliseconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True), 1)

    return (run(files) - run(files[:1])) / (len(files) - 1)


def baseline(files: list[Path], device: str) -> float:
    model = OpenClip(device)
    model.images(files[: max(8, len(files) // 16)])
    if device != "cpu":
        loaded_in_parallel = milliseconds(lambda: model.images(files, workers=True), len(files))
        print(f"open_clip, with a loading process for each core: {loaded_in_parallel:.2f} ms an image")
    plain = milliseconds(lambda: model.images(files), len(files))
    print(f"open_clip: {plain:.2f} ms an image")
    return plain


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=96)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["classify"])
    parser.add_argument("--baseline", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    files = first_images(arguments.photos, arguments.count)
    plain = baseline(files, arguments.device) if arguments.baseline else float("nan")
    print("task      interface             ms an image  times open_clip's rate  longest stall, ms")
    for name in arguments.tasks:
        async for interface, (each, stall) in interfaces(name, files, arguments.device):
            print(f"{name:10}{interface:22}{each:11.2f}{plain / each:24.1f}{stall:19.0f}", flush=True)


if __name__ == "__main__":
    anyio.run(main)
