"""Adding images: finding those that need the encoder, and storing the results as they come."""

import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import anyio

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.index.files import has_moved, mount_of
from vocabfree.index.given import Additions, Given, batches, content_digest
from vocabfree.index.records import Entry, ImageRecords
from vocabfree.index.results import Embedding, IndexReport
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.runtime.loops import result_of
from vocabfree.runtime.workers import in_thread, submit

_READ_AT_ONCE = 16  # few enough that the encoder does not run dry meanwhile
_WRITTEN_AT_ONCE, _WRITE_SECONDS = 512, 1.0  # a kill costs no more work than this


class _Change(NamedTuple):
    entry: Entry
    outcome: Literal["added", "updated", "moved", "unchanged"]
    position: int
    replaced: Entry | None  # the earlier entry of the same source
    left: Entry | None = None  # that of the place which a file has moved from


class Adding:
    """One call of `add`. A file is read only if its stamp is new, and encoded only if its content is."""

    def __init__(self, records: ImageRecords, on_progress: Callable[[int], None] | None) -> None:
        self._records, self._advance = records, on_progress or (lambda _: None)
        self._positions: dict[str, int] = {}
        self._left: set[str] = set()
        self._encoding: deque[_Change] = deque()
        self._unwritten: list[_Change] = []
        self._written_at = time.monotonic()
        self._writing = anyio.Lock()  # both the stream's source and its reader write
        self._counts = Counter[str](added=0, updated=0, moved=0, unchanged=0)
        self._mount_of = lru_cache(maxsize=64)(mount_of)

    async def run(self, images: Additions, embed: Callable[[Images], Stream[Embedding]]) -> IndexReport:
        failures = []
        try:
            async with embed(self._new_images(images)) as stream:
                async for item in stream:
                    change = self._encoding.popleft()
                    if isinstance(item, Failure):
                        failures.append(Failure(source=change.entry.source, index=change.position, error=item.error))
                        self._advance(1)
                    else:
                        entry = change.entry._replace(vector=item.vector, fingerprint=item.fingerprint)
                        self._unwritten.append(change._replace(entry=entry))
                    if not self._encoding or self._is_write_due():
                        await self._write()
        finally:
            await self._write()
        return IndexReport(**self._counts, failures=tuple(failures))

    async def _new_images(self, images: Additions) -> AsyncIterator[ImageSource]:
        """Those that have to be encoded. The others are dealt with on the way."""
        async for batch in batches(images):
            batch = list(filter(self._is_first, batch))
            held = await self._records.get([each.source for each in batch])
            unknown = [each for each in batch if not _is_unchanged(each, held.get(each.source))]
            self._count_unchanged(len(batch) - len(unknown))
            for start in range(0, len(unknown), _READ_AT_ONCE):
                for image, change in await self._read(unknown[start : start + _READ_AT_ONCE], held):
                    self._encoding.append(change)
                    yield image
                if self._is_write_due():
                    await self._write()
            if not self._encoding:  # the source may now be silent for long
                await self._write()

    def _is_first(self, given: Given) -> bool:
        """Folders may overlap, but of two images under one id, one would be lost."""
        if given.source not in self._positions:
            self._positions[given.source] = len(self._positions)
            return True
        if not given.root:
            raise SettingsError(f"The id {given.source!r:.80} is given twice. Give each image its own.")
        return False

    async def _read(self, some: list[Given], held: dict[str, Entry]) -> list[tuple[ImageSource, _Change]]:
        """Those whose content the index lacks. Any other takes the vector that is there."""
        reading = [submit("decoding", self._entry, each) for each in some]
        entries = [await result_of(each) for each in reading]
        others = await self._records.with_digests({each.digest for each in entries if each.digest})
        new = []
        for given, entry in zip(some, entries, strict=True):
            old = held.get(entry.source)
            change = _Change(entry, "updated" if old else "added", self._positions[entry.source], old)
            is_same = old is not None and old.digest == entry.digest != ""
            twins = [old] if old and is_same else [each for each in others if each.digest == entry.digest]
            if not twins:
                new.append((given.image, change))
            elif is_same and not entry.root:
                self._count_unchanged(1)
            else:
                change = change._replace(entry=entry._replace(vector=twins[0].vector, fingerprint=twins[0].fingerprint))
                change = change._replace(outcome="unchanged") if is_same else await self._as_move(change, twins)
                self._unwritten.append(change)  # after the await, during which a write may have swapped the list
        return new

    def _entry(self, given: Given) -> Entry:
        mount = self._mount_of(Path(given.source).parent) if given.root else ""
        return Entry(given.source, content_digest(given.image), given.stamp, given.root, mount)

    async def _as_move(self, change: _Change, twins: list[Entry]) -> _Change:
        """It stays a copy if all the others are still where they were."""
        gone = (each for each in twins if each.source not in self._left and has_moved(each, change.entry))
        if (left := await in_thread("files", lambda: next(gone, None))) is None:
            return change
        self._left.add(left.source)
        return change._replace(outcome="moved", left=left)

    def _count_unchanged(self, count: int) -> None:
        self._counts["unchanged"] += count
        if count:
            self._advance(count)

    def _is_write_due(self) -> bool:
        return len(self._unwritten) >= _WRITTEN_AT_ONCE or time.monotonic() > self._written_at + _WRITE_SECONDS

    async def _write(self) -> None:
        """A moved file's old entry goes last, so that a kill leaves it in both places and never in neither."""
        with anyio.CancelScope(shield=True):
            async with self._writing:
                changes, self._unwritten, self._written_at = self._unwritten, [], time.monotonic()
                if not changes:
                    return
                records, moves = self._records, {each.entry.source: each.left for each in changes if each.left}
                await records.put(
                    [each.entry for each in changes], [each.replaced for each in changes if each.replaced]
                )
                if moves:
                    listed = await records.listed([old.source for old in moves.values()])
                    await records.note_listed(
                        {new: listed[old.source] for new, old in moves.items() if old.source in listed}
                    )
                    await records.delete([old for old in moves.values() if old.source not in self._positions])
                self._counts.update(each.outcome for each in changes)
                self._advance(len(changes))


def _is_unchanged(given: Given, held: Entry | None) -> bool:
    return held is not None and held.stamp == given.stamp != ""
