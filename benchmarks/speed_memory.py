"""Resident memory over many images, and the time of everything but the encoder, which a stand-in replaces.

    python benchmarks/speed_memory.py stream
    python benchmarks/speed_memory.py calls

`stream` has one object, whose label memory fills up as it goes. `calls` opens a new one for each image.
"""

import argparse
import sys
import threading
import time
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
import psutil

from vocabfree import Classifier

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stand_in import picture, standing_in


async def calls(count: int, **options: object) -> AsyncIterator[object]:
    for number in range(count):
        yield await Classifier.open(**options).classify(picture(number))


def stream(count: int, **options: object) -> AsyncIterator[object]:
    return Classifier.open(**options).stream(map(picture, range(count)))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("way", choices=["stream", "calls"])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    way = stream if arguments.way == "stream" else calls
    with standing_in() as encoder:
        done, began = 0, time.perf_counter()
        async for _ in way(arguments.count, model=encoder.name, memory=arguments.memory):
            done += 1
            if done % 1000 == 0:
                megabytes, each = psutil.Process().memory_info().rss / 2**20, time.perf_counter() - began
                print(f"{done:6} images{megabytes:6.0f} MB{threading.active_count():3} threads{each:6.1f} ms an image")
                began = time.perf_counter()


if __name__ == "__main__":
    anyio.run(main)
