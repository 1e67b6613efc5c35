"""Finding the indexed images that fit a query."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats
from vocabfree.index.labelling import name_entries
from vocabfree.index.records import Entry, ImageRecords
from vocabfree.index.results import SearchHit
from vocabfree.pipeline.namer import Namer
from vocabfree.runtime.workers import in_thread
from vocabfree.taxonomy.concepts import name_key

MOST_HITS = 10_000
_WIDENING = 8


async def search(
    records: ImageRecords,
    query: Floats,
    score: Callable[[Floats], NDArray[np.float64]],
    *,
    limit: int,
    min_score: float,
    folders: list[str] | None,
    only: "LabelFilter | None",
) -> list[SearchHit]:
    """With a label, the search widens until it has enough, or reaches images that do not fit."""
    k = limit
    while True:
        (near,) = await records.search(query[None], k, folders)
        scores = score(np.array([cosine for _, cosine in near], np.float32)).tolist()
        fitting = [(*hit, own) for hit, own in zip(near, scores, strict=True) if own >= min_score]
        passed = await only.passed([entry for entry, _, _ in fitting], limit) if only else None
        hits = [each for each in fitting if passed is None or each[0].source in passed][:limit]
        if len(hits) == limit or len(fitting) < k or k == MOST_HITS:
            return [
                SearchHit(source=entry.source, index=place, score=own, similarity=min(cosine, 1))
                for place, (entry, cosine, own) in enumerate(hits)
            ]
        k = min(_WIDENING * k, MOST_HITS)


class LabelFilter:
    """Lets through images that today have a label, a narrower one or a synonym. Each is named once."""

    _AT_ONCE = 64

    def __init__(self, namer: Namer, label: str) -> None:
        self._namer, self._label = namer, label
        self._named: set[str] = set()
        self._passed: set[str] = set()

    async def passed(self, entries: list[Entry], enough: int) -> set[str]:
        keys = await in_thread("loading", self._namer.keys, [self._label])
        new = [each for each in entries if each.source not in self._named]
        for start in range(0, len(new), self._AT_ONCE):
            if len(self._passed) >= enough:
                break
            some = new[start : start + self._AT_ONCE]
            for entry, result in zip(some, await name_entries(self._namer, some), strict=True):
                self._named.add(entry.source)
                if not keys.isdisjoint(map(name_key, (result.label, *result.broader))):
                    self._passed.add(entry.source)
        return self._passed
