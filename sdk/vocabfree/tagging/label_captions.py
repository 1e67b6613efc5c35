"""The stored captions that describe each given label."""

import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.labels import label_key
from vocabfree.pipeline.namer import Namer
from vocabfree.stores.protocol import Partition, Record, scan_all
from vocabfree.stores.revisions import domain_sizes
from vocabfree.tagging.prepared import Summaries

_MOST_SCANNED = 20_000
_A_LABEL = 32
_QUERIES = 64
# The weight of a label's captions together, beside 1 for its other descriptions.
_OWN_WEIGHT = 3.0  # those that were added with the label, which itself may be a part number, or "Max"
_MENTIONS_WEIGHT = 0.15  # those whose text names it


async def with_captions(namer: Namer, summaries: Summaries) -> Summaries:
    """In a big store, only the captions near a label's own vector are seen."""
    partition, domains = Partition(namer.settings.namespace, "captions"), namer.settings.domains
    sizes = await domain_sizes(namer.store, partition)
    labels = summaries.labels
    own: dict[str, dict[str, Floats]] = {label_key(label): {} for label in labels}
    mentions: dict[str, dict[str, Floats]] = {key: {} for key in own}

    def keep(record: Record) -> None:
        payload = record.payload
        by_label, names = (own, [payload["label"]]) if "label" in payload else (mentions, payload.get("names", ()))
        for kept in (by_label[key] for key in map(label_key, names) if key in by_label):
            if len(kept) < _A_LABEL:
                kept[record.id] = np.array(record.vector, np.float32)

    if sum(size for domain, size in sizes.items() if domains is None or domain in domains) <= _MOST_SCANNED:
        async for page in scan_all(namer.store, partition, domains):
            for record in page:
                keep(record)
    else:
        for queries in np.split(summaries.vectors, range(_QUERIES, len(labels), _QUERIES)):
            for hits in await namer.store.search(partition, queries, _A_LABEL, domains):
                for hit in hits:
                    keep(hit.record)
    vectors = summaries.vectors.copy()
    for place, key in enumerate(own):
        if own[key]:
            vectors[place] += _OWN_WEIGHT * _mean(own[key])
    # Only what sets a label's mentions apart counts: what all captions share would raise its score in every photo.
    if mentioned := {place: _mean(each) for place, each in enumerate(mentions.values()) if each}:
        means = np.array(list(mentioned.values()))
        vectors[list(mentioned)] += _MENTIONS_WEIGHT * (means - means.mean(axis=0))
    return summaries if np.array_equal(vectors, summaries.vectors) else Summaries(labels, unit(vectors))


def _mean(captions: dict[str, Floats]) -> Floats:
    return np.asarray(np.mean(list(captions.values()), axis=0), np.float32)
