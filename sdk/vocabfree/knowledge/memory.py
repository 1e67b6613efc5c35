"""One namespace's remembered images, corrections and pins in a store. Nothing here needs an encoder."""

import hashlib
import time
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from vocabfree.arrays import Floats
from vocabfree.errors import SettingsError
from vocabfree.results import Frozen
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.memory import NEIGHBOURS, Memory, Near
from vocabfree.stores.protocol import Kind, Partition, Record, Store, check_writable, record_id, scan_all
from vocabfree.tables import NOT_TEXT
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

_WAYS = 8


class MemoryEntry(Frozen):
    kind: Literal["memories", "corrections", "pins"]
    label: str
    instead_of: str | None = None
    """The name that a pin or a correction replaces."""
    time: datetime


class MemoryRecords:
    """Beside a read-only store, images are remembered in `local`. Users' own changes never go there."""

    def __init__(self, store: Store, namespace: str, local: Store | None = None) -> None:
        self._store, self._namespace = store, namespace
        self._stores = [store] if local is None else [local, store]

    async def near(self, kind: Kind, images: Floats, least: float) -> list[Near]:
        """The nearest entries to each image that have a cosine above `least`."""
        found: list[Near] = [[] for _ in images]
        for store in self._stores:
            for near, hits in zip(found, await store.search(self._partition(kind), images, NEIGHBOURS), strict=True):
                near += [(similarity, _as_memory(record)) for record, similarity in hits if similarity > least]
        return [sorted(near, key=lambda pair: -pair[0])[:NEIGHBOURS] for near in found]

    async def remember(self, images: Sequence[tuple[Floats, Memory]], size: int) -> None:
        """A memory with no id takes the oldest of the few slots that its vector hashes to.

        That bounds the partition with no count, no scan and no lock between the processes that share it.
        """
        choices = [[memory.id] if memory.id else _slots(vector, size) for vector, memory in images]
        held = await self._stores[0].get(self._partition("memories"), list({slot for each in choices for slot in each}))
        placed = {}
        for (vector, memory), slots in zip(images, choices, strict=True):
            slot = min(slots, key=lambda slot: held[slot].payload["time"] if slot in held else 0)
            held[slot] = placed[slot] = as_record(memory._replace(id=slot), vector)
        await self._stores[0].put(self._partition("memories"), list(placed.values()))

    async def put(self, kind: Kind, records: Sequence[Record]) -> None:
        await check_writable(self._store)
        await self._store.put(self._partition(kind), records)

    async def delete(self, kind: Kind, ids: Sequence[str]) -> int:
        await check_writable(self._store)
        return await self._store.delete(self._partition(kind), ids)

    async def pins(self, names: Collection[str]) -> dict[str, str]:
        """The preferred name for each of these that has one."""
        ids = {name: _pin_id(name) for name in names}
        found = await self._store.get(self._partition("pins"), list(set(ids.values())))
        return {name: found[each].payload["name"] for name, each in ids.items() if each in found}

    async def pin(self, name: str, instead_of: Collection[str] | str) -> list[str]:
        instead_of = [instead_of] if isinstance(instead_of, str) else instead_of
        names = [checked_name(each) for each in (name, *instead_of)]
        replaced = await in_thread("loading", _with_synonyms, names)
        by_id = {_pin_id(each): each for each in replaced}
        pins = [Memory(names[0], time.time(), {}, instead_of=each, id=pin_id) for pin_id, each in by_id.items()]
        await self.put("pins", [as_record(pin, None) for pin in pins])
        return list(by_id.values())

    async def unpin(self, name: str) -> int:
        pins = [record async for page in scan_all(self._store, self._partition("pins")) for record in page]
        return await self.delete("pins", [pin.id for pin in pins if name_key(pin.payload["name"]) == name_key(name)])

    async def entries(self) -> AsyncIterator[MemoryEntry]:
        for kind in ("pins", "corrections", "memories"):
            for store in self._stores:
                async for page in scan_all(store, self._partition(kind)):
                    for each in map(_as_memory, page):
                        when = datetime.fromtimestamp(each.time, UTC)
                        yield MemoryEntry(kind=kind, label=each.name, instead_of=each.instead_of, time=when)

    async def clear(self, *, everything: bool) -> int:
        kinds: list[Kind] = ["memories", "corrections", "pins"] if everything else ["memories"]
        await check_writable(self._store)
        return sum([await self._store.clear(self._partition(kind)) for kind in kinds])

    def _partition(self, kind: Kind) -> Partition:
        return Partition(self._namespace, kind)


def as_record(memory: Memory, vector: Floats | None) -> Record:
    payload = {name: value for name, value in memory._asdict().items() if name not in ("id", "domain")}
    return Record(memory.id, vector, payload, memory.domain)


def _as_memory(record: Record) -> Memory:
    get = record.payload.get
    fields = get("instead_of"), get("fingerprint"), record.domain, get("scope", ""), record.id
    return Memory(record.payload["name"], record.payload["time"], record.payload["shares"], *fields)


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not name_key(name) or NOT_TEXT.search(name):
        raise SettingsError(f"{name!r} cannot be a name: give some text.")
    return " ".join(name.split())


def _slots(vector: Floats, size: int) -> list[str]:
    start = int.from_bytes(hashlib.sha256(vector.tobytes()).digest()[:8])
    return [_slot_id((start + step) % size) for step in range(min(_WAYS, size))]


@lru_cache(maxsize=20_000)
def _slot_id(slot: int) -> str:
    return record_id("slot", str(slot))


@lru_cache(maxsize=20_000)
def _pin_id(name: str) -> str:
    return record_id(name_key(name))


def _with_synonyms(names: list[str]) -> list[str]:
    """The names, and the other names of each one's commonest meaning."""
    taxonomy = load_taxonomy()
    meanings = [concept for name in names for concept in taxonomy.find(name)[:1]]
    return [*names, *(name for concept in meanings for name in (taxonomy.names[concept], *taxonomy.synonyms[concept]))]
