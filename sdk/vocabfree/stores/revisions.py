"""A token that changes whenever a shelf does, so that what was derived from it is checked with one read by id."""

import time
import uuid
from collections.abc import Mapping

from vocabfree.stores.protocol import Record, Shelf, Store, record_id

_KEPT_SECONDS = 60
_counted: dict[tuple[int, Shelf, str], tuple[float, Mapping[str, int]]] = {}


async def revision(store: Store, shelf: Shelf) -> str:
    """Empty for a shelf that was never revised."""
    found = await store.get(Shelf(shelf.namespace, "revisions"), [record_id(shelf.kind)])
    return "".join(record.payload["revision"] for record in found.values())


async def revise(store: Store, shelf: Shelf) -> None:
    """Call after changing the shelf."""
    if space := await store.space():
        await store.bind(space)  # removing needs no encoder, so nothing may have bound the store yet
        record = Record(record_id(shelf.kind), None, {"revision": uuid.uuid4().hex})
        await store.put(Shelf(shelf.namespace, "revisions"), [record])


async def domain_sizes(store: Store, shelf: Shelf) -> Mapping[str, int]:
    """`store.counts(shelf)`, which is slow on a large store, counted at most once a minute for each revision."""
    now, key = time.monotonic(), (id(store), shelf, await revision(store, shelf))
    for other, (counted, _) in _counted.copy().items():
        if counted < now - _KEPT_SECONDS:
            _counted.pop(other, None)
    entry = _counted.get(key) or _counted.setdefault(key, (now, await store.counts(shelf)))
    return entry[1]
