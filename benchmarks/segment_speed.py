"""The default method's speed against DenseCaSED as the paper's code runs it: torch, fp32 and 128 px crops.

    python benchmarks/segment_speed.py ../shared/data/segmentation/voc20/images

The default is timed from the file to the full-size mask. The baseline is timed only up to its 256 cell vectors. Its
caption search, parsing and text encoding are left out, so the true ratio is higher.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import anyio
import numpy as np
from PIL import Image

from vocabfree import Segmenter
from vocabfree.images.sources import find_images
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.papers.segmentation import CROPS, dense_cells
from vocabfree.pipeline.views import cut_boxes

CROP = (128, 128)


async def streamed(paths: list[Path], method: str) -> float:
    segmenter = Segmenter.open(method=method, device="cpu")
    await segmenter.prepare()
    start = time.perf_counter()
    async for item in segmenter.stream(paths):
        assert item.error is None
    return (time.perf_counter() - start) / len(paths)


async def one_at_a_time(paths: list[Path]) -> float:
    times = []
    for path in paths:
        start = time.perf_counter()
        await Segmenter.open(device="cpu").segment(path)
        times.append(time.perf_counter() - start)
    return median(times)


def paper_baseline(paths: list[Path]) -> float:
    import open_clip
    import torch

    model = open_clip.create_model(f"local-dir:{DEFAULT.folder()}").eval()
    model.visual.trunk.set_input_size(CROP)
    times = []
    for path in paths:
        start = time.perf_counter()
        crops = torch.from_numpy(np.stack(cut_boxes(Image.open(path).convert("RGB"), CROP, CROPS)))
        with torch.inference_mode():
            batches = (crops.permute(0, 3, 1, 2) / 127.5 - 1).split(32)
            dense_cells(torch.cat([model.encode_image(batch, normalize=True) for batch in batches]).numpy())
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=40, help="for the default; the slow methods get three")
    arguments = parser.parse_args()
    paths = list(find_images(arguments.folder))[: arguments.images]
    seconds = {
        "default, streamed": anyio.run(streamed, paths, "default"),
        "default, one at a time (median)": anyio.run(one_at_a_time, paths[:15]),
        "method='densecased', 224 px, int8": anyio.run(streamed, paths[:3], "densecased"),
        "DenseCaSED, 128 px, torch fp32 (best)": (baseline := paper_baseline(paths[:3])),
    }
    for name, each in seconds.items():
        print(f"{name:40}{1000 * each:7.0f} ms an image {baseline / each:6.1f} x")


if __name__ == "__main__":
    main()
