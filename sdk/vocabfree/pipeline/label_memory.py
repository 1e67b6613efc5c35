"""What users can do to the label memory."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection

from vocabfree.images.sources import ImageSource
from vocabfree.knowledge.memory import MemoryEntry, as_record, checked_name
from vocabfree.pipeline.engine import EncodedImage
from vocabfree.pipeline.namer import Namer
from vocabfree.scoring.decision import choose
from vocabfree.scoring.memory import Memory, is_copy
from vocabfree.stores.protocol import Kind, record_id


class LabelMemory:
    """The `memory` of a task object. It holds vectors, names and times, and never pixels or paths."""

    def __init__(self, namer: Callable[[], Awaitable[Namer]]) -> None:
        self._namer = namer

    async def pin(self, name: str, *, instead_of: Collection[str] | str = ()) -> list[str]:
        """Always say `name` for its synonyms in the bank, and for `instead_of` and theirs. Returns all of those."""
        return await (await self._namer()).memory.pin(name, instead_of)

    async def unpin(self, name: str) -> bool:
        """Undo `pin`. Returns whether the name was pinned."""
        return bool(await (await self._namer()).memory.unpin(name))

    async def correct(self, image: ImageSource, label: str) -> None:
        """Give `label` to this image and its copies. It is also an example, for other photos of the same thing."""
        label, namer = checked_name(label), await self._namer()
        encoded = await namer.engine.encode(image, namer.engine.whole_image)
        vectors, candidates = encoded.vectors.pooled, await namer.candidates(encoded.vectors.pooled)
        had = candidates.names[0, choose(candidates, namer.profile)[0]]
        correction = Memory(label, time.time(), {}, had, encoded.kept, id=record_id(vectors.tobytes().hex()))
        await namer.corpus.stored_vectors([("", label)])
        earlier = await _copies(namer, "corrections", encoded)
        await namer.memory.put("corrections", [as_record(correction, vectors[0])])
        await namer.memory.delete("corrections", [each for each in earlier if each != correction.id])

    async def forget(self, image: ImageSource) -> int:
        """Remove what is remembered of this image and its copies, corrections too. Returns the number of entries."""
        namer, removed = await self._namer(), 0
        encoded = await namer.engine.encode(image, namer.engine.whole_image)
        for kind in ("memories", "corrections"):
            while count := await namer.memory.delete(kind, await _copies(namer, kind, encoded)):
                removed += count
        return removed

    async def entries(self) -> AsyncIterator[MemoryEntry]:
        """Pins, then corrections, then remembered images."""
        async for each in (await self._namer()).memory.entries():
            yield each

    async def clear(self, *, everything: bool = False) -> int:
        """Forget every remembered image, and with `everything`, pins and corrections. Returns the number removed."""
        return await (await self._namer()).memory.clear(everything=everything)


async def _copies(namer: Namer, kind: Kind, image: EncodedImage[str]) -> list[str]:
    """A remembered twin may be a crop of the image, and goes too. A twin's correction is the user's work, and stays."""
    (near,), profile = await namer.memory.near(kind, image.vectors.pooled, namer.profile.unlike), namer.profile
    return [
        each.id
        for cosine, each in near
        if is_copy(cosine, each.fingerprint, image.kept) or (kind == "memories" and cosine >= profile.twin)
    ]
