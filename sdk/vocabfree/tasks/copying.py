"""Copying a store, with its vectors or for another encoder."""

import os
from collections.abc import Callable
from typing import NamedTuple

from vocabfree.captions.corpus import Corpus
from vocabfree.encoder.checkpoint import locate
from vocabfree.errors import SettingsError
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.settings import Settings
from vocabfree.stores.protocol import Store, scan_all
from vocabfree.stores.resolve import open_store
from vocabfree.tasks.engine import load_engine
from vocabfree.tasks.memory_shelves import MemoryShelves
from vocabfree.tasks.namer import Namer


class Copied(NamedTuple):
    records: int
    left_behind: int  # remembered and corrected images, which another encoder would need the pixels of


async def copy_store(
    source: str | os.PathLike[str] | Store,
    target: str | os.PathLike[str] | Store,
    *,
    model: str | None = None,
    device: str | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Copied:
    """Copy every namespace. If `model` is not the source's encoder, captions are encoded again.

    The source is only read. What the target has already is kept, so an interrupted copy resumes.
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
    copied = left_behind = 0
    for shelf in await source.shelves():
        if re_embedding and shelf.kind in ("memories", "corrections"):
            left_behind += sum((await source.counts(shelf)).values())
        elif not (re_embedding and shelf.kind == "names"):
            async for page in scan_all(source, shelf):
                present = await target.get(shelf, [record.id for record in page])
                new = [record for record in page if record.id not in present]
                if model and re_embedding and shelf.kind == "captions":
                    await (await _corpus(target, shelf.namespace, model, device)).put(new)
                else:
                    await target.put(shelf, new)
                copied += len(new)
                if on_progress:
                    on_progress(len(page))
    return Copied(copied, left_behind)


async def _corpus(store: Store, namespace: str, model: str, device: str | None) -> Corpus:
    engine = await loaded(load_engine, model, device)
    return Namer(engine, store, MemoryShelves([store], namespace), Settings(namespace=namespace), "default").corpus
