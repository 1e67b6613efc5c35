"""The collection's format: how partitions and records become points, and what the collection says of itself."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
from qdrant_client import models

from vocabfree.arrays import Floats
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.stores.checks import checked_payload
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.qdrant.settings import Settings

FORMAT_VERSION = 1
VECTOR = "embedding"  # Named, because a point may then go without it.
INDEXES = {
    "shelf": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "domain": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD),
}

_DECIMALS = 7  # Finer than the half precision that is stored, in half the JSON of a full float.
_BYTES_A_NUMBER = len("-0.,") + _DECIMALS
_BYTES_AROUND_A_POINT = 100
_QUANTIZATIONS: dict[str | None, models.QuantizationConfig] = {
    "int8": models.ScalarQuantization(scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8)),
    "binary": models.BinaryQuantization(binary=models.BinaryQuantizationConfig()),
}


def creation_arguments(space: VectorSpace, settings: Settings) -> dict[str, Any]:
    vector = models.VectorParams(size=space.dimensions, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16)
    majority = settings.replicas and settings.replicas // 2 + 1
    return {
        "vectors_config": {VECTOR: vector},
        # Every query names a partition, so each partition gets a graph and the collection as a whole needs none.
        # It is twice as dense as Qdrant's default, since images lie far from the texts that they look for.
        "hnsw_config": models.HnswConfigDiff(m=0, payload_m=32, ef_construct=200),
        "quantization_config": _QUANTIZATIONS.get(settings.quantization),
        "shard_number": settings.shards,
        "replication_factor": settings.replicas,
        "write_consistency_factor": settings.write_consistency or majority,
        "metadata": {"vocabfree": {"format": FORMAT_VERSION, "encoder": space._asdict()}},
    }


def recorded_space(info: models.CollectionInfo, store_name: str) -> VectorSpace:
    match (info.config.metadata or {}).get("vocabfree"):
        case {"format": int(version)} if version > FORMAT_VERSION:
            raise IncompatibleStoreError(
                f"{store_name} has format {version}, and this release reads format {FORMAT_VERSION}. Upgrade vocabfree."
            )
        case {"format": 1, "encoder": {"identity": str(identity), "dimensions": int(dimensions), "model": str(model)}}:
            return VectorSpace(identity, dimensions, model)
    raise IncompatibleStoreError(
        f"{store_name} is not marked as vocabfree's, so it is left alone. Name a collection that does not exist yet, "
        "on Qdrant 1.16 or later."
    )


def point_id(partition: Partition, record: str) -> str:
    return record_id(*partition, record)


def numbers(vector: Floats) -> list[float]:
    rounded: list[float] = np.asarray(vector, np.float64).round(_DECIMALS).tolist()
    return rounded


def vector_bytes(dimensions: int) -> int:
    return dimensions * _BYTES_A_NUMBER + _BYTES_AROUND_A_POINT


def point_fields(partition: Partition, record: Record, dimensions: int) -> dict[str, str]:
    """Users' text is stored as ASCII JSON: Qdrant would respell what looks like a UUID, and round large integers."""
    payload = checked_payload(partition, record, dimensions)
    return {"shelf": json.dumps(partition), "domain": json.dumps(record.domain), "id": record.id, "payload": payload}


def to_point(partition: Partition, record: Record, fields: dict[str, str]) -> models.PointStruct:
    vectors: dict[str, Any] = {} if record.vector is None else {VECTOR: numbers(record.vector)}
    return models.PointStruct(id=point_id(partition, record.id), vector=vectors, payload=fields)


def to_record(point: models.Record | models.ScoredPoint) -> Record:
    fields = point.payload or {}
    stored = point.vector.get(VECTOR) if isinstance(point.vector, dict) else None
    vector = None if stored is None else np.asarray(stored, np.float32)
    try:
        return Record(fields["id"], vector, json.loads(fields["payload"]), json.loads(fields["domain"]))
    except (KeyError, TypeError, ValueError) as error:
        raise StoreError(f"Qdrant point {point.id} was changed by another program. Restore or delete it.") from error


def partition_of(point: models.Record) -> Partition:
    return Partition(*json.loads((point.payload or {})["shelf"]))


def on_partition(partition: Partition, domains: Collection[str] | None = None) -> models.Filter:
    must: list[models.Condition] = [
        models.FieldCondition(key="shelf", match=models.MatchValue(value=json.dumps(partition)))
    ]
    if domains is not None:
        must.append(models.FieldCondition(key="domain", match=models.MatchAny(any=[json.dumps(d) for d in domains])))
    return models.Filter(must=must)
