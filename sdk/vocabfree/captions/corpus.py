"""One namespace's captions in a store, for the work that needs an encoder: adding and retrieving."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.bank.concepts import load_concepts
from vocabfree.captions.caption import Caption
from vocabfree.captions.name_vectors import EncodeTexts, NameVectors
from vocabfree.captions.parse import parse_captions
from vocabfree.captions.partition import (
    DEFAULT_DOMAIN,
    Captions,
    caption_id,
    checked_caption,
    checked_domain,
    chunks,
    delete_captions,
    own_domain,
)
from vocabfree.naming.paper import CAPTIONS, frequent_words
from vocabfree.naming.pool import Retrieved
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Hit, Partition, Record, Store, check_writable
from vocabfree.stores.revisions import domain_sizes, revise

_NAMES_A_CAPTION = 6
_LABELS_A_TEXT = 4


class Corpus:
    """With `single_words`, a caption's names are the paper's candidate words."""

    def __init__(self, store: Store, namespace: str, encode: EncodeTexts, names: NameVectors, single_words: bool):
        self._store, self._partition = store, Partition(namespace, "captions")
        self._encode, self._names, self._single_words = encode, names, single_words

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
        payloads = await _parsed(records)
        await self._names.keep(
            {
                (record.domain, name)
                for record in records
                if self._has_name_vectors(payloads[record.id])
                for name in self._names_in(payloads[record.id])
            }
        )
        vectors = await self._encode([record.payload["text"] for record in records])
        encoded = [Record(r.id, vector, payloads[r.id], r.domain) for r, vector in zip(records, vectors, strict=True)]
        await self._store.put(self._partition, encoded)
        if encoded:
            await revise(self._store, self._partition)
        return encoded

    async def search(self, images: Floats, count: int, domains: Collection[str] | None) -> list[list[Hit]]:
        return await self._store.search(self._partition, images, count, domains)

    async def retrieve(self, images: Floats, domains: Collection[str] | None) -> list[list[Retrieved]]:
        """The captions nearest to each image, best first, with their names."""
        hits = await self.search(images, CAPTIONS, domains)
        payloads = await _parsed([hit.record for near in hits for hit in near])
        names = [self._candidates([payloads[hit.record.id] for hit in near]) for near in hits]
        pairs = [list(zip(near, lists, strict=True)) for near, lists in zip(hits, names, strict=True)]
        vectors = await self._names.get(
            {
                (hit.record.domain, name)
                for near in pairs
                for hit, found in near
                if self._has_name_vectors(hit.record.payload)
                for name in found
            }
        )
        is_parsed = any("label" not in payload for payload in payloads.values())
        sizes = await domain_sizes(self._store, self._partition) if is_parsed and not self._single_words else {}
        return [[self._retrieved(hit, found, vectors, sizes) for hit, found in near] for near in pairs]

    def _has_name_vectors(self, payload: Any) -> bool:
        """By default a label looks like its caption: on its own it may be a part number, or "Max"."""
        return self._single_words or "label" not in payload

    def _names_in(self, payload: Any) -> list[str]:
        if "label" in payload:
            return [payload["label"]]
        return list(payload["words"] if self._single_words else payload["names"][:_NAMES_A_CAPTION])

    def _candidates(self, payloads: list[Any]) -> list[list[str]]:
        names = list(map(self._names_in, payloads))
        if not self._single_words:
            return names
        kept = frequent_words(names) | {payload["label"] for payload in payloads if "label" in payload}
        return [[word for word in dict.fromkeys(words) if word in kept] for words in names]

    def _retrieved(self, hit: Hit, names: list[str], vectors: dict[str, Floats], sizes: Mapping[str, int]) -> Retrieved:
        payload, vector = hit.record.payload, np.asarray(hit.record.vector, np.float32)
        rows = [vectors[name] if self._has_name_vectors(payload) else vector for name in names]
        name_vectors = np.array(rows, np.float32).reshape(len(names), len(vector))
        text, domain, added = payload["text"], hit.record.domain, payload.get("added", 0.0)
        size = sizes.get(domain, 0)
        return Retrieved(text, domain, hit.similarity, vector, names, name_vectors, "label" in payload, added, size)


def _new_record(caption: Caption, domain: str | None) -> Record:
    domain = checked_domain(domain or own_domain(caption) or DEFAULT_DOMAIN)
    payload = caption.model_dump(include={"text", "label"}, exclude_none=True) | {"added": time.time()}
    return Record(caption_id(caption, domain), None, payload, domain)


async def _parsed(records: Sequence[Record]) -> dict[str, Mapping[str, Any]]:
    """The payloads by id, with names for those that lack them: new captions, and another program's index."""
    payloads = {record.id: record.payload for record in records}
    if texts := {each: p["text"] for each, p in payloads.items() if "label" not in p and "names" not in p}:
        parsed = await in_thread("parsing", lambda: parse_captions([*texts.values()], known=load_concepts().spellings))
        for each, found in zip(texts, parsed, strict=True):
            payloads[each] = {**payloads[each], "names": found.names, "words": found.words}
    return payloads
