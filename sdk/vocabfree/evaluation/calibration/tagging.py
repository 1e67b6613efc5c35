"""Fitting the numbers that tag images, and on the same folders those of a search."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Flags, Floats, sigmoid
from vocabfree.evaluation.calibration.queries import Pairs, fit_queries, judge_queries
from vocabfree.evaluation.calibration.search import OnStep, Samples, calibration_error, most_likely, search
from vocabfree.evaluation.datasets import TaggedImage, TaggingSet, read_tagging
from vocabfree.evaluation.tagging import FoundTagMetrics, TaggingMetrics
from vocabfree.models.base import ImageVectors
from vocabfree.models.profile import Profile
from vocabfree.tagging.finding import find_tags
from vocabfree.tagging.given import GivenLabels
from vocabfree.tagging.prepared import Method
from vocabfree.tagging.settings import prepare_labels
from vocabfree.tagging.tagger import Tagger
from vocabfree.taxonomy.vectors import name_cache

# Not `kind_weight`: it serves broad labels such as "animal", and folders without any would drive it to nothing.
_STEPS = {"patch_scale": 8, "pooled_weight": 0.08, "spread_weight": 0.1}
_MAP_NOISE = 0.5  # in points, on a few hundred images
_MOST_IMAGES = 300  # of a folder: each keeps its patches in memory
_WITH_GRIDS = 3  # every third image also keeps its snippets, which show how much of the best one is chance
_ONE_PASS, _GRIDS = (1,), (1, 2, 3)
_LEAST_PRECISION = 84  # of tags that are found with no labels given, in percent


class Sample(NamedTuple):
    vectors: ImageVectors  # of the whole image, or of every snippet
    image: TaggedImage
    classes: tuple[str, ...]


class TaggingSamples(Samples):
    def read(self, folder: Path) -> TaggingSet:
        return read_tagging(folder)

    async def encode(self, folder: Path, on_step: OnStep) -> list[Sample]:
        tagged, samples = self.read(folder), []
        for place, image in enumerate(tagged.images[:_MOST_IMAGES]):
            on_step(f"Encoding {folder.name}")
            tagger = Tagger.open(grids=_ONE_PASS if place % _WITH_GRIDS else _GRIDS, **self.options)
            namer = await tagger._namer()
            samples.append(
                Sample(
                    (await namer.engine.encode(image.path, await tagger._plan(namer))).vectors, image, tagged.classes
                )
            )
        return samples

    async def fit(self, profile: Profile, sets: list[list[Sample]], on_step: OnStep) -> Profile:
        async def ranking(profile: Profile) -> float:
            return fmean([(await self.judge(profile, each))["map"] for each in sets])

        async def choices(profile: Profile) -> float:
            return fmean([(await self.judge(profile, each))["f1"] for each in sets])

        profile = fit_queries(profile, [await self._pairs(each) for each in sets])
        profile = await search(profile, _STEPS, ranking, on_step, _MAP_NOISE)
        profile = await search(profile, {"person_weight": 0.3}, choices, on_step)
        on_step("Fitting the tags' probabilities")
        raw = profile.model_copy(
            update={"even_evidence": 0, "chance_evidence": 0, "rcnn_slope": 1, "rcnn_even_score": 0}
        )
        evidence, chance, truth = await self._evidence(raw, sets, "default")
        evidence /= raw.tag_slope
        names = ("tag_slope", "even_evidence", "chance_evidence")
        profile = most_likely(
            profile,
            names,
            lambda p: sigmoid(p.tag_slope * (evidence - p.even_evidence - p.chance_evidence * chance)),
            truth,
        )

        async def f1(trial: Profile) -> float:
            """The likeliest numbers choose a few tags too few, in one pass and with snippets alike."""
            chosen = evidence >= trial.even_evidence + trial.chance_evidence * chance
            return fmean(
                200 * (chosen & truth)[part].sum() / max(int(chosen[part].sum() + truth[part].sum()), 1)
                for part in (chance > 0, chance == 0)
            )

        profile = await search(profile, {"even_evidence": 0.06, "chance_evidence": 0.1}, f1, on_step)
        profile = await search(profile, {"unasked_prior": 0.3}, partial(self._found, sets), on_step)
        scores, _, truth = await self._evidence(raw, sets, "rcnn")
        return most_likely(
            profile,
            ("rcnn_slope", "rcnn_even_score"),
            lambda p: sigmoid(p.rcnn_slope * (scores - p.rcnn_even_score)),
            truth,
        )

    async def judge(self, profile: Profile, samples: list[Sample]) -> dict[str, float]:
        """In one pass."""
        given, metrics, scores = await self._labels(profile, samples, "default"), TaggingMetrics(samples[0].classes), []
        for sample in samples:
            result = given.tag(_whole(sample.vectors), _ONE_PASS, False, (), {})
            metrics.add(scores=result.scores, chosen=[tag.label for tag in result.tags], truth=sample.image.tags)
            scores.append(list(result.scores.values()))
        error = calibration_error(scores, list(map(_truth, samples)))
        searched = judge_queries(profile, await self._pairs(samples))
        return metrics.result().model_dump(include={"map", "f1"}) | {"calibration_error": error} | searched

    async def _pairs(self, samples: list[Sample]) -> Pairs:
        """Each class's bare name against each whole image."""
        encoder = (await Tagger.open(**self.options)._namer()).engine.encoder
        queries = name_cache(encoder).embed(samples[0].classes, ("{}",))
        images = np.stack([each.vectors.pooled[0] for each in samples])
        return Pairs(queries @ images.T, np.stack(list(map(_truth, samples)), axis=1))

    async def _found(self, sets: list[list[Sample]], profile: Profile) -> float:
        """With no labels given: the recall, less a steep cost for too low a precision."""
        namer, scores = replace(await Tagger.open(**self.options)._namer(), profile=profile), []
        for samples in sets:
            metrics = FoundTagMetrics(samples[0].classes)
            for sample in (each for each in samples if len(each.vectors.pooled) > 1):
                metrics.add(tags=(await find_tags(namer, sample.vectors, _GRIDS)).tags, truth=sample.image.tags)
            scores.append(metrics.result())
        return fmean(each.recall_at_10 - 3 * max(_LEAST_PRECISION - each.precision, 0) for each in scores)

    async def _labels(self, profile: Profile, samples: list[Sample], method: Method) -> GivenLabels:
        tagger = Tagger.open(labels=samples[0].classes, method=method, **self.options)
        return await prepare_labels(replace(await tagger._namer(), profile=profile), tagger._settings)

    async def _evidence(self, raw: Profile, sets: list[list[Sample]], method: Method) -> tuple[Floats, Floats, Flags]:
        """For each label of each image: its evidence, the mean log of its grids' numbers of snippets, and the truth."""
        rows = []
        for samples in sets:
            given = await self._labels(raw, samples, method)
            for sample in samples:
                grids = _GRIDS if len(sample.vectors.pooled) > 1 else _ONE_PASS
                evidence = given.scorer.score(sample.vectors, grids).logits
                rows.append([evidence, np.full(len(evidence), np.log(np.square(grids)).mean()), _truth(sample)])
        evidence, chance, truth = np.hstack(rows)
        return evidence, chance, truth > 0


def _whole(vectors: ImageVectors) -> ImageVectors:
    return ImageVectors(vectors.pooled[:1], None if vectors.patches is None else vectors.patches[:1])


def _truth(sample: Sample) -> Flags:
    return np.isin(sample.classes, sample.image.tags)
