"""The list of everyday things and stuff, and its vectors: shipped for the default encoder, cached for any other."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.bank.concepts import fill
from vocabfree.encoder.base import Encoder
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.process import once_per_process

Form: TypeAlias = Literal["thing", "stuff", "plain"]

FOLDER = Path(__file__).parent
TEMPLATES = ("a photo of a {}", "a photo of the {}", "there is a {} in the scene")

_FORMS: tuple[Form, ...] = ("thing", "stuff", "plain")  # by the number of tildes
_PULL = 0.5  # of each look towards the mean of its name's looks


class Entry(NamedTuple):
    """A name that a region may have."""

    name: str
    coarse: str
    looks: dict[str, Floats]
    parts: dict[str, Floats] = {}  # noqa: RUF012  # they extend its region, but are no evidence that it is there
    form: Form = "thing"
    prior: float = 0.0


class _Line(NamedTuple):
    coarse: str
    looks: list[str]  # its name is the first
    parts: list[str]
    form: Form


def embed_names(encoder: Encoder, names: Sequence[str], templates: Sequence[str] = TEMPLATES) -> Floats:
    texts = [fill(template, name) for name in names for template in templates]
    return unit(encoder.encode_texts(texts).reshape(len(names), len(templates), -1).mean(axis=1))


@once_per_process
def load_everyday(encoder: Encoder) -> list[Entry]:
    name = vectors_file(encoder)
    shipped = (FOLDER / name).exists()
    folder = FOLDER if shipped else cached_folder(Path(name).stem, lambda draft: write_vectors(encoder, draft))
    vectors = dict(zip(_names(), np.load(folder / name).astype(np.float32), strict=True))
    entries = []
    for coarse, looks, parts, form in _lines():
        own = np.stack([vectors[look] for look in looks])
        pulled = dict(zip(looks, unit((1 - _PULL) * own + _PULL * unit(own.mean(axis=0))), strict=True))
        entries.append(Entry(looks[0], coarse, pulled, {part: vectors[part] for part in parts}, form))
    return entries


def vectors_file(encoder: Encoder) -> str:
    """Named after all that the vectors depend on, so that a stale file is never read."""
    described = repr((encoder.checkpoint.identity, _names(), TEMPLATES))
    return f"everyday-{hashlib.sha256(described.encode()).hexdigest()[:16]}.npy"


def write_vectors(encoder: Encoder, folder: Path) -> None:
    np.save(folder / vectors_file(encoder), embed_names(encoder, _names()).astype(np.float16))


def _names() -> list[str]:
    return sorted({name for line in _lines() for name in (*line.looks, *line.parts)})


def _lines() -> Iterator[_Line]:
    def listed(text: str) -> list[str]:
        return [each.strip(" ~") for each in text.replace(":", ",").split(",") if each.strip()]

    coarse = ""
    for line in (FOLDER / "everyday.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):
            looks, _, parts = line.partition("/")
            yield _Line(coarse, listed(looks), listed(parts), _FORMS[looks.count("~")])
        elif not line.startswith("#"):
            coarse = line
