"""One namespace's captions in a store, for the work that needs an encoder: adding and retrieving."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.captions.caption import Caption
from vocabfree.captions.parse import parse_names
from vocabfree.errors import StoreError
from vocabfree.knowledge.captions import (
    DEFAULT_DOMAIN,
    Captions,
    caption_id,
    checked_caption,
    checked_domain,
    chunks,
    delete_captions,
    own_domain,
)
from vocabfree.models.base import Encoder
from vocabfree.results import Evidence
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import Origin
from vocabfree.scoring.retrieval import Retrieved
from vocabfree.stores.protocol import Hit, Partition, Record, Store, check_writable, record_id
from vocabfree.stores.revisions import domain_sizes, revise
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import load_taxonomy
from vocabfree.taxonomy.vectors import embed, name_cache, shipped_folder

CAPTIONS = 10  # retrieved for each image
_TEMPLATES = ("a photo of a {}",)
_NAMES_A_CAPTION = 6
_LABELS_A_TEXT = 4


class Corpus:
    """A parsed name's vector is the mean over `templates`. It is stored too, with no text, and goes with its domain."""

    def __init__(self, store: Store, namespace: str, encoder: Encoder, templates: tuple[str, ...] | None):
        self._store, self._partition, self._encoder = store, Partition(namespace, "captions"), encoder
        # Most names in captions are in the bank, whose vectors cost nothing where it ships embedded.
        self._recipe = templates or (() if shipped_folder(encoder).is_dir() else _TEMPLATES)
        self._last_search: tuple[Floats, Collection[str] | None, list[list[Hit]]] | None = None

    async def add(self, captions: Captions, domain: str | None, on_progress: Callable[[int], None] | None) -> int:
        """A labelled caption replaces those of its text and domain, unless this call gives them too."""
        if domain is not None:
            checked_domain(domain)
        await check_writable(self._store)
        added, given, outdated = 0, set[str](), dict[str, str]()
        async for chunk in chunks(captions, checked_caption):
            records = {record.id: record for record in (_new_record(caption, domain) for caption in chunk)}
            stored = await self._store.get(self._partition, list(records))
            new = await self.put([record for record in records.values() if record.id not in stored])
            labelled = [record for record in (*stored.values(), *new) if "label" in record.payload]
            given.update(record.id for record in labelled)
            outdated |= await self._with_same_text(labelled)
            added += len(new)
            if on_progress:
                on_progress(len(chunk))
        for name in set(outdated.values()):
            ids = [each for each in outdated.keys() - given if outdated[each] == name]
            await delete_captions(self._store, self._partition.namespace, name, ids)
        return added

    async def _with_same_text(self, records: Sequence[Record]) -> dict[str, str]:
        """The domain of each other labelled caption with one of these texts, by id. Equal texts have equal vectors."""
        found = {}
        for domain in {record.domain for record in records}:
            own = [record for record in records if record.domain == domain]
            hits = await self.search(np.array([record.vector for record in own]), _LABELS_A_TEXT, [domain])
            for record, near in zip(own, hits, strict=True):
                for other, _ in near:
                    if "label" in other.payload and other.payload["text"] == record.payload["text"]:
                        found[other.id] = domain
        return found

    async def put(self, records: Sequence[Record]) -> list[Record]:
        """Encode and store captions. Names go first, so that a stored caption never lacks them."""
        if not records:
            return []
        records = await in_thread("parsing", self._parsed, records)
        await self.stored_vectors({(each.domain, name) for each in records for name in self._names_in(each.payload)})
        vectors = await in_thread("texts", embed, self._encoder, [{each.payload["text"]: 1} for each in records])
        encoded = [replace(record, vector=vector) for record, vector in zip(records, vectors, strict=True)]
        await self._store.put(self._partition, encoded)
        await revise(self._store, self._partition)
        return encoded

    async def search(self, images: Floats, count: int, domains: Collection[str] | None) -> list[list[Hit]]:
        return await self._store.search(self._partition, images, count, domains)

    async def nearest(self, images: Floats, domains: Collection[str] | None) -> list[list[Hit]]:
        """The captions nearest to each image. Naming a batch needs them twice, so the last array's are kept."""
        last = self._last_search
        if last is None or last[0] is not images or last[1] != domains:
            last = self._last_search = images, domains, await self.search(images, CAPTIONS, domains)
        return last[2]

    async def retrieve(self, images: Floats, domains: Collection[str] | None) -> list[list[Retrieved]]:
        """The captions nearest to each image, best first, with their names."""
        hits = await self.nearest(images, domains)
        if not (records := [record for near in hits for record, _ in near]):
            return [[] for _ in hits]
        payloads = {record.id: record.payload for record in await in_thread("parsing", self._parsed, records)}
        names = {(each.domain, name) for each in records for name in self._names_in(payloads[each.id])}
        vectors = await self.name_vectors(names)
        sizes = await domain_sizes(self._store, self._partition) if names else {}

        def retrieved(record: Record, similarity: float) -> Retrieved:
            payload, vector = payloads[record.id], np.asarray(record.vector, np.float32)
            own = {name: vectors[name] for name in self._names_in(payload)}
            if "label" in payload:  # it looks like its caption: on its own it may be a part number, or "Max"
                own.setdefault(payload["label"], vector)
            evidence = Evidence(text=payload["text"], similarity=similarity, domain=record.domain)
            origin = Origin(record.domain, payload.get("added", 0.0), "label" in payload)
            return Retrieved(evidence, origin, vector, self._names_in(payload), own, sizes.get(record.domain, 0))

        return [[retrieved(*hit) for hit in near] for near in hits]

    async def name_vectors(self, names: Collection[tuple[str, str]]) -> dict[str, Floats]:
        """For pairs of a domain and a name: from the process's cache, or else the store, or else the encoder."""
        vectors = name_cache(self._encoder).get([name for _, name in names], self._recipe)
        missing = [pair for pair in names if pair[1] not in vectors]
        return vectors | await self.stored_vectors(missing) if missing else vectors

    async def stored_vectors(self, names: Collection[tuple[str, str]]) -> dict[str, Floats]:
        """Sees that the store has them, if it can be written to."""
        partition, ids = (
            self._partition._replace(kind="names"),
            {pair: record_id(*pair, *self._recipe) for pair in names},
        )
        stored = await self._store.get(partition, list(ids.values()))
        vectors = {name: np.asarray(stored[each].vector) for (_, name), each in ids.items() if each in stored}
        vectors |= await in_thread("texts", self._embed, sorted({name for _, name in names} - vectors.keys()))
        absent = [
            Record(each, vectors[name], domain=domain) for (domain, name), each in ids.items() if each not in stored
        ]
        if absent and await self._store.writable():
            with suppress(StoreError):  # they can be encoded again
                await self._store.put(partition, absent)
        return name_cache(self._encoder).put(vectors, self._recipe)

    def _embed(self, names: list[str]) -> dict[str, Floats]:
        vectors = load_bank(self._encoder).named(names) if names and not self._recipe else {}
        new = [name for name in names if name not in vectors]
        return vectors | dict(zip(new, name_cache(self._encoder).embed(new, self._recipe or _TEMPLATES), strict=True))

    def _names_in(self, payload: Mapping[str, Any]) -> Sequence[str]:
        """Those that need vectors of their own."""
        return () if "label" in payload else payload["names"][:_NAMES_A_CAPTION]

    def _parsed(self, records: Sequence[Record]) -> list[Record]:
        """With names for those that lack them: new captions, and another program's index."""
        return with_parsed(records, "names", lambda texts: parse_names(texts, known=load_taxonomy().spellings))


def with_parsed(records: Sequence[Record], key: str, parse: Callable[[list[str]], Sequence[object]]) -> list[Record]:
    """With the parse of its text under `key`, for each caption that has neither that nor a label."""
    texts = list({each.payload["text"]: 0 for each in records if not {"label", key} & each.payload.keys()})
    parses = dict(zip(texts, parse(texts) if texts else (), strict=True))
    return [
        replace(each, payload={key: parses[text], **each.payload}) if (text := each.payload["text"]) in parses else each
        for each in records
    ]


def _new_record(caption: Caption, domain: str | None) -> Record:
    domain = checked_domain(domain or own_domain(caption) or DEFAULT_DOMAIN)
    payload = caption.model_dump(include={"text", "label"}, exclude_none=True) | {"added": time.time()}
    return Record(caption_id(caption, domain), None, payload, domain)
