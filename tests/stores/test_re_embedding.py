"""Copying a store of another encoder's vectors, with the real model as the new one."""

import numpy as np
import pytest

from photos import CAT, MOTORCYCLE
from vocabfree import Classifier, InMemoryStore, copy_store
from vocabfree.errors import IncompatibleStoreError
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id

pytestmark = pytest.mark.anyio

OLD = VectorSpace("abc123", 4, "old-model")
LABELS = {"SKU 17": "a red motorcycle parked in a garage", "Chelsea": "a close-up of a tabby cat with green eyes"}


async def test_captions_are_encoded_again_and_images_are_left_behind(tmp_path):
    old, vector = InMemoryStore(), np.eye(4, dtype=np.float32)[0]
    await old.bind(OLD)
    captions = [
        Record(record_id(label), vector, {"text": text, "label": label}, "ours") for label, text in LABELS.items()
    ]
    await old.put(Partition("shop", "captions"), captions)
    await old.put(Partition("shop", "memories"), [Record(record_id("seen"), vector, {"name": "dog"})])
    for kind in ("images", "digests", "labels"):
        await old.put(Partition("shop", kind), [Record(record_id("indexed"), vector)])
    with pytest.raises(IncompatibleStoreError, match="old-model"):
        async with Classifier.open(store=old) as classifier:
            await classifier.classify(CAT)

    assert [await copy_store(old, tmp_path, model=DEFAULT_MODEL) for _ in range(2)] == [(2, 2), (0, 2)]
    assert await old.space() == OLD
    async with Classifier.open(store=tmp_path, namespace="shop") as classifier:
        assert [each.label async for each in classifier.stream([MOTORCYCLE, CAT])] == list(LABELS)
