"""From vectors to names, with the bank, the captions and the label memory of one task object."""

import logging
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import repeat, zip_longest
from typing import Literal, TypeAlias

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.bank.concepts import fill, name_key
from vocabfree.bank.load import Bank
from vocabfree.captions.corpus import Corpus
from vocabfree.captions.name_vectors import NameVectors
from vocabfree.errors import SettingsError, StoreError
from vocabfree.naming.choose import Decision, Naming, describe, mentioned
from vocabfree.naming.gather import gather
from vocabfree.naming.paper import describe_as_paper, paper_pool
from vocabfree.naming.pool import Pool, Retrieved
from vocabfree.naming.recall import Memory, decide, shows_same_image
from vocabfree.runtime.workers import in_thread
from vocabfree.settings import Settings
from vocabfree.stores.protocol import Kind, Record, Store
from vocabfree.tasks.engine import Engine
from vocabfree.tasks.memory_partitions import MemoryPartitions, as_memory, nearest_first, new_memory

Recipe: TypeAlias = Literal["default", "cased", "uppercased"]
Prints: TypeAlias = Sequence[str]  # the images' fingerprints, if they are whole images

_BLANKS = ("blank image", "black image", "white image", "static noise", "color noise")  # for when the bank is left out
_TEMPLATES: dict[Recipe, tuple[str, ...]] = {
    "default": ("a photo of a {}",),
    "cased": ("{}",),
    "uppercased": ("a photo of a {}", "a close-up photo of the {}", "a picture showing a {}", "an image of one {}"),
}


class Namer:
    def __init__(self, engine: Engine, store: Store, partitions: MemoryPartitions, settings: Settings, recipe: Recipe):
        self.engine, self.store, self.partitions, self.settings = engine, store, partitions, settings
        self._is_paper = recipe != "default"
        identity, templates = engine.encoder.checkpoint.identity, settings.templates or _TEMPLATES[recipe]
        # Most names in captions are in the bank, whose vectors cost nothing where it ships embedded.
        from_bank = not (self._is_paper or settings.templates) and engine.encoder.checkpoint.is_default
        encode = partial(_encode_names, engine, templates, from_bank)
        self._names = NameVectors(store, settings.namespace, identity, encode, () if from_bank else templates)
        self.corpus = Corpus(store, settings.namespace, engine.encode_texts, self._names, single_words=self._is_paper)

    async def name(self, images: Floats, prints: Prints = (), *, remember: bool = True) -> list[Naming]:
        """A name for each vector, as if they had come one by one. Without `remember`, memory is only read."""
        pools = await self.pools(images)
        if self._is_paper:
            return list(map(describe_as_paper, pools))
        return await self.describe(await self.decide(images, pools, prints, remember=remember))

    async def decide(self, images: Floats, pools: list[Pool], prints: Prints = (), *, remember: bool) -> list[Decision]:
        memories, corrections = await self.near("memories", images), await self.near("corrections", images, prints)
        keep = remember and self.settings.memory
        decisions, new = await in_thread("naming", self._decide, images, pools, memories, corrections, keep)
        await self.remember(new)
        return decisions

    async def near(self, kind: Kind, images: Floats, prints: Prints = ()) -> list[list[Memory]]:
        found = await self.partitions.near(kind, images) if self.settings.memory else [[] for _ in images]
        if kind == "memories":
            return [[each for each in near if each.scope == self.settings.scope] for near in found]
        allowed = await self._allowed({each.name for near in found for each in near})
        return [
            [each._replace(is_copy=shows_same_image(each, own)) for each in near if each.name in allowed]
            for near, own in zip_longest(found, prints)
        ]

    async def remember(self, records: Sequence[Record]) -> None:
        if records and self.settings.memory:
            try:
                await self.partitions.remember(records, self.settings.memory_size)
            except StoreError as error:  # remembering is a side effect, and must not cost the answer
                _warn_once(f"Images are being named but not remembered. {error}")

    async def pools(self, images: Floats) -> list[Pool]:
        """The names that each vector might have, before memory."""
        retrieved = await self.corpus.retrieve(images, self.settings.domains)
        bank = await self.engine.bank() if self.settings.bank and not self._is_paper else None
        if bank is None and not any(retrieved):
            raise SettingsError(
                "There are no captions to take names from, and this method or bank=False leaves the bank out. "
                "Add captions, or check store=, namespace= and domains=."
            )
        blanks = {} if bank or self._is_paper else await self._names.get([("", name) for name in _BLANKS])
        return await in_thread("naming", self._gather, images, bank, list(blanks.values()), retrieved)

    async def describe(self, decisions: Sequence[Decision]) -> list[Naming]:
        pins = await self.pins({name for decision in decisions for name in mentioned(decision)})
        return [describe(decision, pins) for decision in decisions]

    async def excluded(self) -> set[str]:
        return _excluded_keys(self.settings.exclude, await self.engine.bank() if self.settings.bank else None)

    async def pins(self, names: set[str]) -> dict[str, str]:
        pins = await self.partitions.pins(names) if self.settings.memory else {}
        allowed = await self._allowed(set(pins.values()))
        return {name: preferred for name, preferred in pins.items() if preferred in allowed}

    async def _allowed(self, names: set[str]) -> set[str]:
        if not (names and self.settings.exclude):
            return names
        bank, excluded = await self.engine.bank() if self.settings.bank else None, await self.excluded()
        return {name for name in names if excluded.isdisjoint(_excluded_keys([name], bank))}

    def _gather(
        self, images: Floats, bank: Bank | None, blanks: list[Floats], retrieved: list[list[Retrieved]]
    ) -> list[Pool]:
        if self._is_paper:
            pools = list(map(paper_pool, images, retrieved))
        else:
            similarities = bank.similarities(images) if bank else images @ np.stack(blanks).T
            pools = list(map(gather, images, repeat(bank), similarities, retrieved))
        if excluded := _excluded_keys(self.settings.exclude, bank):
            pools = [pool.without([name_key(name.text) in excluded for name in pool.names]) for pool in pools]
        return pools

    def _decide(
        self, images: Floats, pools: list[Pool], stored: list[list[Memory]], corrected: list[list[Memory]], keep: bool
    ) -> tuple[list[Decision], list[Record]]:
        decisions, new = [], list[Record]()
        for image, pool, memories, corrections in zip(images, pools, stored, corrected, strict=True):
            in_batch = [as_memory(each, float(image @ np.asarray(each.vector))) for each in new]
            memories = nearest_first([*memories, *in_batch])
            decision, name = decide(pool, memories, corrections, self.settings.granularity)
            decisions.append(decision)
            if keep and name:
                new += new_memory(image, pool, name, memories, self.settings.scope)
        return decisions, new


@lru_cache(maxsize=8)
def _warn_once(message: str) -> None:
    logging.getLogger("vocabfree").warning(message)


async def _encode_names(engine: Engine, templates: Sequence[str], from_bank: bool, names: list[str]) -> Floats:
    """The bank's vector for a name, or else the mean over the templates."""
    vectors = await in_thread("naming", (await engine.bank()).vectors_named, names) if from_bank else {}
    if new := [name for name in names if name not in vectors]:
        encoded = await engine.encode_texts([fill(template, name) for name in new for template in templates])
        vectors.update(zip(new, unit(encoded.reshape(len(new), len(templates), -1).mean(axis=1)), strict=True))
    return np.stack([vectors[name] for name in names])


def _excluded_keys(names: Sequence[str], bank: Bank | None) -> set[str]:
    """The keys of the names, and of the bank's own names for them."""
    meanings = [bank.concepts.names[each] for name in names for each in bank.concepts.find(name)[:1]] if bank else []
    return set(map(name_key, [*names, *meanings]))
