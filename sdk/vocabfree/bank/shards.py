"""A file of the bank's vectors, at 8 bits a number."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.bank.concepts import Concepts
from vocabfree.runtime.files import replacing


def write_shard(path: Path, concepts: Concepts, shard: str, encode: Callable[[Sequence[str]], Floats]) -> None:
    """Embed a shard's rows. The file appears whole or not at all."""
    rows = [concepts.texts(concept, template) for concept, template in concepts.shards[shard]]
    texts = list(dict.fromkeys(text for row in rows for text in row))
    encoded = dict(zip(texts, encode(texts), strict=True))
    vectors = unit(np.stack([sum(weight * encoded[text] for text, weight in row.items()) for row in rows]))
    # A range for each dimension, since a few are far larger than the rest.
    low, step = vectors.min(axis=0), np.maximum(np.ptp(vectors, axis=0), 1e-9) / 255
    with replacing(path) as file:
        np.savez(file, codes=np.rint((vectors - low) / step).astype(np.uint8), low=low, step=step)


def read_shard(path: Path, into: Floats) -> None:
    with np.load(path) as shard:
        np.multiply(shard["codes"], shard["step"], out=into)
        into += shard["low"]
