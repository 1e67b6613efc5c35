"""Checks and times the GPU path with no network, on the default models' architectures with random weights.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --count 4     # the same code, in torch on the CPU

It needs the extra `torch`, and exits with 1 if the device disagrees with the CPU. Random weights find other names than
trained ones, so work that depends on what an image shows may differ: speed_labels.py times the real model.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import anyio
import numpy as np
from PIL import Image

from gpu_weights import write_models
from speed_tools import OpenClip, drain, first_images, milliseconds, timed
from vocabfree import Classifier, Detector, Segmenter, Tagger
from vocabfree.arrays import Dense, on_host, unit
from vocabfree.models import dino
from vocabfree.models.base import Encoder
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.owl import Owl
from vocabfree.models.sam import Sam
from vocabfree.pipeline.dense import GRID, cells_of, cut_views

# Each with the share of the files that it gets.
TASKS = {
    "labels": (Classifier, 1),
    "tags": (Tagger, 1 / 8),
    "masks": (Segmenter, 1 / 16),
    "objects": (Detector, 1 / 64),
}
LEAST_COSINE = 0.98
TEXTS = ["a photo of a cat", "an old red bicycle against a wall", "crème brûlée", "M8"]


def write_photos(folder: Path, count: int) -> None:
    """Patches of colour with grain, which are about as slow to decode as photos of their size."""
    folder.mkdir()
    random = np.random.default_rng(0)
    grain = random.integers(0, 24, (480, 640, 3), np.uint8)
    for number in range(count):
        colours = Image.fromarray(random.integers(0, 232, (3, 4, 3), np.uint8)).resize((640, 480), Image.BILINEAR)
        Image.fromarray(np.asarray(colours) + grain).save(folder / f"{number}.jpg", quality=90)


def agreement(found: Dense, expected: Dense) -> float:
    """The mean cosine once the mean is taken off, since random weights give every input much the same vector."""
    found, expected = (on_host(each).reshape(-1, each.shape[-1]) for each in (found, expected))
    return float(np.vecdot(unit(found - found.mean(axis=0)), unit(expected - expected.mean(axis=0))).mean())


def agreements(encoder: Encoder, files: list[Path]) -> Iterator[tuple[str, float]]:
    """With the CPU. The encoder is in single precision there, since random weights upset the merging of tokens."""
    from vocabfree.models.torch_encoder import TorchEncoder

    cpu = TorchEncoder(DEFAULT, "cpu")
    pictures = [Image.open(file).convert("RGB") for file in files]
    pixels = np.stack([DEFAULT.preprocessing.resize(picture) for picture in pictures])
    found, expected = (each.encode_images(pixels, patches=True) for each in (encoder, cpu))
    yield "images", agreement(encoder.encode_images(pixels).pooled, expected.pooled)
    yield "images, with patches", agreement(found.pooled, expected.pooled)
    yield "patches", agreement(found.patches, expected.patches)
    texts = cpu.encode_texts(TEXTS)
    yield "texts", agreement(encoder.encode_texts(TEXTS), texts)
    yield "products", agreement(encoder.products_with(texts)(found.patches[0, 0]), expected.patches[0, 0] @ texts.T)
    square = np.asarray(pictures[0].resize((14 * GRID, 14 * GRID)))
    yield "DINOv2's patches", agreement(*(dino.in_torch(GRID, each)(square) for each in (encoder.device, "cpu")))
    views = np.stack(cut_views(pictures[0], DEFAULT.preprocessing.size))
    cells = (cells_of(pictures[0], each.encode_images(views, patches=True).patches, each) for each in (encoder, cpu))
    yield "cells", agreement(*(each.vectors for each in cells))
    proposals = [Owl(each).propose(pictures[0]) for each in (encoder.device, "cpu")]
    yield "OWL-ViT's vectors", agreement(*(each.vectors for each in proposals))
    yield "OWL-ViT's boxes", agreement(*(each.boxes for each in proposals))
    box = np.array([[0.2, 0.2, 0.8, 0.7]], np.float32)
    yield (
        "SAM's logits",
        agreement(*(Sam(each).outlines(pictures[0], box, box)[0].logits for each in (encoder.device, "cpu"))),
    )


def open_clip_times(files: list[Path], device: str) -> list[float]:
    """Milliseconds an image, only to encode: in a plain loop, and with a loading process for each core."""
    model = OpenClip(device)
    model.images(files[:256])
    return [milliseconds(lambda each=each: model.images(files, workers=each), len(files)) for each in (False, True)]


async def print_times(files: list[Path], device: str) -> None:
    plain, with_loaders = open_clip_times(files, device)
    print(f"open_clip: {plain:.2f} ms an image in a plain loop, and {with_loaders:.2f} with loading processes")
    print("files to  ms an image  times the plain loop's rate  times the rate with loaders")
    for name, (task, share) in TASKS.items():
        some = files[: max(2, round(share * len(files)))]
        await drain(task.open(device=device).stream(some[: len(some) // 2]))
        each, _ = await timed(lambda task=task, some=some: drain(task.open(device=device).stream(some)), len(some))
        print(f"{name:10}{each:11.2f}{plain / each:29.2f}{with_loaders / each:29.2f}", flush=True)


def run(folder: Path, device: str, count: int, photos: Path | None) -> bool:
    # Caches of its own: these weights go by the real ones' names, which is how they get the shipped bank and profile.
    os.environ.update(HF_HUB_CACHE=str(folder / "hub"), VOCABFREE_CACHE=str(folder / "cache"), HF_HUB_OFFLINE="1")
    assert "huggingface_hub.constants" not in sys.modules, "it has read its variables already"
    from vocabfree.models.devices import usable_device
    from vocabfree.models.torch_encoder import TorchEncoder

    usable_device(device)
    write_models(folder / "hub")
    if photos is None:
        write_photos(photos := folder / "photos", min(count, 512))
    files, encoder = first_images(photos, count), TorchEncoder(DEFAULT, device)
    cosines = dict(agreements(encoder, files[:8]))
    for name, cosine in cosines.items():
        print(f"{name:22} cosine with the CPU {cosine:.4f}  {'ok' if cosine >= LEAST_COSINE else 'DISAGREES'}")
    with mock.patch("vocabfree.pipeline.engine.load_encoder", return_value=encoder):  # torch, even on the CPU
        anyio.run(print_times, files, device)
    return all(cosine >= LEAST_COSINE for cosine in cosines.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--count", type=int, default=4096, help="of files, at least 2")
    parser.add_argument("--photos", type=Path, help="a folder to use in place of generated JPEGs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        agrees = run(Path(folder), arguments.device, max(arguments.count, 2), arguments.photos)
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
