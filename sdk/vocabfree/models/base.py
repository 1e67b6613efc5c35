"""What every encoder offers."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

from vocabfree.arrays import Dense, Floats, Pixels
from vocabfree.models.checkpoint import Checkpoint


class ImageVectors(NamedTuple):
    pooled: Floats  # (n, dimensions), unit length
    patches: Dense | None = None  # (n, rows, columns, dimensions), unit length


class Encoder(Hashable, Protocol):
    """Thread-safe. A vector never depends on what else is in its batch."""

    checkpoint: Checkpoint
    device: str
    batch_size: int  # the images that one call should get, at most
    parallel_calls: int  # the calls that it takes to keep the device busy

    def encode_images(self, pixels: Pixels, *, patches: bool = False) -> ImageVectors:
        """`pixels` is (n, height, width, 3), as `checkpoint.preprocessing.resize` makes them."""

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """(n, dimensions), unit length. The first call loads the text tower."""

    def products_with(self, matrix: Floats) -> Callable[[Dense], Dense]:
        """The function `vectors @ matrix.T`, at this encoder's precision. The result is where the vectors are."""
