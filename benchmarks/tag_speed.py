"""Milliseconds an image, beside the classifier's: python benchmarks/tag_speed.py [--one-pass]"""

import sys
import time
from statistics import median

import anyio

from tag_sets import tagged
from vocabfree import Classifier, Tagger


async def streamed(task, paths) -> float:
    start = time.perf_counter()
    async for _ in task.stream(paths):
        pass
    return 1000 * (time.perf_counter() - start) / len(paths)


async def singly(task, paths) -> float:
    call, start = task.tag if isinstance(task, Tagger) else task.classify, time.perf_counter()
    for path in paths:
        await call(path)
    return 1000 * (time.perf_counter() - start) / len(paths)


async def main() -> None:
    coco = tagged("coco")
    paths = [image.path for image in coco.images]
    tasks = {
        "classifier": (Classifier.open(), 40),
        "80 labels, one pass": (Tagger.open(labels=coco.classes, grids=()), 40),
        "no labels, one pass": (Tagger.open(grids=()), 20),
        "80 labels": (Tagger.open(labels=coco.classes), 4),
        "no labels": (Tagger.open(), 4),
    }
    if "--one-pass" in sys.argv:
        tasks = dict(list(tasks.items())[:3])
    times = {name: [] for name in tasks}
    for task, _ in tasks.values():
        await singly(task, paths[:1])
    for turn in range(7):  # in turns, so that a change in the machine's load falls on all alike
        for name, (task, count) in tasks.items():
            some = paths[turn * count :][:count]
            times[name].append((await streamed(task, some), await singly(task, some[: count // 2])))
    print("in a stream, one at a time")
    for name, turns in times.items():
        print(name, *(f"{median(each):.0f}" for each in zip(*turns, strict=True)), sep=" | ")


if __name__ == "__main__":
    anyio.run(main)
