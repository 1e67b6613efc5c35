"""A fixed vocabulary and its vectors, for the baselines that have one."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.bank.concepts import fill
from vocabfree.encoder.base import Encoder
from vocabfree.labels import read_labels
from vocabfree.progress import progress
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.files import replacing
from vocabfree.tables import read_lines

_VISIBLE = {"05", "06", "13", "17", "20"}  # WordNet's files of animals, artifacts, food, natural objects and plants
_CHUNK = 1024


def read_word_list(path: str | os.PathLike[str]) -> list[str]:
    """A file with a name on each line, or WordNet's folder, which gives the first name of each visible thing."""
    if not Path(path).is_dir():
        return read_labels(path)
    synsets = (line.split() for line in read_lines(Path(path) / "data.noun"))
    return list(dict.fromkeys(each[4].replace("_", " ") for each in synsets if len(each) > 4 and each[1] in _VISIBLE))


def word_vectors(encoder: Encoder, words: Sequence[str]) -> Floats:
    """Kept in the cache, since a long list takes many minutes. An interrupted run resumes."""
    texts = [fill("a photo of a {}", word.replace("_", " ")) for word in words]
    if len(texts) <= _CHUNK:
        return encoder.encode_texts(texts)
    starts = range(0, len(texts), _CHUNK)

    def build(folder: Path) -> None:
        with progress("Embedding the word list", len(starts)) as advance:
            for start in starts:
                if not (folder / f"{start}.npy").exists():
                    with replacing(folder / f"{start}.npy") as file:
                        np.save(file, encoder.encode_texts(texts[start : start + _CHUNK]).astype(np.float16))
                advance(1)

    version = hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
    folder = cached_folder(f"{encoder.checkpoint.identity}/words-{version}", build, resume=True)
    return np.concatenate([np.load(folder / f"{start}.npy") for start in starts], dtype=np.float32)
