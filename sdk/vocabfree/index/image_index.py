"""A collection of images that is encoded once, and then searched and named from its vectors."""

import os
from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from functools import partial
from typing import Self, Unpack

from vocabfree.arrays import Floats
from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.index.adding import Adding
from vocabfree.index.duplicates import find_duplicates
from vocabfree.index.files import find_gone
from vocabfree.index.given import Additions
from vocabfree.index.labelling import as_collection, noting_changes, one_by_one
from vocabfree.index.records import ImageRecords, spellings
from vocabfree.index.results import Duplicates, Embedding, IndexReport, Pruned, SearchHit
from vocabfree.index.searching import MOST_HITS, LabelFilter, search
from vocabfree.knowledge.captions import LONGEST_CAPTION
from vocabfree.knowledge.memory import checked_name
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.stream import Images, Listing, Stream
from vocabfree.pipeline.task import Options, Task
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.decision import CONFIDENT
from vocabfree.scoring.search import image_scores, text_scores
from vocabfree.settings import Granularity, Settings
from vocabfree.stores.protocol import check_writable
from vocabfree.tables import NOT_TEXT
from vocabfree.taxonomy.vectors import embed

type Location = str | os.PathLike[str]
type OnProgress = Callable[[int], None] | None

_REMOVED_AT_ONCE = 2000


class ImageIndex(Task[Settings, str, Embedding]):
    """Keeps each image's vector with its path or id. `within` is always a folder, with all that is below it."""

    @classmethod
    def open(cls, *, granularity: Granularity = "auto", **options: Unpack[Options]) -> Self:
        """Checks the arguments and does nothing slow: the model loads at first use, once a process."""
        store = options.pop("store", None)
        return cls(Settings.checked(granularity=granularity, **options), store)

    async def add(self, images: Additions, *, on_progress: OnProgress = None) -> IndexReport:
        """Add files and folders, or images under ids: `{id: image}`, or a sync or async iterable of such pairs.

        Only what is new or changed is encoded. `on_progress` is told of images once they are stored, or have failed.
        """
        await self._namer()
        await check_writable(self._store)
        return await Adding(self._records, on_progress).run(images, self.embed_stream)

    async def search(
        self,
        text: str | None = None,
        *,
        image: ImageSource | None = None,
        limit: int = 10,
        min_score: float = CONFIDENT,
        within: Location | None = None,
        label: str | None = None,
    ) -> list[SearchHit]:
        """The images that fit a text or look like an image, best first. Empty if nothing fits."""
        if not isinstance(limit, int) or not 1 <= limit <= MOST_HITS:
            raise SettingsError(f"limit={limit!r} cannot be used: give a whole number from 1 to {MOST_HITS:,}.")
        if not isinstance(min_score, int | float) or not 0 <= min_score <= 1:
            raise SettingsError(f"min_score={min_score!r} cannot be used: give a probability, from 0 to 1.")
        if not isinstance(text, str | None):
            raise SettingsError(f"Search for one text, not a {type(text).__name__}. An image goes in image=.")
        records, namer = self._records, await self._namer()
        folders = await records.scope(within)
        only = None if label is None else LabelFilter(await self._checked_namer(), checked_name(label))
        query, searched = await self.embed(text, image=image), await records.count(folders)
        scorer = image_scores if text is None else partial(text_scores, searched=searched)
        score = partial(scorer, profile=namer.profile)
        return await search(records, query, score, limit=limit, min_score=min_score, folders=folders, only=only)

    def labels(
        self,
        *,
        within: Location | None = None,
        collection: bool = False,
        changed: bool = False,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
        on_progress: OnProgress = None,
    ) -> Listing[Classification]:
        """Name each image with today's knowledge, in the order of the sources. No file is read.

        With `changed`, only those whose `label` or `confident` differs from the last listing, as `ChangedLabel`s.
        """
        task, records = self._with(granularity=granularity, domains=domains, bank=bank), self._records

        async def results() -> AsyncGenerator[Classification, None]:
            namer, sources = await task._checked_namer(), await self.sources(within=within)
            pages = (as_collection if collection else one_by_one)(namer, records, sources, on_progress or _ignore)
            async for result in noting_changes(records, pages, changed):
                yield result

        return Listing(results())

    async def duplicates(
        self, *, within: Location | None = None, similar: bool = True, on_progress: OnProgress = None
    ) -> list[Duplicates]:
        """Groups of copies of one picture and, with `similar`, of crops and shots that look nearly the same."""
        profile, folders = (await self._namer()).profile, await self._records.scope(within)
        return await find_duplicates(self._records, profile, folders, similar, on_progress or _ignore)

    async def sources(self, *, within: Location | None = None) -> list[str]:
        """Every path and id, sorted."""
        return await self._records.sources(await self._records.scope(within))

    async def count(self, *, within: Location | None = None) -> int:
        return await self._records.count(await self._records.scope(within))

    async def prune(self, *, dry_run: bool = False) -> Pruned:
        """Remove the entries of files that are gone. Those of a disk that may only be unmounted stay."""
        pruned = await find_gone(self._records)
        if not dry_run:
            await self._delete(list(pruned.removed))
        return pruned

    async def remove(self, sources: Location | Iterable[Location]) -> int:
        """Remove the entries of ids, files and whole folders. No file is touched. Returns how many there were."""
        records, found = self._records, list[str]()
        for given in [sources] if isinstance(sources, str | os.PathLike) else sources:
            held = await records.get(names := spellings(given))
            found += [name for name in names if name in held][:1] or await records.sources(
                await records.folders_under(given)
            )
        return await self._delete(found)

    async def embed(self, text: str | Iterable[str] | None = None, *, image: ImageSource | None = None) -> Floats:
        """The vector of a text or an image: (dimensions,), of length 1. For several texts, (texts, dimensions)."""
        if (text is None) == (image is None):
            raise SettingsError("Give either a text or image=.")
        if image is not None:
            return (await self._one(image)).vector.copy()
        texts = list(text) if isinstance(text, Iterable) and not isinstance(text, str | bytes) else [text]
        prompts = [{_checked_text(each): 1.0} for each in texts]
        encoder = (await self._namer()).engine.encoder
        vectors = (await in_thread("texts", embed, encoder, prompts)).reshape(-1, encoder.checkpoint.dimensions)
        return vectors[0] if isinstance(text, str) else vectors

    def embed_stream(self, images: Images, *, ordered: bool = True) -> Stream[Embedding]:
        """An `Embedding` or a `Failure` for each image of a folder or an iterable. Nothing is stored."""
        return self._stream(images, ordered)

    @property
    def _records(self) -> ImageRecords:
        return ImageRecords(self._store, self._settings.namespace)

    async def _delete(self, sources: list[str]) -> int:
        await check_writable(self._store)
        removed = 0
        for start in range(0, len(sources), _REMOVED_AT_ONCE):
            entries = await self._records.get(sources[start : start + _REMOVED_AT_ONCE])
            removed += await self._records.delete(list(entries.values()))
        return removed

    async def _checked_namer(self) -> Namer:
        await self._checked_plan(namer := await self._namer())
        return namer

    async def _plan(self, namer: Namer) -> ViewPlan[str]:
        return namer.engine.whole_image

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[str]]) -> list[Embedding]:
        for each in encoded:
            each.vectors.pooled.flags.writeable = False
        return [Embedding(vector=each.vectors.pooled[0], fingerprint=each.kept) for each in encoded]


def _checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > LONGEST_CAPTION or NOT_TEXT.search(text):
        raise SettingsError(
            f"{text!r:.80} cannot be encoded: give a text of 1 to {LONGEST_CAPTION:,} characters, or use image=."
        )
    return text


def _ignore(count: int) -> None:
    pass
