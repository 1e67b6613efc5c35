"""The stored captions that describe each given label."""

from collections.abc import Awaitable, Callable, Sequence

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.labels import label_key
from vocabfree.stores.protocol import Record, Shelf, scan_all
from vocabfree.tagging.descriptions import LabelCaptions
from vocabfree.tasks.namer import Namer

_MOST_SCANNED = 20_000
_A_LABEL = 32
_QUERIES = 64


async def caption_count(namer: Namer) -> int:
    counts, domains = await namer.store.counts(_shelf(namer)), namer.settings.domains
    return sum(count for domain, count in counts.items() if domains is None or domain in domains)


async def label_captions(
    namer: Namer, labels: Sequence[str], count: int, label_vectors: Callable[[], Awaitable[Floats]]
) -> tuple[dict[str, LabelCaptions], list[str]]:
    """Each label's captions, and the ids of them all. In a big store, only those near a label's name are seen."""
    own: dict[str, dict[str, Floats]] = {label_key(label): {} for label in labels}
    mentions: dict[str, dict[str, Floats]] = {key: {} for key in own}

    def keep(record: Record) -> None:
        payload = record.payload
        by_label, names = (own, [payload["label"]]) if "label" in payload else (mentions, payload.get("names", ()))
        for kept in (by_label[key] for key in map(label_key, names) if key in by_label):
            if len(kept) < _A_LABEL:
                kept[record.id] = np.array(record.vector, np.float32)

    if count <= _MOST_SCANNED:
        async for page in scan_all(namer.store, _shelf(namer), namer.settings.domains):
            for record in page:
                keep(record)
    else:
        for queries in np.split(await label_vectors(), range(_QUERIES, len(labels), _QUERIES)):
            for hits in await namer.store.search(_shelf(namer), queries, _A_LABEL, namer.settings.domains):
                for hit in hits:
                    keep(hit.record)
    found = {
        label: LabelCaptions(tuple(own[key].values()), tuple(mentions[key].values()))
        for label, key in zip(labels, own, strict=True)
    }
    return found, sorted({each for kept in (*own.values(), *mentions.values()) for each in kept})


def _shelf(namer: Namer) -> Shelf:
    return Shelf(namer.settings.namespace, "captions")
