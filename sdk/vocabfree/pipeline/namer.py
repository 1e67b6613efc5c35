"""The one way from vectors to names: with a task object's bank, captions, examples and label memory."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.errors import SettingsError, StoreError
from vocabfree.knowledge.corpus import Corpus
from vocabfree.knowledge.examples import ExampleRecords
from vocabfree.knowledge.memory import MemoryRecords
from vocabfree.models.profile import Profile
from vocabfree.pipeline.engine import Engine
from vocabfree.results import Naming
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.scoring.candidates import Candidates
from vocabfree.scoring.decision import CONFIDENT, Decisions, choose, decided, describe, mentioned
from vocabfree.scoring.examples import NEAREST, Comparison, Exemplar, compare
from vocabfree.scoring.memory import Memory, Near, Recalled, recall
from vocabfree.scoring.retrieval import Retrieved, from_bank, with_captions
from vocabfree.scoring.taught import Match, matches, with_matches
from vocabfree.settings import Settings
from vocabfree.stores.protocol import Partition, Store
from vocabfree.stores.revisions import domain_sizes
from vocabfree.taxonomy.bank import Bank, load_bank, semantic_basis
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

NO_CAPTIONS = (
    "There are no captions to take names from, and this method or bank=False leaves the bank out. "
    "Add captions or, for the default method, examples. Or check store=, namespace= and domains=."
)
_CAPTION_WEIGHT = 3  # beside 1 for the label itself, which may be a part number
_SURE_OF_A_PART = 0.75  # among many views of an image, one may fit by chance
_BLANKS = ("blank image", "black image", "white image", "static noise", "color noise")  # for when the bank is left out


@dataclass(frozen=True)
class Namer:
    """`images` is always (n, dimensions), of unit length. Whole images have `fingerprints`, and parts of one none."""

    engine: Engine
    profile: Profile
    settings: Settings
    store: Store
    memory: MemoryRecords

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.store, self.settings.namespace, self.engine.encoder, self.settings.templates)

    @cached_property
    def examples(self) -> ExampleRecords:
        return ExampleRecords(self.store, self.settings.namespace)

    async def bank(self) -> Bank:
        return await loaded(load_bank, self.engine.encoder)

    async def is_taught(self) -> bool:
        """Whether the domains have any examples or captions."""
        partitions, domains = (
            (self.examples.partition, Partition(self.settings.namespace, "captions")),
            self.settings.domains,
        )
        held = [name for each in partitions for name in await domain_sizes(self.store, each)]
        return any(domains is None or name in domains for name in held)

    async def name(self, images: Floats, fingerprints: Sequence[str] = (), *, remember: bool = False) -> list[Naming]:
        """A name for each vector. With `remember`, as if they had come one by one."""
        return await self.describe(await self.decide(images, await self.candidates(images), fingerprints, remember))

    async def candidates(self, images: Floats, whole: bool = True) -> Candidates:
        """The names that each vector might have, before memory and examples. Tiles of an image are not `whole`."""
        retrieved = await self.corpus.retrieve(images, self.settings.domains)
        if self.settings.bank:
            bank = await self.bank()
            return await in_thread(
                "naming", lambda: self._with_captions(from_bank(images, bank, self.profile, whole), images, retrieved)
            )
        nothing = Candidates.padding(len(images), 1, images.shape[1])
        if not any(retrieved):
            if not await domain_sizes(self.store, self.examples.partition):
                raise SettingsError(NO_CAPTIONS)
            return nothing
        blanks = await self.corpus.name_vectors([("", name) for name in _BLANKS])
        blank_logits = self.profile.scale * np.vecdot(np.stack(list(blanks.values())), images[:, None]).max(axis=1)
        nothing = replace(nothing, blank_logits=blank_logits)
        return await in_thread("naming", self._with_captions, nothing, images, retrieved)

    async def decide(
        self, images: Floats, candidates: Candidates, fingerprints: Sequence[str] = (), remember: bool = False
    ) -> Decisions:
        prints: Sequence[str | None] = fingerprints or [None for _ in images]
        decisions, new = await self.recall(images, candidates, prints, in_turn=remember and self.settings.memory)
        final = await self.with_examples(images, decisions, prints)
        if remember:
            await self.remember(
                [(images[each], new[each]) for each in new if final.columns[each] == decisions.columns[each]]
            )
        return final

    async def recall(
        self, images: Floats, candidates: Candidates, fingerprints: Sequence[str | None] = (), in_turn: bool = False
    ) -> Recalled:
        """The decisions with remembered images, but without examples. `in_turn`, each image hears those before it."""
        heard = candidates, await self.remembered(images), fingerprints or [None] * len(images)
        return await in_thread(
            "naming", recall, *heard, self.profile, self.settings.granularity, images if in_turn else None
        )

    async def describe(self, decisions: Decisions) -> list[Naming]:
        pins = await self.pins(mentioned(decisions))
        return [describe(decisions, image, pins) for image in range(len(decisions.columns))]

    async def remembered(self, images: Floats) -> list[Near]:
        """The nearest images that were named with the same options."""
        found = (
            await self.memory.near("memories", images, self.profile.unlike)
            if self.settings.memory
            else [[] for _ in images]
        )
        scope = self.settings.scope
        return [[pair for pair in near if pair[1].scope == scope] for near in found]

    async def remember(self, images: Sequence[tuple[Floats, Memory]]) -> None:
        scoped = [(vector, memory._replace(scope=self.settings.scope)) for vector, memory in images]
        try:
            if scoped and self.settings.memory:
                await self.memory.remember(scoped, self.settings.memory_size)
        except StoreError as error:  # remembering is a side effect, and must not cost the answer
            _warn_once(f"Images are being named but not remembered. {error}")

    async def matches(
        self, images: Floats, decisions: Decisions, fingerprints: Sequence[str | None]
    ) -> list[list[Match]]:
        """The labels that examples and corrections give each vector."""
        return await self._matches(images, await self._exemplars(images), decisions, fingerprints)

    async def _exemplars(self, images: Floats) -> list[list[Exemplar]]:
        return await self.examples.nearest(images, self.settings.domains, corrections=self.settings.memory)

    async def _matches(
        self, images: Floats, found: list[list[Exemplar]], decisions: Decisions, fingerprints: Sequence[str | None]
    ) -> list[list[Match]]:
        nearest = [[each for each in near if self.allows(each.label)] for near in found]
        if not any(nearest):
            return [[] for _ in images]
        compared = await self.compare(images, nearest)
        return await in_thread("naming", matches, images, nearest, compared, fingerprints, decisions, self.profile)

    async def taught(self, views: Floats) -> list[list[Match]]:
        """For the views of one image, the whole first: the labels that examples give each with confidence."""
        if not any(nearest := await self._exemplars(views[:1])):
            return [[] for _ in views]
        nearest += await self._exemplars(views[1:]) if len(views) > 1 else []
        found = await self.candidates(views, whole=False)
        decisions = decided(found, choose(found, self.profile), self.profile)
        every = await self._matches(views, nearest, decisions, [None] * len(views))
        return [
            [each for each in own if each.chance >= (_SURE_OF_A_PART if view else CONFIDENT)]
            for view, own in enumerate(every)
        ]

    async def with_examples(
        self, images: Floats, decisions: Decisions, fingerprints: Sequence[str | None]
    ) -> Decisions:
        found = await self.matches(images, decisions, fingerprints)
        return (
            await in_thread("naming", with_matches, decisions, found, self.settings.granularity)
            if any(found)
            else decisions
        )

    async def compare(self, images: Floats, nearest: list[list[Exemplar]]) -> Comparison:
        """A label's text is its own name, and mostly its caption if one is near the image."""
        names = await self.corpus.name_vectors({(each.domain or "", each.label) for near in nearest for each in near})
        texts = np.zeros((len(images), NEAREST, images.shape[1]), np.float32)
        found = await self.corpus.nearest(images, self.settings.domains)
        for row, near, hits in zip(texts, nearest, found, strict=True):
            captions = {record.payload.get("label"): np.asarray(record.vector) for record, _ in reversed(hits)}
            for place, label in enumerate(each.label for each in near):
                row[place] = (
                    unit(names[label] + _CAPTION_WEIGHT * captions[label]) if label in captions else names[label]
                )
        basis = await loaded(semantic_basis, self.engine.encoder)
        return await in_thread("naming", compare, images, nearest, texts, basis, self.profile)

    async def pins(self, names: Collection[str]) -> dict[str, str]:
        """The preferred name for each of these that has one."""
        pins = await self.memory.pins(names) if self.settings.memory else {}
        return {name: preferred for name, preferred in pins.items() if self.allows(preferred)}

    def allows(self, name: str) -> bool:
        """Whether `exclude` leaves a user's own name in, which may be a synonym of one in the bank."""
        return not self.excluded or self.excluded.isdisjoint(self.keys([name]))

    @cached_property
    def excluded(self) -> set[str]:
        return self.keys(self.settings.exclude)

    def keys(self, names: Sequence[str]) -> set[str]:
        """The keys of the names, and of the bank's own names for them."""
        meanings = [each for name in names if self.settings.bank for each in load_taxonomy().find(name)[:1]]
        return set(map(name_key, [*names, *(load_taxonomy().names[each] for each in meanings)]))

    def _with_captions(self, candidates: Candidates, images: Floats, retrieved: list[list[Retrieved]]) -> Candidates:
        if any(retrieved):
            candidates = with_captions(candidates, images, retrieved, load_taxonomy(), self.profile.scale)
        return self._without_excluded(candidates)

    def _without_excluded(self, candidates: Candidates) -> Candidates:
        is_excluded: Callable[..., np.ndarray] = np.vectorize(lambda name: name_key(name) in self.excluded, [bool])
        return candidates.without(is_excluded(candidates.names)) if self.excluded else candidates


@lru_cache(maxsize=8)
def _warn_once(message: str) -> None:
    logging.getLogger("vocabfree").warning(message)
