"""About how many captions each domain has, without a count of a large store for every image."""

import time
from collections.abc import Mapping

from vocabfree.stores.protocol import Shelf, Store

_KEPT_SECONDS = 60
_counted: dict[tuple[int, Shelf], tuple[float, Mapping[str, int]]] = {}


async def domain_sizes(store: Store, shelf: Shelf, newest: float) -> Mapping[str, int]:
    """Counted within the last minute, and after `newest`, the time at which a caption in hand was added."""
    now, key = time.time(), (id(store), shelf)
    when, sizes = _counted.get(key, (0.0, {}))
    if when <= max(newest, now - _KEPT_SECONDS):
        for other, (counted, _) in _counted.copy().items():
            if counted < now - _KEPT_SECONDS:
                _counted.pop(other, None)
        sizes = await store.counts(shelf)
        _counted[key] = now, sizes
    return sizes
