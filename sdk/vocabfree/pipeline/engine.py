"""From images to vectors: one engine for each model and device, shared by every task object and event loop."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Dense, Floats, Pixels, library_of
from vocabfree.images.decode import Decoded, decode
from vocabfree.images.fingerprint import fingerprint
from vocabfree.images.sources import ImageSource, source_name
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.load import best_device, load_encoder
from vocabfree.runtime.futures import fan_out
from vocabfree.runtime.loops import result_of
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.workers import Batcher, submit

_View = tuple[Floats, Dense | None]


@dataclass(frozen=True)
class ViewPlan[K]:
    """Which views of each image a task needs, such as tiles or the whole, and whether with their patch vectors."""

    cut: Callable[[Image.Image], tuple[list[Pixels], K]]  # the views for the encoder, and anything to keep
    least_side: int  # a big image is reduced no further than this before it is cut
    views: int = 1  # about how many `cut` makes
    patches: bool = False


@dataclass(frozen=True)
class EncodedImage[K]:
    source: str | None
    index: int
    size: tuple[int, int]  # width and height of the whole upright image
    vectors: ImageVectors  # a row for each view
    kept: K  # what the plan's `cut` kept: for `whole_image`, the fingerprint
    orientation: int = 1


class Job[K](NamedTuple):
    source: str | None
    position: int
    decoded: Future[Decoded[tuple[list[Pixels], K]]]  # once this is done, the image is no longer read
    encoded: Future[EncodedImage[K]]


class Engine:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._batchers = {
            patches: Batcher(partial(self._encode, patches), size=encoder.batch_size, threads=encoder.parallel_calls)
            for patches in (False, True)
        }
        preprocessing = encoder.checkpoint.preprocessing
        self.view_size = preprocessing.size

        def whole(picture: Image.Image) -> tuple[list[Pixels], str]:
            pixels = preprocessing.resize(picture)
            return [pixels], fingerprint(pixels)

        self.whole_image = ViewPlan(whole, max(preprocessing.size))

    async def encode[K](self, image: ImageSource, plan: ViewPlan[K]) -> EncodedImage[K]:
        return await result_of(self.start(image, plan).encoded)

    async def encode_views(self, views: list[Pixels], *, patches: bool = False) -> ImageVectors:
        """For pixels that are cut already."""
        cut: Future[list[Pixels]] = Future()
        cut.set_result(views)
        submitted, joined = partial(self._submitted, patches), partial(self._joined, patches)
        return await result_of(fan_out(cut, submitted, lambda _, encoded: joined(encoded)))

    def start[K](self, image: ImageSource, plan: ViewPlan[K], index: int = 0) -> Job[K]:
        """Decode and encode in the background, in batches with whatever else is waiting."""
        source = source_name(image)

        def decode_when_wanted() -> Decoded[tuple[list[Pixels], K]]:
            self._batchers[plan.patches].wait_for_room()  # or 10,000 concurrent calls would pile up pixels
            return decode(image, plan.cut, plan.least_side)

        def join(decoded: Decoded[tuple[list[Pixels], K]], views: list[_View]) -> EncodedImage[K]:
            vectors = self._joined(plan.patches, views)
            return EncodedImage(source, index, decoded.size, vectors, decoded.value[1], decoded.orientation)

        decoded = submit(("decoding", self), decode_when_wanted)
        encoded = fan_out(decoded, lambda done: self._submitted(plan.patches, done.value[0]), join)
        return Job(source, index, decoded, encoded)

    def window[K](self, plan: ViewPlan[K]) -> int:
        """How many images to have under way, so that the encoder never waits."""
        calls = self.encoder.parallel_calls
        return max(3, 3 * calls * self.encoder.batch_size // plan.views)

    def _submitted(self, patches: bool, views: list[Pixels]) -> list[Future[_View]]:
        return list(map(self._batchers[patches].submit, views))

    def _joined(self, patches: bool, views: list[_View]) -> ImageVectors:
        pooled = np.array([view[0] for view in views], np.float32).reshape(-1, self.encoder.checkpoint.dimensions)
        return ImageVectors(pooled, library_of(views[0][1]).stack([view[1] for view in views]) if patches else None)

    def _encode(self, patches: bool, views: list[Pixels]) -> list[_View]:
        vectors = self.encoder.encode_images(np.stack(views), patches=patches)
        return list(
            zip(vectors.pooled, [None] * len(views) if vectors.patches is None else vectors.patches, strict=True)
        )


@once_per_process
def load_engine(model: str, device: str | None) -> Engine:
    return _engine_of(load_encoder(model, device or best_device()))


_engine_of = once_per_process(Engine)
