"""Given labels as vectors: making them, and keeping them in a file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vocabfree.arrays import Floats, unit
from vocabfree.errors import SettingsError
from vocabfree.models.base import Encoder
from vocabfree.progress import progress
from vocabfree.runtime.files import replacing_own, writing
from vocabfree.stores.protocol import VectorSpace
from vocabfree.tagging.descriptions import Sources, describe
from vocabfree.tagging.fitting import Corrections, no_corrections
from vocabfree.tagging.relations import Relations
from vocabfree.taxonomy.concepts import load_taxonomy

type Method = Literal["default", "rcnn"]
type Integration = Literal["mean", "eigenvector", "reconstruction", "tokens"]

_CHUNK = 64


@dataclass(frozen=True, eq=False)
class Summaries:
    """Each label's descriptions as one vector."""

    labels: tuple[str, ...]
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Prepared:
    vectors: Floats
    push: Floats  # what the pair loss took from each vector, and so has to be taken from their rivals
    corrections: Corrections


class Header(BaseModel):
    """What a saved tagger holds besides its arrays."""

    version: Literal[1] = 1
    space: VectorSpace
    labels: tuple[str, ...]
    method: Method
    grids: tuple[int, ...]
    describe: tuple[str, ...]
    bank: bool
    merge_synonyms: bool
    zoom: bool = False


def summarise(encoder: Encoder, labels: tuple[str, ...], bank: bool, sources: Sources, eigenvector: bool) -> Summaries:
    meanings, vectors = Relations(labels, load_taxonomy() if bank else None).meanings, []
    if eigenvector:
        from vocabfree.papers.rcnn import principal_eigenvector
    with progress("Describing labels", len(labels)) as advance:
        for start in range(0, len(labels), _CHUNK):
            for rows, weights in describe(
                encoder, labels[start : start + _CHUNK], meanings[start : start + _CHUNK], sources
            ):
                vectors.append(principal_eigenvector(rows, weights) if eigenvector else unit(weights @ rows))
                advance(1)
    return Summaries(labels, np.array(vectors))


def prepare(encoder: Encoder, summaries: Summaries, integration: Integration, gamma: float) -> Prepared:
    vectors, push = summaries.vectors, np.zeros_like(summaries.vectors[0])
    if integration in ("reconstruction", "tokens"):
        from vocabfree.papers.rcnn import reconstruct

        vectors, push = reconstruct(encoder, summaries.labels, vectors, gamma, integration == "tokens")
    return Prepared(vectors, push, no_corrections(len(push)))


def write_prepared(path: str | os.PathLike[str], header: Header, prepared: Prepared) -> None:
    """As safetensors. The file appears whole or not at all, and replaces only an earlier one."""
    arrays = {"vectors": prepared.vectors, "push": prepared.push, **prepared.corrections._asdict()}
    with writing(path), replacing_own(path, "saved tagger", _is_tagger) as file:
        file.write(save(arrays, {"tagger": header.model_dump_json()}))


def _is_tagger(path: Path) -> bool:
    try:
        read_prepared(path)
    except SettingsError:
        return False
    return True


def read_prepared(path: str | os.PathLike[str]) -> tuple[Header, Prepared]:
    try:
        with safe_open(path, "numpy") as file:
            header = Header.model_validate_json((file.metadata() or {})["tagger"])
            vectors, push, seen, weights, biases = map(file.get_tensor, ("vectors", "push", *Corrections._fields))
        count, width = len(header.labels), header.space.dimensions
        shapes = ((vectors, (count, width)), (push, (width,)), (weights, (len(seen), width)), (biases, seen.shape))
        is_whole = all(each.shape == shape and np.isfinite(each).all() for each, shape in shapes)
        if not (is_whole and np.isin(seen, range(count)).all()):
            raise ValueError("its arrays do not match its labels")
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SettingsError(f"{path} is damaged, or is no tagger that this release saved.") from error
    return header, Prepared(vectors, push, Corrections(seen.astype(np.intp), weights, biases))
