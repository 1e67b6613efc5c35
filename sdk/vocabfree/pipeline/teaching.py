"""Adding example photos, and checking them against each other."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from vocabfree.arrays import Pixels
from vocabfree.errors import ImageError, SettingsError, encodable
from vocabfree.images.decode import decode
from vocabfree.images.sources import source_name
from vocabfree.knowledge.captions import DEFAULT_DOMAIN, checked_domain
from vocabfree.knowledge.examples import Example, as_exemplar, read_examples
from vocabfree.knowledge.memory import checked_name
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Failure
from vocabfree.results import Frozen
from vocabfree.runtime.loops import result_of
from vocabfree.runtime.workers import in_thread, submit
from vocabfree.scoring.examples import NEAREST, Exemplar, known_inputs, known_log_odds, label_shares
from vocabfree.stores.protocol import Record, check_writable, record_id
from vocabfree.stores.revisions import revise

type Examples = Iterable[Example] | Example | str | os.PathLike[str]

_AT_ONCE = 32
_CONFUSED = 1 / 3  # of two labels' examples, taken for each other, from which the labels cannot be told apart


class Doubt(Frozen):
    """An example that has one label and might have another."""

    example: str
    label: str
    other: str


class ExamplesReport(Frozen):
    added: int
    """Those that the domain lacked, or had under another label."""
    unchanged: int
    failures: tuple[Failure, ...]
    """Photos that could not be read. The others were added."""
    conflicts: tuple[Doubt, ...]
    """Photos that were given under two labels. `label` holds: the first of this call's, over any earlier call's."""
    mislabelled: tuple[Doubt, ...]
    """New examples that the other examples clearly give the `other` label."""
    confusable: tuple[tuple[str, str], ...]
    """Pairs of labels that their examples cannot tell apart."""


async def add_examples(
    namer: Namer, examples: Examples, domain: str | None, on_progress: Callable[[int], None] | None
) -> ExamplesReport:
    await check_writable(namer.store)
    if isinstance(examples, str | os.PathLike):
        examples = await in_thread("files", read_examples, examples)
    numbered, lesson = enumerate([examples] if isinstance(examples, Example) else examples), _Lesson(namer, domain)
    for chunk in batched(numbered, _AT_ONCE):
        await lesson.add(chunk)
        if on_progress:
            on_progress(len(chunk))
    mislabelled, confusable = await _check(namer, lesson.added)
    return ExamplesReport(
        added=len(lesson.added),
        unchanged=lesson.unchanged,
        failures=tuple(lesson.failures),
        conflicts=tuple(lesson.conflicts),
        mislabelled=tuple(mislabelled),
        confusable=tuple(confusable),
    )


class _Lesson:
    """One call's examples. A photo's id comes from its pixels, so one that is stored is never encoded again."""

    def __init__(self, namer: Namer, domain: str | None) -> None:
        self._namer, self._domain = namer, None if domain is None else checked_domain(domain)
        self._labels: dict[str, str] = {}
        self.added: list[str] = []
        self.unchanged = 0
        self.failures: list[Failure] = []
        self.conflicts: list[Doubt] = []

    async def add(self, chunk: Sequence[tuple[int, Example]]) -> None:
        store, partition = self._namer.store, self._namer.examples.partition
        photos = await self._read(chunk)
        stored, new = await store.get(partition, [record.id for record, _ in photos]), []
        for record, pixels in photos:
            name, label, earlier = record.payload["file"], record.payload["label"], stored.get(record.id)
            had = self._labels.get(record.id) or (earlier.payload["label"] if earlier else None)
            holds = self._labels.get(record.id, label)
            if had == label:
                self.unchanged += 1
            elif had:
                self.conflicts.append(Doubt(example=name, label=holds, other=had if holds == label else label))
            if had != label and record.id not in self._labels:
                new.append((record, earlier.vector if earlier else None, pixels))
            self._labels[record.id] = holds
        if new:
            unseen = [pixels for _, vector, pixels in new if vector is None]
            encoded = iter((await self._namer.engine.encode_views(unseen)).pooled if unseen else ())
            await self._namer.corpus.stored_vectors({(record.domain, record.payload["label"]) for record, _, _ in new})
            records = [Record(r.id, next(encoded) if old is None else old, r.payload, r.domain) for r, old, _ in new]
            await store.put(partition, records)
            await revise(store, partition)
            self.added += [record.id for record in records]

    async def _read(self, chunk: Sequence[tuple[int, Example]]) -> list[tuple[Record, Pixels]]:
        preprocessing, photos = self._namer.engine.encoder.checkpoint.preprocessing, []

        def shrink(picture: Image.Image) -> tuple[Pixels, str]:
            pixels = preprocessing.resize(picture)
            return pixels, hashlib.sha256(pixels.tobytes()).hexdigest()

        if wrong := [each for _, each in chunk if not isinstance(each, Example)]:
            raise SettingsError(f"Give Example(image=..., label=...), a folder or a table, not {wrong[0]!r:.80}.")
        labels = [checked_name(example.label) for _, example in chunk]
        decoding = [submit("decoding", decode, each.image, shrink, max(preprocessing.size)) for _, each in chunk]
        for (index, example), label, future in zip(chunk, labels, decoding, strict=True):
            source, domain = (
                source_name(example.image),
                checked_domain(self._domain or example.domain or DEFAULT_DOMAIN),
            )
            try:
                pixels, digest = (await result_of(future)).value
            except ImageError as error:
                self.failures.append(Failure(source=source, index=index, error=error))
            else:
                name = encodable(example.name or (Path(source).name if source else digest[:12]))
                payload = {"label": label, "file": name, "time": time.time()}
                photos.append((Record(record_id(domain, digest), None, payload, domain), pixels))
        return photos


async def _check(namer: Namer, ids: Sequence[str]) -> tuple[list[Doubt], list[tuple[str, str]]]:
    """Names each example from the others."""
    mislabelled, checked, mistaken = [], Counter[str](), Counter[tuple[str, str]]()
    for start in range(0, len(ids), _AT_ONCE):
        records = await namer.store.get(namer.examples.partition, ids[start : start + _AT_ONCE])
        if not (own := list(map(as_exemplar, records.values()))):
            continue  # another process has removed them
        images = np.stack([each.vector for each in own])
        found = await namer.examples.nearest(images, None, corrections=False)
        nearest = [[other for other in near if other.id != each.id] for each, near in zip(own, found, strict=True)]
        compared = await namer.compare(images, nearest)
        shares = label_shares(compared, namer.profile)
        are_sure = known_log_odds(known_inputs(compared, shares), namer.profile) >= 0
        for each, near, best, is_sure in zip(own, nearest, shares.argmax(axis=1).tolist(), are_sure, strict=True):
            checked[each.label] += 1
            if (other := _mistaken_for(each, near, best, namer.profile.twin)) is not None:
                mistaken[min(each.label, other), max(each.label, other)] += 1
                if is_sure and _is_nearer(each, near, other):
                    mislabelled.append(Doubt(example=each.name, label=each.label, other=other))
    pairs = [
        pair
        for pair, count in mistaken.most_common()
        if count > 1 and count >= _CONFUSED * sum(map(checked.__getitem__, pair))
    ]
    return [each for each in mislabelled if tuple(sorted((each.label, each.other))) not in pairs], pairs


def _is_nearer(example: Exemplar, near: Sequence[Exemplar], other: str) -> bool:
    """By plain cosines too, since a mislabelled neighbour bends the scorer's metric."""
    own, others = (
        [example.vector @ each.vector for each in near if each.label == name] for name in (example.label, other)
    )
    return len(others) > 1 and bool(not own or np.median(others) > np.median(own))


def _mistaken_for(example: Exemplar, near: Sequence[Exemplar], best: int, twin: float) -> str | None:
    """A label's only example has to get another label, which says nothing unless it is that label's twin."""
    if not near or near[best].label == example.label:
        return None
    is_alone = len(near) < NEAREST - 1 and all(other.label != example.label for other in near)
    return None if is_alone and example.vector @ near[best].vector < twin else near[best].label
