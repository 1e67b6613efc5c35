"""One namespace's remembered images, corrections and pins in a store. Nothing here needs an encoder."""

import hashlib
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from vocabfree.arrays import Floats
from vocabfree.bank.concepts import load_concepts, name_key
from vocabfree.errors import SettingsError
from vocabfree.naming.pool import Name, Pool
from vocabfree.naming.recall import Memory, shares_to_keep
from vocabfree.results import Frozen
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Kind, Partition, Record, Store, check_writable, record_id, scan_all

_WAYS = 8
_NEIGHBOURS = 16
_IDENTICAL = 0.999  # an image seen again replaces its memory, rather than adding one


class MemoryEntry(Frozen):
    kind: Literal["memories", "corrections", "pins"]
    label: str
    instead_of: str | None = None
    """The name that a pin or a correction replaces."""
    time: datetime


class MemoryPartitions:
    """Beside a read-only store, images are remembered in `local`. Users' own changes never go there."""

    def __init__(self, store: Store, namespace: str, local: Store | None = None) -> None:
        self._store, self._namespace = store, namespace
        self._stores = [store] if local is None else [local, store]

    async def near(self, kind: Kind, images: Floats) -> list[list[Memory]]:
        """The entries nearest to each image, best first."""
        found: list[list[Memory]] = [[] for _ in images]
        for store in self._stores:
            for near, hits in zip(found, await store.search(self._partition(kind), images, _NEIGHBOURS), strict=True):
                near += [as_memory(hit.record, hit.similarity) for hit in hits]
        return list(map(nearest_first, found))

    async def remember(self, records: Sequence[Record], size: int) -> None:
        """A record with no id takes the oldest of the few slots that its vector hashes to.

        That bounds the partition with no count, no scan and no lock between the processes that share it.
        """
        choices = [[record.id] if record.id else _slots(record, size) for record in records]
        held = await self._stores[0].get(self._partition("memories"), list({slot for each in choices for slot in each}))
        placed = {}
        for record, slots in zip(records, choices, strict=True):
            slot = min(slots, key=lambda slot: held[slot].payload["time"] if slot in held else 0)
            held[slot] = placed[slot] = Record(slot, record.vector, record.payload, record.domain)
        await self._stores[0].put(self._partition("memories"), list(placed.values()))

    async def put(self, kind: Kind, records: Sequence[Record]) -> None:
        await check_writable(self._store)
        await self._store.put(self._partition(kind), records)

    async def delete(self, kind: Kind, ids: Sequence[str]) -> int:
        await check_writable(self._store)
        return await self._store.delete(self._partition(kind), ids)

    async def pins(self, names: Collection[str]) -> dict[str, str]:
        """The preferred name for each of these that has one."""
        ids = {name: record_id(name_key(name)) for name in names}
        found = await self._store.get(self._partition("pins"), list(set(ids.values())))
        return {name: found[each].payload["name"] for name, each in ids.items() if each in found}

    async def pin(self, name: str, instead_of: Collection[str] | str) -> list[str]:
        instead_of = [instead_of] if isinstance(instead_of, str) else instead_of
        names = [checked_name(each) for each in (name, *instead_of)]
        replaced = await in_thread("loading", _with_synonyms, names)
        records = {name_key(each): Record(record_id(name_key(each)), None, entry(names[0], each)) for each in replaced}
        await self.put("pins", list(records.values()))
        return [record.payload["instead_of"] for record in records.values()]

    async def unpin(self, name: str) -> int:
        pins = [record async for page in scan_all(self._store, self._partition("pins")) for record in page]
        return await self.delete("pins", [pin.id for pin in pins if name_key(pin.payload["name"]) == name_key(name)])

    async def entries(self) -> AsyncIterator[MemoryEntry]:
        for kind in ("pins", "corrections", "memories"):
            for store in self._stores:
                async for page in scan_all(store, self._partition(kind)):
                    for each in (as_memory(record, 1) for record in page):
                        when = datetime.fromtimestamp(each.time, UTC)
                        yield MemoryEntry(kind=kind, label=each.name, instead_of=each.instead_of, time=when)

    async def clear(self, *, everything: bool) -> int:
        kinds: list[Kind] = ["memories", "corrections", "pins"] if everything else ["memories"]
        await check_writable(self._store)
        return sum([await self._store.clear(self._partition(kind)) for kind in kinds])

    def _partition(self, kind: Kind) -> Partition:
        return Partition(self._namespace, kind)


def entry(name: str, instead_of: str | None = None, shares: Mapping[str, float] | None = None) -> dict[str, object]:
    return {"name": name, "instead_of": instead_of, "time": time.time(), "shares": shares or {}}


def new_memory(image: Floats, pool: Pool, name: Name, nearest: Sequence[Memory], scope: str) -> list[Record]:
    """The record to `remember`, or none if the image is remembered by that name already."""
    twin = nearest[0] if nearest and nearest[0].similarity >= _IDENTICAL else None
    if twin and twin.name == name.text and twin.time >= name.taught_at:
        return []
    payload = entry(name.text, None, shares_to_keep(pool, name)) | ({"scope": scope} if scope else {})
    return [Record(twin.id if twin else "", image, payload, name.domain or "")]


def as_memory(record: Record, similarity: float) -> Memory:
    fields = {name: value for name, value in record.payload.items() if name in Memory._fields}
    return Memory(record.id, similarity, domain=record.domain, **fields)


def nearest_first(memories: Sequence[Memory]) -> list[Memory]:
    return sorted(memories, key=lambda memory: (-memory.similarity, -memory.time))[:_NEIGHBOURS]


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not name_key(name):
        raise SettingsError(f"{name!r} cannot be a name: give some text.")
    return name.strip()


def _slots(record: Record, size: int) -> list[str]:
    assert record.vector is not None
    start = int.from_bytes(hashlib.sha256(record.vector.tobytes()).digest()[:8])
    return [record_id("slot", str((start + step) % size)) for step in range(min(_WAYS, size))]


def _with_synonyms(names: list[str]) -> list[str]:
    """The names, and the other names of each one's commonest meaning."""
    concepts = load_concepts()
    meanings = [concept for name in names for concept in concepts.find(name)[:1]]
    return [*names, *(name for concept in meanings for name in (concepts.names[concept], *concepts.synonyms[concept]))]
