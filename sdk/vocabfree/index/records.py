"""One namespace's indexed images in a store. Nothing here needs an encoder.

"images" has a record for each image, whose domain is its folder. "digests" leads from a content to the images that
have it, and "labels" has what each was last listed as. Only "images" holds paths, and only it has to be exact.
"""


# Paths are strings here, since making a `Path` for each of many files is slow.
# ruff: noqa: PTH100, PTH118, PTH120, PTH206

import os
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import SettingsError, encodable
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Partition, Record, Store, record_id, scan_all
from vocabfree.stores.revisions import domain_sizes, revise

_IMAGES_A_DIGEST = 16  # a shop may have one placeholder for thousands of products
_NO_VECTOR: Floats = np.empty(0, np.float32)


class Entry(NamedTuple):
    source: str  # an absolute path, or an application's id
    digest: str  # of the content
    stamp: str = ""  # a file's size and times, which change when its content does
    root: str = ""  # the folder that a file was added with; empty for an application's image
    mount: str = ""  # of a file's disk
    fingerprint: str = ""
    vector: Floats = _NO_VECTOR


class Listed(NamedTuple):
    label: str
    confident: bool


class ImageRecords:
    def __init__(self, store: Store, namespace: str) -> None:
        self.store = store
        self._images = Partition(namespace, "images")
        self._digests = Partition(namespace, "digests")
        self._labels = Partition(namespace, "labels")

    async def get(self, sources: Sequence[str]) -> dict[str, Entry]:
        found = await self.store.get(self._images, list(map(record_id, sources)))
        return {entry.source: entry for entry in map(_entry, found.values())}

    async def with_digests(self, digests: Collection[str]) -> list[Entry]:
        ids = [each for listed in (await self._holders(digests)).values() for each in listed]
        found = await self.store.get(self._images, ids) if ids else {}
        return [entry for entry in map(_entry, found.values()) if entry.digest in digests]

    async def scan(self, folders: Collection[str] | None = None) -> AsyncIterator[list[Entry]]:
        async for page in scan_all(self.store, self._images, folders):
            yield list(map(_entry, page))

    async def sources(self, folders: Collection[str] | None) -> list[str]:
        """In the order in which a folder is walked."""
        found = [each.source async for page in self.scan(folders) for each in page]
        return await in_thread("files", lambda: sorted(found, key=walking_order))

    async def search(self, queries: Floats, k: int, folders: Collection[str] | None) -> list[list[tuple[Entry, float]]]:
        found = await self.store.search(self._images, queries, k, folders)
        return [[(_entry(record), cosine) for record, cosine in hits] for hits in found]

    async def count(self, folders: Collection[str] | None) -> int:
        sizes = await domain_sizes(self.store, self._images)
        return sum(sizes.values() if folders is None else (sizes.get(each, 0) for each in folders))

    async def folders_under(self, folder: str | os.PathLike[str]) -> list[str]:
        """The folder and those below it, as far as they have images."""
        known = await domain_sizes(self.store, self._images)
        for name in map(encodable, spellings(folder)):
            name = name.rstrip("/" + os.sep)
            below = name + "/", name + os.sep
            if found := [each for each in known if each.startswith(below) or each == name != ""]:
                return found
        return []

    async def scope(self, within: str | os.PathLike[str] | None) -> list[str] | None:
        """None for everything. A mistyped folder must not pass for one in which nothing fits."""
        if within is None:
            return None
        if folders := await self.folders_under(within):
            return folders if len(folders) < len(await domain_sizes(self.store, self._images)) else None
        raise SettingsError(f"The index has no images in {encodable(os.fspath(within))}. Check the folder, or add it.")

    async def put(self, entries: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        """`replaced` are the earlier entries of the same sources."""
        await self._relink(entries, replaced)
        await self.store.put(self._images, list(map(_record, entries)))
        await revise(self.store, self._images)

    async def delete(self, entries: Sequence[Entry]) -> int:
        if not entries or (space := await self.store.space()) is None:
            return 0
        await self.store.bind(space)  # removing needs no encoder, so nothing may have bound the store yet
        ids = [record_id(each.source) for each in entries]
        await self._relink((), entries)
        await self.store.delete(self._labels, ids)
        removed = await self.store.delete(self._images, ids)
        await revise(self.store, self._images)
        return removed

    async def listed(self, sources: Sequence[str]) -> dict[str, Listed]:
        ids = {record_id(each): each for each in sources}
        found = await self.store.get(self._labels, list(ids))
        return {ids[each.id]: Listed(each.payload["label"], each.payload["confident"]) for each in found.values()}

    async def note_listed(self, labels: Mapping[str, Listed]) -> None:
        now = {"time": time.time()}
        records = [Record(record_id(source), None, each._asdict() | now) for source, each in labels.items()]
        await self.store.put(self._labels, records)

    async def _holders(self, digests: Collection[str]) -> dict[str, list[str]]:
        """The ids of the images that had each content when they were written. Readers check that they still do."""
        ids = {digest: record_id(digest) for digest in digests}
        found = await self.store.get(self._digests, list(ids.values()))
        return {digest: found[each].payload["images"] if each in found else [] for digest, each in ids.items()}

    async def _relink(self, new: Sequence[Entry], old: Sequence[Entry]) -> None:
        """Two writers at once can lose a link, which costs only that a moved file is encoded again."""
        stale = {record_id(each.source) for each in (*new, *old)}
        held = await self._holders({each.digest for each in (*new, *old)})
        links = {digest: [each for each in ids if each not in stale] for digest, ids in held.items()}
        for entry in new:
            links[entry.digest].append(record_id(entry.source))
        records = [
            Record(record_id(digest), None, {"images": ids[-_IMAGES_A_DIGEST:], "time": time.time()})
            for digest, ids in links.items()
            if ids
        ]
        await self.store.put(self._digests, records)
        if unused := [record_id(digest) for digest, ids in links.items() if not ids]:
            await self.store.delete(self._digests, unused)


def spellings(source: str | os.PathLike[str]) -> list[str]:
    """What the index may call a path or an id, in the order in which to try them."""
    if not isinstance(source, str | os.PathLike) or not (given := os.fsdecode(source)) or "\0" in given:
        raise SettingsError(f"{source!r:.80} cannot be used: give a path or an id.")
    folder, name = os.path.split(absolute := os.path.abspath(given))
    return [given, absolute, os.path.join(os.path.realpath(folder), name), os.path.realpath(given)]


def walking_order(source: str) -> list[str]:
    return source.split(os.sep)


def _record(entry: Entry) -> Record:
    payload = {name: value for name, value in entry._asdict().items() if name != "vector"} | {"time": time.time()}
    return Record(record_id(entry.source), entry.vector, payload, encodable(os.path.dirname(entry.source)))


def _entry(record: Record) -> Entry:
    return Entry._make([*map(record.payload.__getitem__, Entry._fields[:-1]), record.vector])
