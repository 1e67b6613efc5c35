"""Each task's time in a stream, in units of the classifier's: python benchmarks/speed_tasks.py PHOTOS LABELS

The tasks take turns, so that a change in the machine's load falls on all alike.
"""

import argparse
from pathlib import Path
from statistics import fmean

import anyio

from speed_tools import drain, first_images, timed
from vocabfree import Classifier, Detector, Segmenter, Tagger, read_labels


async def main(photos: Path, labels: list[str], turns: int) -> None:
    tasks = {  # each with its images a turn
        "classify": (Classifier.open(), 48),
        "tag": (Tagger.open(), 12),
        "tag, with labels": (Tagger.open(labels=labels), 12),
        "segment": (Segmenter.open(), 12),
        "detect": (Detector.open(), 8),
        "detect, with labels": (Detector.open(labels=labels), 8),
    }
    files, times = first_images(photos, 48 * turns), {name: [] for name in tasks}
    for task, _ in tasks.values():
        await drain(task.stream(files[-1:]))
    for turn in range(turns):
        for name, (task, count) in tasks.items():
            stream = task.stream(files[48 * turn :][:count])
            times[name].append((await timed(lambda stream=stream: drain(stream), count)).milliseconds)
    for name, own in times.items():
        print(f"{name:22}{fmean(own):7.0f} ms {fmean(own) / fmean(times['classify']):6.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=read_labels)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    anyio.run(main, arguments.photos, arguments.labels, arguments.turns)
