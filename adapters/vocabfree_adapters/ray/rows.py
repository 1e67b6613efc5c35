"""Results as Arrow columns. The types are fixed, so that a batch of failures has the same schema as any other."""

from typing import Any

import pyarrow as pa

from vocabfree.errors import encodable
from vocabfree.pipeline.pictured import png_bytes
from vocabfree.pipeline.results import Item
from vocabfree.segmentation.results import Segmentation

_TEXT, _NUMBER, _WHOLE = pa.string(), pa.float64(), pa.int64()
_TEXTS, _WHOLES = pa.list_(_TEXT), pa.list_(_WHOLE)


def _records(**fields: pa.DataType) -> pa.DataType:
    return pa.list_(pa.struct(fields))


def _schema(**fields: pa.DataType) -> pa.Schema:
    return pa.schema(fields | {"error": _TEXT})


CLASSIFICATION = _schema(
    label=_TEXT,
    score=_NUMBER,
    confident=pa.bool_(),
    candidates=_records(label=_TEXT, score=_NUMBER),
    broader=_TEXTS,
    evidence=_records(text=_TEXT, similarity=_NUMBER, domain=_TEXT, example=_TEXT),
)
TAGGING = _schema(
    tags=_records(label=_TEXT, score=_NUMBER, broader=_TEXTS, synonyms=_TEXTS), scores=pa.map_(_TEXT, _NUMBER)
)
SEGMENTATION = _schema(
    labels=_TEXTS,
    regions=_records(label=_TEXT, index=_WHOLE, score=_NUMBER, area=_WHOLE, box=_WHOLES),
    mask=pa.large_binary(),
)
DETECTION = _schema(
    objects=_records(
        label=_TEXT, score=_NUMBER, box=_WHOLES, mask=pa.struct({"size": _WHOLES, "counts": _TEXT}), broader=_TEXTS
    ),
    counts=pa.map_(_TEXT, _WHOLE),
)


def row_of(item: Item) -> dict[str, Any]:
    if item.error:
        return {"error": encodable(str(item.error))}
    row = item.model_dump()
    if isinstance(item, Segmentation):
        row["mask"] = png_bytes(item.mask_image())
    return row
