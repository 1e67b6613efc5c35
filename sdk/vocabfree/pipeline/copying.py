"""Copying a store, with its vectors or for another encoder."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from vocabfree.errors import SettingsError
from vocabfree.knowledge.corpus import Corpus
from vocabfree.models.checkpoint import locate
from vocabfree.pipeline.engine import load_engine
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.stores.protocol import Partition, Record, Store, record_id, scan_all
from vocabfree.stores.resolve import open_store
from vocabfree.stores.revisions import revise


class Copied(NamedTuple):
    records: int
    left_behind: (
        int  # remembered, corrected, example and indexed images, which another encoder would need the pixels of
    )


async def copy_store(
    source: str | os.PathLike[str] | Store,
    target: str | os.PathLike[str] | Store,
    *,
    model: str | None = None,
    device: str | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Copied:
    """Copy every namespace. If `model` is not the source's encoder, captions are encoded again.

    The source is only read. A second copy resumes the first and brings it up to date: of two pins or corrections the
    later one holds, and what the source has lost goes from the target. The target's own records stay.
    """
    source, target = open_store(source), open_store(target)
    if source is target:
        raise SettingsError("The source and the target are the same store. Give the target a new location.")
    held = await source.space()
    space = (await in_thread("loading", locate, model)).space if model else held
    if space is None:
        raise SettingsError("The source does not record its encoder. Give a model to encode its captions with.")
    await target.bind(space)
    re_embedding = held is None or held.identity != space.identity
    origin = record_id(getattr(source, "location", str(id(source))))[:8]
    copied = left_behind = 0
    for partition in dict.fromkeys([*await source.shelves(), *await target.shelves()]):
        if re_embedding and partition.kind in ("memories", "corrections", "examples", "images"):
            left_behind += sum((await source.counts(partition)).values())
        elif partition.kind != "revisions" and not (re_embedding and partition.kind in ("names", "digests", "labels")):
            await _remove_stale_copies(source, target, partition, origin)
            async for page in scan_all(source, partition):
                present = await target.get(partition, [record.id for record in page])
                new = [replace(r, payload={**r.payload, "origin": origin}) for r in page if _is_newer(r, present)]
                if model and re_embedding and partition.kind == "captions":
                    encoder = (await loaded(load_engine, model, device)).encoder
                    await Corpus(target, partition.namespace, encoder, None).put(new)
                else:
                    await target.put(partition, new)
                copied += len(new)
                if on_progress:
                    on_progress(len(page))
            if partition.kind in ("captions", "examples", "images"):
                await revise(target, partition)
    return Copied(copied, left_behind)


def _is_newer(record: Record, present: dict[str, Record]) -> bool:
    held = present.get(record.id)
    return held is None or bool(record.payload.get("time", 0) > held.payload.get("time", 0))


async def _remove_stale_copies(source: Store, target: Store, partition: Partition, origin: str) -> None:
    """Those that an earlier copy from this source made, and that the source has lost since."""
    stale: list[str] = []
    async for page in scan_all(target, partition):
        copies = [record.id for record in page if record.payload.get("origin") == origin]
        stale += set(copies) - (await source.get(partition, copies)).keys()
    await target.delete(partition, stale)
