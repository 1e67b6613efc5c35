"""The one place that turns names into vectors and caches them: long lists on disk, and users' names in the process."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, unit
from vocabfree.models.base import Encoder
from vocabfree.models.quantised import QuantisedVectors
from vocabfree.progress import progress
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import once_per_process
from vocabfree.taxonomy.concepts import DATA, Ensemble, ensemble

_CHUNK = 256
_CACHED_NAMES = 20_000


class TextEncoder(Protocol):
    def encode_texts(self, texts: Sequence[str]) -> Floats: ...


def embed(
    encoder: TextEncoder, ensembles: Sequence[Ensemble], advance: Callable[[int], None] = lambda _: None
) -> Floats:
    """(ensembles, dimensions): unit(sum of weight * the prompt's vector)."""
    vectors = []
    for start in range(0, len(ensembles), _CHUNK):
        chunk = ensembles[start : start + _CHUNK]
        prompts = sorted({prompt for each in chunk for prompt in each}, key=lambda prompt: (len(prompt), prompt))
        encoded = dict(zip(prompts, encoder.encode_texts(prompts), strict=True))
        vectors += [sum(weight * encoded[prompt] for prompt, weight in each.items()) for each in chunk]
        advance(len(chunk))
    return unit(np.array(vectors, np.float32))


class NameCache:
    """The names that were last used, at half precision as in a store, so that it makes no odds where one came from."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._lock = encoder, threading.Lock()
        self._vectors: OrderedDict[tuple[str, tuple[str, ...]], NDArray[np.float16]] = OrderedDict()

    def embed(self, names: Sequence[str], templates: tuple[str, ...]) -> Floats:
        """(names, dimensions): the mean over the templates."""
        vectors = self.get(names, templates)
        new = [name for name in dict.fromkeys(names) if name not in vectors]
        embedded = embed(self._encoder, [ensemble(name, templates) for name in new])
        vectors |= self.put(dict(zip(new, embedded, strict=True)), templates)
        return np.array([vectors[name] for name in names], np.float32).reshape(
            len(names), self._encoder.checkpoint.dimensions
        )

    def get(self, names: Iterable[str], templates: tuple[str, ...]) -> dict[str, Floats]:
        with self._lock:
            found = {name: self._vectors[name, templates] for name in names if (name, templates) in self._vectors}
            for name in found:
                self._vectors.move_to_end((name, templates))
        return {name: half.astype(np.float32) for name, half in found.items()}

    def put(self, vectors: Mapping[str, Floats], templates: tuple[str, ...]) -> dict[str, Floats]:
        """Returns them as `get` will."""
        halves = {name: vector.astype(np.float16) for name, vector in vectors.items()}
        with self._lock:
            self._vectors.update({(name, templates): half for name, half in halves.items()})
            while len(self._vectors) > _CACHED_NAMES:
                self._vectors.popitem(last=False)
        return {name: half.astype(np.float32) for name, half in halves.items()}


name_cache = once_per_process(NameCache)


def shipped_folder(encoder: Encoder) -> Path:
    """It exists only for an encoder that the bank ships embedded for."""
    return DATA / encoder.checkpoint.identity


def file_stem(title: str, ensembles: Sequence[Ensemble]) -> str:
    return f"{title}-{hashlib.sha256(repr(ensembles).encode()).hexdigest()[:12]}"


def list_vectors(encoder: Encoder, title: str, ensembles: Callable[[], Sequence[Ensemble]]) -> QuantisedVectors:
    """A long list's vectors: those that ship with the package, or else embedded once into the cache."""
    if (path := next(shipped_folder(encoder).glob(f"{title}-*.npz"), None)) is None:
        listed = ensembles()
        name = f"{encoder.checkpoint.identity}/names/{file_stem(title, listed)}"
        path = cached_folder(name, lambda draft: write_vectors(encoder, title, listed, draft / "vectors.npz"))
        path /= "vectors.npz"
    with np.load(path) as arrays:
        return QuantisedVectors(**arrays)


def write_vectors(encoder: Encoder, title: str, ensembles: Sequence[Ensemble], path: Path) -> None:
    with progress(f"Embedding {title} for {encoder.checkpoint.name}", len(ensembles)) as advance:
        np.savez(path, **vars(QuantisedVectors.of(embed(encoder, ensembles, advance))))
