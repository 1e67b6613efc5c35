"""The longest that the event loop is held at each first use, in a new process.

python benchmarks/speed_stalls.py PHOTO
python benchmarks/speed_stalls.py PHOTO --cold --steps 2     # with the graphs still to build
"""

import argparse
import os
import tempfile

import anyio

from speed_tools import timed
from vocabfree import Caption, Classifier, Detector, Segmenter, Tagger


async def main(photo: str, count: int | None) -> None:
    classifier, labels = Classifier.open(device="cpu"), ["cat", "a name that nothing has seen"]
    steps = {
        "a label": lambda: classifier.classify(photo),
        "a caption with a label": lambda: classifier.add_captions([Caption(text="a hex bolt", label="M8 bolt")]),
        "a caption to parse": lambda: classifier.add_captions(["a rocket on its pad"]),
        "tags": lambda: Tagger.open(device="cpu").tag(photo),
        "tags, with labels": lambda: Tagger.open(labels=labels, device="cpu").tag(photo),
        "masks": lambda: Segmenter.open(device="cpu").segment(photo),
        "masks, with labels": lambda: Segmenter.open(labels=labels, device="cpu").segment(photo),
        "objects": lambda: Detector.open(device="cpu").detect(photo),
        "objects, with labels": lambda: Detector.open(labels=labels, device="cpu").detect(photo),
    }
    print("first use                 seconds  longest stall, ms")
    for name, step in list(steps.items())[:count]:
        milliseconds, stall = await timed(step, 1)
        print(f"{name:24}{milliseconds / 1000:9.1f}{stall:19.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photo")
    parser.add_argument("--steps", type=int, help="only the first so many")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        if arguments.cold:
            os.environ["VOCABFREE_CACHE"] = empty
        anyio.run(main, arguments.photo, arguments.steps)
