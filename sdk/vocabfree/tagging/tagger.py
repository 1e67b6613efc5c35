"""Every label in an image."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
from PIL import Image

from vocabfree.arrays import Pixels, sigmoid
from vocabfree.errors import ImageError, SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels, label_key
from vocabfree.models.base import ImageVectors
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.snippets import cut
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.pipeline.task import Options, Task
from vocabfree.pipeline.views import keeping_picture, reduced
from vocabfree.runtime.workers import concurrently, in_thread, loaded
from vocabfree.settings import Granularity
from vocabfree.stores.protocol import Partition, VectorSpace
from vocabfree.stores.revisions import revision
from vocabfree.tagging.descriptions import Kind
from vocabfree.tagging.finding import Finder, find_tags, load_finder, taught_logits
from vocabfree.tagging.fitting import Example, fit_corrections
from vocabfree.tagging.given import GivenLabels
from vocabfree.tagging.heat import HeatMap
from vocabfree.tagging.prepared import Header, Integration, Method, Prepared, read_prepared, write_prepared
from vocabfree.tagging.questions import LanguageModel
from vocabfree.tagging.ratios import RatioScorer
from vocabfree.tagging.results import Tagging
from vocabfree.tagging.settings import GRIDS, TaggerSettings, prepare_labels, ready
from vocabfree.tagging.zooming import MOST_ZOOMS, with_zooms
from vocabfree.taxonomy.concepts import name_key

Examples = Mapping[Any, Collection[str]] | Iterable[tuple[ImageSource, Collection[str]]]


class Tagger(Task[TaggerSettings, Image.Image, Tagging]):
    """Finds which of the given labels an image shows, or with none given, finds the tags itself."""

    _described: tuple[str, GivenLabels] | None = None  # with the revision of the captions
    _fixed: tuple[VectorSpace, Prepared] | None = None  # fitted or loaded, and so no longer following the captions

    @classmethod
    def open(
        cls,
        *,
        labels: Iterable[str] | None = None,
        grids: Iterable[int] | None = None,
        method: Method = "default",
        describe: Collection[Kind] | None = None,
        llm: LanguageModel | None = None,
        integration: Integration | None = None,
        gamma: float | None = None,
        merge_synonyms: bool = True,
        granularity: Granularity = "auto",
        **options: Unpack[Options],
    ) -> Self:
        """Checks the arguments and does nothing slow: the model loads at first use, once a process."""
        store = options.pop("store", None)
        if labels is None and (method == "rcnn" or llm or describe is not None):
            raise SettingsError("method='rcnn', describe= and llm= work on given labels. Give labels= too.")
        settings = TaggerSettings.checked(
            labels=None if labels is None else checked_labels(labels),
            grids=(GRIDS if method == "rcnn" else ()) if grids is None else grids,
            zoom=grids is None and method != "rcnn",
            method=method,
            describe=describe,
            llm=llm,
            integration=integration,
            gamma=gamma,
            merge_synonyms=merge_synonyms,
            granularity=granularity,
            **options,
        )
        return cls(settings, store)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, grids: Iterable[int] | None = None, **options: Unpack[Options]
    ) -> Self:
        """The tagger that `save` wrote. It encodes no text. Give `model=` again if that was not the default."""
        header, prepared = read_prepared(path)
        grids = header.grids if grids is None and not header.zoom else grids
        saved = header.model_dump(exclude={"version", "space", "zoom"})
        arguments: dict[str, Any] = {**saved, "grids": grids, **options}
        tagger = cls.open(**arguments)
        tagger._fixed = header.space, prepared
        return tagger

    @property
    def labels(self) -> tuple[str, ...] | None:
        """The given labels, as they were typed and without repeats."""
        return self._settings.labels

    async def tag(self, image: ImageSource) -> Tagging:
        """Tag a path, bytes, a binary file, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        return await self._one(image)

    def stream(self, images: Images, *, ordered: bool = True) -> Stream[Tagging]:
        """A result or a `Failure` for each image of a folder, or of a sync or async iterable of any length."""
        return self._stream(images, ordered)

    async def heat_map(self, image: ImageSource, label: str) -> HeatMap:
        """Where the image shows `label`, which may be any text."""
        [label] = checked_labels([label])
        keys, key = [label_key(each) for each in self.labels or ()], label_key(label)
        if key not in keys:
            return await type(self)(self._settings.overridden(labels=[label]), self._store).heat_map(image, label)
        namer = await self._namer()
        given, grids = await self._given(namer), (1, *GRIDS) if self._settings.zoom else self._settings.grids
        encoded = await namer.engine.encode(image, await self._with(grids=grids, zoom=False)._plan(namer))
        heat = await in_thread("tagging", given.scorer.heat, encoded.vectors, grids, keys.index(key))
        return HeatMap(label, sigmoid(heat).astype(np.float32), encoded.kept)

    async def fit(self, examples: Examples, *, on_progress: Callable[[int], None] | None = None) -> Self:
        """Learn from images, each with all the labels that it shows. This replaces any earlier fit.

        A label that no example shows keeps its score. After an error the tagger is as it was.
        """
        namer = await self._namer()
        given, grids = await self._given(namer), self._settings.grids
        images, truth = given.truth(examples.items() if isinstance(examples, Mapping) else examples)

        async def example(image: EncodedImage[Image.Image]) -> Example:
            vectors = await self._vectors(namer, given, image)
            return Example(vectors.pooled, await in_thread("tagging", given.scorer.score, vectors, grids))

        async def score(_: Namer, encoded: list[EncodedImage[Image.Image]]) -> list[Example]:
            return await concurrently(example, encoded)

        scored = []
        async for item in Stream(images, self._namer, self._plan, score, ordered=True):
            if isinstance(item, Failure):
                raise ImageError(f"Example {item.index + 1} cannot be used: {item.error}") from item.error
            scored.append(item)
            if on_progress:
                on_progress(1)
        corrections = await in_thread("tagging", fit_corrections, scored, truth)
        self._fixed = namer.engine.encoder.checkpoint.space, replace(given.prepared, corrections=corrections)
        return self

    async def save(self, path: str | os.PathLike[str]) -> None:
        """Write the labels, their vectors and any fit, as safetensors."""
        namer = await self._namer()
        prepared, space = (await self._given(namer)).prepared, namer.engine.encoder.checkpoint.space
        kept = self._settings.model_dump(include=set(Header.model_fields)) | {"describe": sorted(self._settings.kinds)}
        await in_thread("files", write_prepared, path, Header.model_validate(kept | {"space": space}), prepared)

    async def prepare(self) -> None:
        namer = await self._namer()
        if self.labels is None:
            await super().prepare()
            await loaded(load_finder, namer.engine.encoder, namer.profile)
        else:
            await self._given(namer)

    async def _given(self, namer: Namer) -> GivenLabels:
        if self.labels is None:
            raise SettingsError("This tagger has no labels to fit or save. Open it with labels=.")
        encoder, described = namer.engine.encoder, self._described
        if self._fixed:
            space, prepared = self._fixed
            if space.identity != encoder.checkpoint.identity:
                raise SettingsError(f"This tagger was saved with the model {space.model!r}. Give that as model=.")
            if described is None or described[1].prepared is not prepared:
                described = self._described = "", await ready(namer, self._settings, prepared)
            return described[1]
        latest = await revision(self._store, Partition(self._settings.namespace, "captions"))
        if described is None or described[0] != latest:
            described = self._described = latest, await prepare_labels(namer, self._settings)
        return described[1]

    async def _plan(self, namer: Namer) -> ViewPlan[Image.Image]:
        if self._settings.zoom:
            return keeping_picture(namer.engine, views=MOST_ZOOMS // 2, patches=True)
        grids, preprocessing = self._settings.grids, namer.engine.encoder.checkpoint.preprocessing

        def views_and_picture(picture: Image.Image) -> tuple[list[Pixels], Image.Image]:
            return cut(picture, grids, preprocessing), picture.resize(reduced(picture.size))

        views = sum(grid**2 for grid in grids)
        return ViewPlan(views_and_picture, grids[-1] * max(preprocessing.size), views, patches=True)

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[Image.Image]]) -> list[Tagging]:
        given = await self._given(namer) if self.labels else None
        return await concurrently(partial(self._result, namer, given), encoded)

    async def _result(self, namer: Namer, given: GivenLabels | None, image: EncodedImage[Image.Image]) -> Tagging:
        settings, vectors = self._settings, await self._vectors(namer, given, image)
        if given is None:
            return await find_tags(namer, vectors, settings.grids)
        how = settings.grids, settings.merge_synonyms, set(map(name_key, settings.exclude))
        return await in_thread("tagging", given.tag, vectors, *how, await taught_logits(namer, vectors))

    async def _vectors(self, namer: Namer, given: GivenLabels | None, image: EncodedImage[Image.Image]) -> ImageVectors:
        if not self._settings.zoom:
            return image.vectors
        scorer = given.scorer if given else await loaded(load_finder, namer.engine.encoder, namer.profile)
        assert isinstance(scorer, RatioScorer | Finder)  # the paper's method never zooms
        return await with_zooms(namer.engine, image.kept, image.vectors, scorer.doubt)
