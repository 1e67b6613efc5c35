"""Naming indexed images from their stored vectors."""

from collections.abc import AsyncIterator, Callable, Sequence

import numpy as np

from vocabfree.index.records import Entry, ImageRecords, Listed
from vocabfree.index.results import ChangedLabel
from vocabfree.models.base import ImageVectors
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.collection import Member, members_of, name_collection
from vocabfree.pipeline.engine import EncodedImage
from vocabfree.pipeline.namer import Namer

_AT_ONCE = 32  # few enough that the event loop is never held for long
_PAGE = 512


async def name_entries(namer: Namer, entries: Sequence[Entry], first: int = 0) -> list[Classification]:
    """Nothing is remembered, so that a label depends neither on the order nor on earlier listings."""
    results: list[Classification] = []
    for start in range(0, len(entries), _AT_ONCE):
        some = entries[start : start + _AT_ONCE]
        namings = await namer.name(np.stack([each.vector for each in some]), [each.fingerprint for each in some])
        results += [
            Classification(source=entry.source, index=index, **dict(naming))
            for index, (entry, naming) in enumerate(zip(some, namings, strict=True), first + start)
        ]
    return results


async def one_by_one(
    namer: Namer, records: ImageRecords, sources: list[str], advance: Callable[[int], None]
) -> AsyncIterator[list[Classification]]:
    count = 0
    async for entries in _pages(records, sources):
        yield await name_entries(namer, entries, count)
        count += len(entries)
        advance(len(entries))


async def as_collection(
    namer: Namer, records: ImageRecords, sources: list[str], advance: Callable[[int], None]
) -> AsyncIterator[list[Classification]]:
    members: list[Member] = []
    async for entries in _pages(records, sources):
        for start in range(0, len(entries), _AT_ONCE):
            encoded = [
                EncodedImage(each.source, index, (0, 0), ImageVectors(each.vector[None]), each.fingerprint)
                for index, each in enumerate(entries[start : start + _AT_ONCE], len(members))
            ]
            members += await members_of(namer, encoded)
        advance(len(entries))
    results = await name_collection(namer, members, remember=False)
    for start in range(0, len(results), _PAGE):
        yield results[start : start + _PAGE]


async def noting_changes(
    records: ImageRecords, pages: AsyncIterator[list[Classification]], only_changed: bool
) -> AsyncIterator[Classification]:
    """A page is noted once its reader has asked for more, so that a listing that is broken off loses no change."""
    is_writable = await records.store.writable()
    async for page in pages:
        results = {each.source or "": each for each in page}
        before = await records.listed(list(results))
        now = {source: Listed(each.label, each.confident) for source, each in results.items()}
        changes = {source: each for source, each in now.items() if before.get(source) != each}
        for source in changes if only_changed else ():
            yield ChangedLabel(**dict(results[source]), previous=before[source].label if source in before else None)
        for result in () if only_changed else page:
            yield result
        if is_writable:
            await records.note_listed(changes)


async def _pages(records: ImageRecords, sources: list[str]) -> AsyncIterator[list[Entry]]:
    """Without those that another process has removed meanwhile."""
    for start in range(0, len(sources), _PAGE):
        found = await records.get(some := sources[start : start + _PAGE])
        yield [found[each] for each in some if each in found]
