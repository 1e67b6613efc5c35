"""What users can do to the label memory."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection

from vocabfree.arrays import Floats
from vocabfree.images.sources import ImageSource
from vocabfree.naming.recall import SAME_IMAGE, decide, shows_same_image
from vocabfree.runtime.loops import result_of
from vocabfree.stores.protocol import Kind, Record, record_id
from vocabfree.tasks.memory_partitions import MemoryEntry, checked_name, entry
from vocabfree.tasks.namer import Namer


class LabelMemory:
    """The `memory` of a task object. It holds vectors, names and times, and never pixels or paths."""

    def __init__(self, namer: Callable[[], Awaitable[Namer]]) -> None:
        self._namer = namer

    async def pin(self, name: str, *, instead_of: Collection[str] | str = ()) -> list[str]:
        """Always say `name` for its synonyms in the bank, and for `instead_of` and theirs. Returns all of those."""
        return await (await self._namer()).partitions.pin(name, instead_of)

    async def unpin(self, name: str) -> bool:
        """Undo `pin`. Returns whether the name was pinned."""
        return bool(await (await self._namer()).partitions.unpin(name))

    async def correct(self, image: ImageSource, label: str) -> None:
        """Give `label` to this image, to its copies, and to near twins that clearly get the name which it had."""
        label, namer = checked_name(label), await self._namer()
        vectors, fingerprint = await _encode(namer, image)
        (pool,), (memories,) = await namer.pools(vectors), await namer.partitions.near("memories", vectors)
        _, had = decide(pool, memories, [], "auto")
        record = Record(
            record_id(vectors.tobytes().hex()),
            vectors[0],
            entry(label, had and had.text) | {"fingerprint": fingerprint},
        )
        earlier = await _copies(namer, "corrections", vectors, fingerprint)
        await namer.partitions.put("corrections", [record])
        await namer.partitions.delete("corrections", [each for each in earlier if each != record.id])

    async def forget(self, image: ImageSource) -> int:
        """Remove what is remembered of this image and its copies, corrections too. Returns the number of entries."""
        namer, removed = await self._namer(), 0
        vectors, fingerprint = await _encode(namer, image)
        for kind in ("memories", "corrections"):
            while count := await namer.partitions.delete(kind, await _copies(namer, kind, vectors, fingerprint)):
                removed += count
        return removed

    async def entries(self) -> AsyncIterator[MemoryEntry]:
        """Pins, then corrections, then remembered images."""
        async for each in (await self._namer()).partitions.entries():
            yield each

    async def clear(self, *, everything: bool = False) -> int:
        """Forget every remembered image, and with `everything`, pins and corrections. Returns the number removed."""
        return await (await self._namer()).partitions.clear(everything=everything)


async def _encode(namer: Namer, image: ImageSource) -> tuple[Floats, str]:
    """(1, dimensions), and the fingerprint."""
    seen = await result_of(namer.engine.start(image, namer.engine.whole_image).seen)
    return seen.vectors.pooled, seen.kept


async def _copies(namer: Namer, kind: Kind, vectors: Floats, fingerprint: str) -> list[str]:
    """A correction of a merely similar image is the user's work too, and stays."""
    (near,) = await namer.partitions.near(kind, vectors)
    if kind == "memories":
        return [each.id for each in near if each.similarity >= SAME_IMAGE]
    return [each.id for each in near if shows_same_image(each, fingerprint)]
