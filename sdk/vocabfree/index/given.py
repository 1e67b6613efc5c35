"""The forms in which images are given to `add`, as batches of files and single images with ids."""

import hashlib
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from itertools import groupby, islice
from typing import Any, NamedTuple, cast

from PIL import Image

from vocabfree.errors import ImageError, SettingsError
from vocabfree.images.decode import decode
from vocabfree.images.sources import ImageSource
from vocabfree.index.files import File, digest_of, find_files, stamp_of
from vocabfree.runtime.workers import in_thread
from vocabfree.tables import NOT_TEXT

type _One = str | os.PathLike[str] | tuple[str, ImageSource] | File
type Additions = str | os.PathLike[str] | Mapping[str, ImageSource] | Iterable[_One] | AsyncIterable[_One]

LONGEST_ID = 1000
_FILES_AT_ONCE = 1000


class Given(NamedTuple):
    source: str
    image: ImageSource
    root: str = ""
    stamp: str = ""


async def batches(images: Additions) -> AsyncIterator[list[Given]]:
    """An image with an id comes alone, since a generator may close its file or refill its array for the next."""
    if isinstance(images, AsyncIterable):
        async for each in images:
            async for batch in batches([each]):
                yield batch
        return
    if isinstance(images, Mapping):
        images = images.items()
    elif not isinstance(images, Iterable) or isinstance(images, str | bytes) or hasattr(images, "read"):
        images = [cast("_One", images)]
    run: Any
    for are_paths, run in groupby(images, lambda each: isinstance(each, str | os.PathLike | File)):
        if not are_paths:
            for each in run:
                yield [_with_id(each)]
        while are_paths and (paths := list(islice(run, _FILES_AT_ONCE))):
            files = (Given(each.path, each.path, each.root, stamp_of(each.path)) for each in find_files(paths))
            while batch := await in_thread("files", list, islice(files, _FILES_AT_ONCE)):
                yield batch


def content_digest(image: ImageSource) -> str:
    """Empty for what cannot be read, or can be read only once. Such an image is always handed to the decoder."""
    if isinstance(image, Image.Image) or hasattr(image, "__array__"):
        try:
            return decode(image, _digest_of_pixels, None).value
        except ImageError:
            return ""
    if hasattr(image, "read") and not (hasattr(image, "seekable") and image.seekable()):
        return ""
    return digest_of(image)


def _digest_of_pixels(picture: Image.Image) -> str:
    return hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()


def _with_id(pair: object) -> Given:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise SettingsError(
            f"This {type(pair).__name__} has no path, so it needs an id. Give {{id: image}}, or pairs of id and image."
        )
    source, image = pair
    if not isinstance(source, str) or not source.strip() or len(source) > LONGEST_ID or NOT_TEXT.search(source):
        raise SettingsError(f"{source!r:.80} cannot be an id: give a text of 1 to {LONGEST_ID:,} characters.")
    return Given(source, image)
