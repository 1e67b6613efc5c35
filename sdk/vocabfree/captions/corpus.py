"""One namespace's captions in a store, for the work that needs an encoder: adding and retrieving."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.bank.concepts import load_concepts
from vocabfree.captions.caption import Caption
from vocabfree.captions.name_vectors import EncodeTexts, NameVectors
from vocabfree.captions.parse import parse_captions
from vocabfree.captions.shelf import Captions, caption_id, chunks
from vocabfree.errors import ReadOnlyStoreError, SettingsError
from vocabfree.naming.paper import CAPTIONS, frequent_words
from vocabfree.naming.pool import Retrieved
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Hit, Record, Shelf, Store

_NAMES_A_CAPTION = 6


class Corpus:
    """With `single_words`, a caption's names are the paper's candidate words."""

    def __init__(self, store: Store, namespace: str, encode: EncodeTexts, names: NameVectors, single_words: bool):
        self._store, self._shelf = store, Shelf(namespace, "captions")
        self._encode, self._names, self._single_words = encode, names, single_words

    async def add(self, captions: Captions, domain: str, on_progress: Callable[[int], None] | None = None) -> int:
        if not isinstance(domain, str) or not domain.strip():
            raise SettingsError(f"domain={domain!r} cannot be used: give it a name.")
        if not await self._store.writable():
            raise ReadOnlyStoreError("This store is read-only. Copy it with `vocabfree store copy`, and add to that.")
        added = 0
        async for chunk in chunks(captions):
            by_id = {caption_id(caption, domain): caption for caption in chunk}
            stored = await self._store.get(self._shelf, list(by_id))
            if new := {each: caption for each, caption in by_id.items() if each not in stored}:
                payloads = await in_thread("parsing", _payloads, list(new.values()))
                await self.put(
                    [Record(each, None, payload, domain) for each, payload in zip(new, payloads, strict=True)]
                )
                added += len(new)
            if on_progress:
                on_progress(len(chunk))
        return added

    async def put(self, records: Sequence[Record]) -> None:
        """Encode and store captions. Names go first, so that a stored caption never lacks them."""
        await self._names.keep({(record.domain, name) for record in records for name in self._names_in(record.payload)})
        vectors = await self._encode([record.payload["text"] for record in records])
        encoded = [Record(r.id, vector, r.payload, r.domain) for r, vector in zip(records, vectors, strict=True)]
        await self._store.put(self._shelf, encoded)

    async def retrieve(self, images: Floats, domains: Collection[str] | None) -> list[list[Retrieved]]:
        """The captions nearest to each image, best first."""
        hits = await self._store.search(self._shelf, images, CAPTIONS, domains)
        payloads = {hit.record.id: hit.record.payload for near in hits for hit in near}
        # Only an index that another program made has captions that were not parsed when they were added.
        if unparsed := {each: Caption(text=p["text"]) for each, p in payloads.items() if "added" not in p}:
            payloads.update(zip(unparsed, await in_thread("parsing", _payloads, list(unparsed.values())), strict=True))
        names = [self._candidates([payloads[hit.record.id] for hit in near]) for near in hits]
        pairs = [list(zip(near, lists, strict=True)) for near, lists in zip(hits, names, strict=True)]
        vectors = await self._names.get({(h.record.domain, n) for near in pairs for h, found in near for n in found})
        return [[_retrieved(hit, found, vectors) for hit, found in near] for near in pairs]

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


def _payloads(captions: list[Caption]) -> list[dict[str, Any]]:
    plain = [caption.text for caption in captions if caption.label is None]
    parsed = iter(parse_captions(plain, known=load_concepts().spellings) if plain else ())
    payloads = []
    for caption in captions:
        payload: dict[str, Any] = {"text": caption.text, "added": time.time()}
        if caption.label is None:
            found = next(parsed)
            payloads.append(payload | {"names": found.names, "words": found.words})
        else:
            payloads.append(payload | {"label": caption.label})
    return payloads


def _retrieved(hit: Hit, names: list[str], vectors: dict[str, Floats]) -> Retrieved:
    record, vector = hit.record, np.asarray(hit.record.vector, np.float32)
    name_vectors = np.array([vectors[name] for name in names], np.float32).reshape(len(names), len(vector))
    text, is_labelled, added = record.payload["text"], "label" in record.payload, record.payload.get("added", 0.0)
    return Retrieved(text, record.domain, hit.similarity, vector, names, name_vectors, is_labelled, added)
