"""One tower of the default model at a time. Each is a span of the pinned checkpoint, which is fetched by HTTP range."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vocabfree.errors import ModelError
from vocabfree.models.checkpoint import (
    DEFAULT,
    DEFAULT_REVISION,
    WEIGHTS_FILE,
    Checkpoint,
    fetch_file,
    is_complete,
    weights_file,
)
from vocabfree.progress import progress
from vocabfree.runtime.hub import cannot_fetch, fetch_range

_LENGTH_BYTES = 8  # a safetensors file is the length of its JSON header, that header, and the tensors' bytes
_PIECE, _MB = 2**22, 10**6


class Span(NamedTuple):
    name: str
    start: int
    stop: int
    sha256: str

    @property
    def size(self) -> int:
        return self.stop - self.start


HEADER = Span("header", 0, 34_952, "de1a44055ccb2847b55443d51aab6f70242fb39fc85c595f30cfde7dbf97c5a7")
TEXT_TOWER = Span(
    "text tower", 34_960, 1_129_249_936, "bdfdef16c3bd7b5e7e82b2611e1e3ab0692bf65e3456656173ba6e5ebde66973"
)
IMAGE_TOWER = Span(
    "image tower", 1_129_249_936, 1_500_786_832, "0589e415cb22032a1ab84fec1579dce62cde7f65e6fd79a1ce98edd2fd551fb4"
)

_fetch = partial(fetch_range, DEFAULT.name, WEIGHTS_FILE, DEFAULT_REVISION)


@contextmanager
def tower_weights(checkpoint: Checkpoint, tower: Span, download: Path) -> Iterator[Path]:
    """A safetensors file with the tower: a whole checkpoint that is on disk, or else `download`.

    That is deleted once it has been used, and else is resumed by the next call. The caller holds a lock for it.
    """
    whole = _in_hub_cache(tower) if checkpoint is DEFAULT else weights_file(checkpoint.folder())
    if whole is None:
        _download(tower, download)
    yield whole or download
    download.unlink(missing_ok=True)


def tokenizer_file(checkpoint: Checkpoint, name: str) -> Path:
    path = fetch_file(DEFAULT.name, name, DEFAULT_REVISION) if checkpoint is DEFAULT else checkpoint.folder() / name
    if path is None:
        raise cannot_fetch(DEFAULT.name, f"it has no {name}")
    return path


def _in_hub_cache(tower: Span) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for revision in (DEFAULT_REVISION, "main"):  # open_clip fetches the second
        cached = try_to_load_from_cache(DEFAULT.name, WEIGHTS_FILE, revision=revision)
        if isinstance(cached, str) and is_complete(path := Path(cached)) and _holds(path, tower.start, tower):
            return path
    return None


def _download(tower: Span, path: Path) -> None:
    header = _header_of(tower)
    with path.open("a+b") as file:
        file.seek(0)
        if file.read(len(header)) != header or path.stat().st_size > len(header) + tower.size:
            file.truncate(0)
            file.write(header)
        kept = file.seek(0, 2) - len(header)
        logging.getLogger("vocabfree").warning(
            "Downloading the %s of %s, once: %.0f MB to go.", tower.name, DEFAULT.name, (tower.size - kept) / _MB
        )
        with progress("Megabytes", tower.size / _MB) as advance:
            advance(kept / _MB)
            for piece in _fetch(tower.start + kept, tower.stop):
                file.write(piece)
                advance(len(piece) / _MB)
    if not _holds(path, len(header), tower):
        path.unlink()
        if not kept:
            raise _not_as_pinned(tower)
        _download(tower, path)  # a crash may have damaged what was kept


def _header_of(tower: Span) -> bytes:
    """The start of a safetensors file that has only this span's tensors."""
    whole = b"".join(_fetch(HEADER.start, HEADER.stop))
    if hashlib.sha256(whole).hexdigest() != HEADER.sha256:
        raise _not_as_pinned(HEADER)
    shift, tensors = tower.start - HEADER.stop, {}
    for name, tensor in json.loads(whole[_LENGTH_BYTES:]).items():
        start, stop = (offset - shift for offset in tensor["data_offsets"])
        if start >= 0 and stop <= tower.size:
            tensors[name] = tensor | {"data_offsets": [start, stop]}
    text = json.dumps(tensors).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)  # so that the tensors are aligned
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def _holds(path: Path, offset: int, span: Span) -> bool:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        file.seek(offset)
        for done in range(0, span.size, _PIECE):
            digest.update(file.read(min(_PIECE, span.size - done)))
    return digest.hexdigest() == span.sha256


def _not_as_pinned(span: Span) -> ModelError:
    return ModelError(
        f"The {span.name} that was fetched for {DEFAULT.name} is not the published one (its SHA-256 differs), "
        "so it was discarded. Try again, and check HF_ENDPOINT and any proxy."
    )
