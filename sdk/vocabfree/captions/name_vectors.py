"""The vectors of the names in captions: computed once, kept in the store, and cached in the process."""

import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats
from vocabfree.errors import StoreError
from vocabfree.runtime.process import once_per_process
from vocabfree.stores.protocol import Partition, Record, Store, record_id

EncodeTexts: TypeAlias = Callable[[list[str]], Awaitable[Floats]]
DomainName: TypeAlias = tuple[str, str]

_CACHED_NAMES = 20_000
_cache: OrderedDict[tuple[str, tuple[str, ...], str], NDArray[np.float16]] = OrderedDict()
_cache_lock = once_per_process(threading.Lock)


class NameVectors:
    """A name's record holds no text, and goes when its domain does.

    `encode` gives names their vectors, and `recipe` tells those from the vectors that other recipes give.
    """

    def __init__(self, store: Store, namespace: str, encoder: str, encode: EncodeTexts, recipe: Sequence[str]):
        self._store, self._partition = store, Partition(namespace, "names")
        self._encoder, self._encode, self._recipe = encoder, encode, tuple(recipe)

    async def get(self, names: Collection[DomainName]) -> dict[str, Floats]:
        vectors = self._cached(names)
        if missing := [pair for pair in names if pair[1] not in vectors]:
            vectors |= await self.keep(missing)
        return vectors

    async def keep(self, names: Collection[DomainName]) -> dict[str, Floats]:
        """See that the store has them, if it can be written to."""
        ids = {pair: record_id(*pair, *self._recipe) for pair in names}
        stored = await self._store.get(self._partition, list(ids.values()))
        absent = [pair for pair in ids if ids[pair] not in stored]
        vectors = self._cached(absent)
        for (_, name), each in ids.items():
            if each in stored and (vector := stored[each].vector) is not None:
                vectors[name] = vector
        if new := list(dict.fromkeys(name for _, name in absent if name not in vectors)):
            vectors.update(zip(new, await self._encode(new), strict=True))
        if absent and await self._store.writable():
            with suppress(StoreError):  # they can be encoded again
                await self._store.put(self._partition, [Record(ids[d, n], vectors[n], domain=d) for d, n in absent])
        return self._remember(vectors)

    def _cached(self, names: Collection[DomainName]) -> dict[str, Floats]:
        found = {}
        with _cache_lock():
            for _, name in names:
                if (key := (self._encoder, self._recipe, name)) in _cache:
                    _cache.move_to_end(key)
                    found[name] = _cache[key].astype(np.float32)
        return found

    def _remember(self, vectors: dict[str, Floats]) -> dict[str, Floats]:
        """Rounds them as a store may, so that a result does not depend on where a vector came from."""
        halves = {name: vector.astype(np.float16) for name, vector in vectors.items()}
        with _cache_lock():
            _cache.update({(self._encoder, self._recipe, name): half for name, half in halves.items()})
            while len(_cache) > _CACHED_NAMES:
                _cache.popitem(last=False)
        return {name: half.astype(np.float32) for name, half in halves.items()}
