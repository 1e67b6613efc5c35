"""The protocol's rules for arguments, which every store enforces alike."""

import json
import uuid

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.stores.protocol import SEARCHED_KINDS, Partition, Record, VectorSpace


def check_space(held: VectorSpace, wanted: VectorSpace, store_name: str) -> None:
    if held.identity != wanted.identity:
        raise IncompatibleStoreError(
            f"{store_name} holds vectors of {held.model} ({held.identity}), not of {wanted.model} "
            f"({wanted.identity}). Open it with its own model, or re-embed it into a new store."
        )


def check_vectors(vectors: Floats, shape: tuple[int, ...]) -> None:
    if np.shape(vectors) != shape:
        raise StoreError(f"The store needs vectors of shape {shape}, not {np.shape(vectors)}. Use its own encoder.")
    if not np.isfinite(vectors).all():
        raise StoreError("A vector holds NaN or infinity. Check the encoder that made it.")


def checked_payload(partition: Partition, record: Record, dimensions: int) -> str:
    """The record's payload as JSON, or a `StoreError` if the record breaks a rule of the protocol."""
    if record.vector is not None:
        check_vectors(record.vector, (dimensions,))
    elif partition.kind in SEARCHED_KINDS:
        raise StoreError(f"Record {record.id} has no vector, and {partition.kind} need one.")
    try:
        uuid.UUID(record.id)
        return json.dumps(dict(record.payload))
    except (TypeError, ValueError) as error:
        raise StoreError(f"Record {record.id!r} needs a UUID for its id and JSON for its payload: {error}") from error
