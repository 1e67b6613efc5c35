"""Teach one labelled caption for each class of cars, then classify cars and pets in a new process.

python benchmarks/naming_captions.py
"""

import json
import subprocess
import sys
import tempfile
from statistics import fmean

import anyio

from naming_sets import images
from vocabfree import Caption, Classifier


def labels_in_new_process(name: str, *options: str) -> list[str]:
    command = [sys.executable, "-m", "vocabfree", "classify", *(each.path for each in images(name)), "--json", *options]
    return [json.loads(line)["label"] for line in subprocess.check_output(command).splitlines()]


def agreement(labels: list[str], others: list[str]) -> float:
    return fmean(one == other for one, other in zip(labels, others, strict=True))


async def teach(store: str, labels: set[str]) -> None:
    async with Classifier.open(store=store) as classifier:
        await classifier.add_captions(Caption(text=f"a photo of a {label}", label=label) for label in labels)


def main() -> None:
    cars, pets = [each.label for each in images("stanford_cars")], labels_in_new_process("oxford_pets")
    for kind, scheme in (("folder", ""), ("Qdrant, local mode", "qdrant+file://")):
        with tempfile.TemporaryDirectory() as folder:
            store = scheme + folder
            anyio.run(teach, store, set(cars))
            right = agreement(labels_in_new_process("stanford_cars", "--store", store), cars)
            unchanged = agreement(labels_in_new_process("oxford_pets", "--store", store), pets)
        print(f"{kind}: {right:.1%} of cars get their label, and {unchanged:.1%} of pets keep theirs", flush=True)


if __name__ == "__main__":
    main()
