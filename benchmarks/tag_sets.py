"""The labelled samples that the tagging benchmarks share, with their image vectors cached on disk."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import anyio
import numpy as np
from PIL import Image

from vocabfree import Tagger
from vocabfree.evaluation import TaggedImage, TaggingSet, read_classification, read_tagging
from vocabfree.models.base import ImageVectors
from vocabfree.models.load import load_encoder
from vocabfree.pipeline.snippets import cut
from vocabfree.runtime.cache import cached_folder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.tagging.given import GivenLabels

DATA = Path(__file__).parents[2] / "shared/data"
_MOST_CLASSIFIED = 150


@cache
def tagged(name: str) -> TaggingSet:
    """A classified photo has one tag, its class."""
    if name == "coco":
        found = read_tagging(DATA / "tagging/coco")
        return TaggingSet(found.classes, tuple(sorted(found.images, key=lambda image: image.path)))
    labelled = read_classification(DATA / "classification" / name)
    some = [labelled[i] for i in np.random.default_rng(0).permutation(len(labelled))[:_MOST_CLASSIFIED]]
    classes = tuple(sorted({each.label for each in labelled}))
    return TaggingSet(classes, tuple(TaggedImage(each.path, (each.label,)) for each in some))


def vectors(name: str, grids: Sequence[int]) -> Iterator[ImageVectors]:
    """For each image of the set. All 14 snippets of the COCO sample take 1.3 GB."""
    folders = [cached_folder(f"benchmarks/tag-{name}-{grid}", _builder(name, grid)) for grid in grids]
    parts = [[np.load(folder / f"{part}.npy", mmap_mode="r") for folder in folders] for part in ImageVectors._fields]
    for image in range(len(tagged(name).images)):
        yield ImageVectors(*(np.concatenate([grid[image] for grid in part], dtype=np.float32) for part in parts))


def prepared(labels: Sequence[str]) -> GivenLabels:
    """What `Tagger.tag` calls once an image is encoded."""

    async def prepare() -> GivenLabels:
        tagger = Tagger.open(labels=labels, device="cpu")
        return await tagger._given(await tagger._namer())

    return anyio.run(prepare)


def _builder(name: str, grid: int):
    def encode(image: TaggedImage) -> list[np.ndarray]:
        encoder = load_encoder(DEFAULT_MODEL, "cpu")
        views = cut(Image.open(image.path).convert("RGB"), [grid], encoder.checkpoint.preprocessing)
        return [part.astype(np.float16) for part in encoder.encode_images(np.stack(views), patches=True)]

    def build(folder: Path) -> None:
        with ThreadPoolExecutor(2) as pool:
            parts = zip(*pool.map(encode, tagged(name).images), strict=True)
        for part, arrays in zip(ImageVectors._fields, parts, strict=True):
            np.save(folder / f"{part}.npy", arrays)

    return build
