"""A token that changes whenever a partition does, so that what was derived from it is checked with one read by id."""

import time
import uuid
from collections.abc import Mapping

from vocabfree.stores.protocol import Partition, Record, Store, record_id

_KEPT_SECONDS = 60
_counted: dict[tuple[int, Partition, str], tuple[float, Mapping[str, int]]] = {}


async def revision(store: Store, partition: Partition) -> str:
    """Empty for a partition that was never revised."""
    found = await store.get(Partition(partition.namespace, "revisions"), [record_id(partition.kind)])
    return "".join(record.payload["revision"] for record in found.values())


async def revise(store: Store, partition: Partition) -> None:
    """Call after changing the partition."""
    if space := await store.space():
        await store.bind(space)  # removing needs no encoder, so nothing may have bound the store yet
        record = Record(record_id(partition.kind), None, {"revision": uuid.uuid4().hex})
        await store.put(Partition(partition.namespace, "revisions"), [record])


async def domain_sizes(store: Store, partition: Partition) -> Mapping[str, int]:
    """`store.counts(partition)`, which is slow on a large store, counted at most once a minute for each revision."""
    now, key = time.monotonic(), (id(store), partition, await revision(store, partition))
    for other, (counted, _) in _counted.copy().items():
        if counted < now - _KEPT_SECONDS:
            _counted.pop(other, None)
    entry = _counted.get(key) or _counted.setdefault(key, (now, await store.counts(partition)))
    return entry[1]
