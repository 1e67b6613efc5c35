"""A new process's time and peak memory to its first label, against open_clip's to its first vector.

    python benchmarks/speed_start.py PHOTO

The model is on disk for both. Figures are the best of a few runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

# In a process of its own, since a child's peak memory starts from its parent's.
FOLDER = "from vocabfree.models.checkpoint import DEFAULT; print(DEFAULT.folder(), end='')"
OPEN_CLIP = """
import sys, open_clip, torch
from PIL import Image
model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{sys.argv[2]}")
with torch.inference_mode():
    model.eval().encode_image(preprocess(Image.open(sys.argv[1]))[None])
"""
SDK = "import asyncio, sys, vocabfree; asyncio.run(vocabfree.Classifier.open().classify(sys.argv[1]))"


def measure(arguments: list[str], **environment: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photo")
    photo = parser.parse_args().photo
    programs = {
        "open_clip": (2, ["-c", OPEN_CLIP, photo, subprocess.check_output([sys.executable, "-c", FOLDER], text=True)]),
        "classify()": (3, ["-c", SDK, photo]),
        "vocabfree classify": (3, ["-m", "vocabfree", "classify", photo]),
        "vocabfree --help": (3, ["-m", "vocabfree", "--help"]),
        "import vocabfree": (3, ["-c", "import vocabfree"]),
    }
    figures = {name: min(measure(arguments) for _ in range(runs)) for name, (runs, arguments) in programs.items()}
    with tempfile.TemporaryDirectory() as empty:
        figures["classify(), building the graph"] = measure(["-c", SDK, photo], VOCABFREE_CACHE=empty)
    for name, (seconds, megabytes) in figures.items():
        print(
            f"{name:32}{seconds:6.2f} s{megabytes:6.0f} MB{seconds / figures['open_clip'][0]:6.2f} of open_clip's time"
        )


if __name__ == "__main__":
    main()
