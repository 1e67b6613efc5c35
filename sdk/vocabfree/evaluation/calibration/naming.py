"""Fitting the numbers that name whole images."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Pixels
from vocabfree.classification.classifier import Classifier
from vocabfree.evaluation.calibration.examples import fit_examples, judge_examples
from vocabfree.evaluation.calibration.search import OnStep, Samples, calibration_error, changed, most_likely, search
from vocabfree.evaluation.classification import ClassificationMetrics
from vocabfree.evaluation.comparison import encode_labelled, name_in_turn, with_empty_memory
from vocabfree.evaluation.datasets import LabelledImage, read_classification
from vocabfree.evaluation.similarity import SentenceSimilarity, plain
from vocabfree.models.profile import Profile
from vocabfree.pipeline.collection import Member, name_collection
from vocabfree.pipeline.namer import Namer
from vocabfree.scoring.decision import choose, confidence, confidence_inputs
from vocabfree.taxonomy.bank import Bank
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

_NAME_STEPS = {
    "scale": 15,
    "rarity_prior": 0.3,
    "breadth_prior": 0.15,
    "texture_prior": 0.7,
    "aerial_prior": 0.7,
    "scene_prior": 0.5,
    "tail_prior": 0.7,
    "brand_prior": 0.7,
    "tail_rarity_prior": 0.3,
    "medium_lead": 0.4,
    "medium_prior": 1,
    "depicted_kind_prior": 0.7,
    "temperature": 0.25,
    "parent_credit": 0.15,
    "likeness_weight": 1.5,
    "likeness_width": 0.025,
}
_MEMORY_STEPS = {"unlike": 0.04, "alike": 0.04, "memory_weight": 120, "memory_margin": 0.1}
_SCORE = ("mass_slope", "mass_bias", "clarity_slope", "half_clear")
_NEARLY_THE_SAME = 0.8  # a Sentence-BERT cosine
_NAME_QUANTILES, _TWIN_QUANTILE = (0.48, 0.965), 0.95
_TOLERATED_LOSS = 0.4  # in points of semantic IoU
_EMPTY_SHARE = 0.05
_AT_ONCE = 64

Answers = tuple[list[str], Floats, Floats]


class Sample(NamedTuple):
    image: Member
    label: str


class NamingSamples(Samples):
    @cached_property
    def _similarity(self) -> SentenceSimilarity:
        return SentenceSimilarity()

    def read(self, folder: Path) -> tuple[LabelledImage, ...]:
        self._similarity.load()
        return read_classification(folder)

    async def encode(self, folder: Path, on_step: OnStep) -> list[Sample]:
        images, classifier = self.read(folder), Classifier.open(**self.options)
        members = await encode_labelled(classifier, images, lambda _: on_step(f"Encoding {folder.name}"))
        return [Sample(member, image.label) for member, image in zip(members, images, strict=True)]

    async def fit(self, profile: Profile, sets: list[list[Sample]], on_step: OnStep) -> Profile:
        profile = changed(profile, _name_cosines(await (await self._namer(profile)).bank()) | _twin_cosine(sets))
        profile = await search(profile, _NAME_STEPS, partial(self._alone, sets), on_step)
        answers = [await self._answers(profile, each) for each in sets]
        unaided = [self._metrics(labels, each) for (labels, _, _), each in zip(answers, sets, strict=True)]
        profile = await search(profile, _MEMORY_STEPS, partial(self._in_turn, sets, unaided), on_step)
        profile = await search(profile, {"collection_weight": 25}, partial(self._together, sets), on_step)
        profile = await self._fit_score(profile, sets, answers)
        on_step("Fitting the numbers for examples")
        return fit_examples(profile, list(map(_arrays, sets)), (await self._namer(profile)).engine.encoder)

    async def _alone(self, sets: list[list[Sample]], profile: Profile) -> float:
        return _quality([self._metrics((await self._answers(profile, each))[0], each) for each in sets], sets)

    async def _in_turn(self, sets: list[list[Sample]], unaided: list[dict[str, float]], profile: Profile) -> float:
        """Memory must not cost right answers, so the most that any set loses by it is taken off."""
        namer = await self._namer(profile)
        named = [await name_in_turn(namer, [sample.image for sample in each]) for each in sets]
        metrics = [self._metrics([n.label for n in namings], each) for namings, each in zip(named, sets, strict=True)]
        losses = [old["semantic_iou"] - new["semantic_iou"] for old, new in zip(unaided, metrics, strict=True)]
        return _quality(metrics, sets) - max(max(losses) - _TOLERATED_LOSS, 0)

    async def _together(self, sets: list[list[Sample]], profile: Profile) -> float:
        namer, metrics = await self._namer(profile), []
        for each in sets:
            namings = await name_collection(await with_empty_memory(namer), await _members(namer, each))
            metrics.append(self._metrics([naming.label for naming in namings], each))
        return _quality(metrics, sets)

    async def _fit_score(self, profile: Profile, sets: list[list[Sample]], answers: list[Answers]) -> Profile:
        """Labelled folders hold no empty pictures, so some are added, for which every name is wrong."""
        right = [
            self._is_right(*pair)
            for (labels, _, _), each in zip(answers, sets, strict=True)
            for pair in zip(labels, each, strict=True)
        ]
        namer = await self._namer(profile)
        blanks = await namer.engine.encode_views(_empty_views(namer.engine.view_size))
        empty = await namer.candidates(blanks.pooled)
        inputs = np.hstack([each[1:] for each in answers] + [confidence_inputs(empty, choose(empty, profile))])
        weights = [1.0] * len(right) + [_EMPTY_SHARE * len(right) / len(empty)] * len(empty)
        truth = right + [False] * len(empty)
        return most_likely(profile, _SCORE, lambda trial: confidence(inputs[0], inputs[1], trial), truth, weights)

    async def judge(self, profile: Profile, samples: list[Sample]) -> dict[str, float]:
        namings = await name_in_turn(await self._namer(profile), [sample.image for sample in samples])
        right = [self._is_right(naming.label, sample) for naming, sample in zip(namings, samples, strict=True)]
        error = calibration_error([naming.score for naming in namings], right)
        taught = judge_examples(profile, *_arrays(samples), (await self._namer(profile)).engine.encoder)
        return self._metrics([naming.label for naming in namings], samples) | {"calibration_error": error} | taught

    async def _namer(self, profile: Profile) -> Namer:
        return replace(await Classifier.open(**self.options)._namer(), profile=profile)

    async def _answers(self, profile: Profile, samples: list[Sample]) -> Answers:
        """With no memory: the labels, and the two inputs of their confidence."""
        namer, labels, inputs = await self._namer(profile), [], []
        for start in range(0, len(samples), _AT_ONCE):
            found = await namer.candidates(np.stack([each.image.vector for each in samples[start : start + _AT_ONCE]]))
            columns = choose(found, profile)
            labels += found.names[np.arange(len(found)), columns].tolist()
            inputs.append(confidence_inputs(found, columns))
        masses, clarities = np.hstack(inputs)
        return labels, masses, clarities

    def _metrics(self, labels: list[str], samples: list[Sample]) -> dict[str, float]:
        metrics = ClassificationMetrics(similarity=self._similarity)
        for label, sample in zip(labels, samples, strict=True):
            metrics.add(predicted=label, truth=sample.label)
        return metrics.result().model_dump(exclude={"images"})

    def _is_right(self, label: str, sample: Sample) -> bool:
        """The true name, a synonym, a broader or narrower name, or nearly the same words."""
        taxonomy, said, meant = load_taxonomy(), set(name_key(label).split()), set(name_key(sample.label).split())
        pairs = [(one, other) for one in taxonomy.find(label) for other in taxonomy.find(sample.label)]
        return (
            any(one in taxonomy.chain(other) or other in taxonomy.chain(one) for one, other in pairs)
            or said <= meant
            or said >= meant
            or self._similarity([plain(label)], [plain(sample.label)])[0, 0] > _NEARLY_THE_SAME
        )


def _quality(metrics: list[dict[str, float]], sets: list[list[Sample]]) -> float:
    """A set counts by the root of its number of classes, so a narrow field cannot gain at the cost of a broad one."""
    weights = [len({sample.label for sample in each}) ** 0.5 for each in sets]
    return fmean([fmean(each.values()) for each in metrics], weights)


def _empty_views(size: tuple[int, int]) -> list[Pixels]:
    """Plain colours, under more and more noise."""
    random = np.random.default_rng(0)
    return [
        random.normal(colour, noise, (*size, 3)).clip(0, 255).astype(np.uint8)
        for noise in (0, 10, 80)
        for colour in (0, 128, 255, *random.integers(256, size=(3, 3)))
    ]


def _arrays(samples: list[Sample]) -> tuple[Floats, list[str]]:
    return np.stack([each.image.vector for each in samples]), [each.label for each in samples]


async def _members(namer: Namer, samples: list[Sample]) -> list[Member]:
    """With the shares that the namer's profile gives them."""
    members = []
    for start in range(0, len(samples), _AT_ONCE):
        some = [each.image for each in samples[start : start + _AT_ONCE]]
        found = await namer.candidates(np.stack([each.vector for each in some]))
        members += [each._replace(shares=found.likeliest(row, len(each.shares))) for row, each in enumerate(some)]
    return members


def _name_cosines(bank: Bank) -> dict[str, float]:
    """From how near each everyday basic name lies to the next: few are synonyms, and most have a like one."""
    vectors = bank.of(bank.taxonomy.background)
    nearest = np.sort(vectors @ vectors.T, axis=1)[:, -2]
    return dict(zip(("akin", "synonym"), np.quantile(nearest, _NAME_QUANTILES), strict=True))


def _twin_cosine(sets: list[list[Sample]]) -> dict[str, float]:
    """The cosine that few images reach with any of another class."""
    nearest = []
    for samples in sets:
        vectors, labels = np.stack([each.image.vector for each in samples]), np.array([each.label for each in samples])
        nearest += [(vectors @ each.image.vector)[labels != each.label].max(initial=0) for each in samples]
    return {"twin": max(np.quantile(nearest, _TWIN_QUANTILE), 0.5)}
