"""The default method: at every patch of every snippet, a label is measured against everything else it might be."""

from collections.abc import Iterator, Sequence

import numpy as np

from vocabfree.arrays import Floats, Indices, unit
from vocabfree.encoder.base import Encoder, ImageVectors
from vocabfree.runtime.products import inner_products
from vocabfree.tagging.class_vectors import labels_share
from vocabfree.tagging.everyday import Everyday, load_everyday
from vocabfree.tagging.kin import Kin
from vocabfree.tagging.mixtures import Mixture, Mixtures, likelihoods
from vocabfree.tagging.snippets import Scores, best_of_each_grid, blend

_KIND_WEIGHT = 0.15  # of each everyday kind of a label, beside its own 1
_PERSON_WEIGHT = 1.85  # most of a person's patches look like clothes, so encoders under-rate people
_POOLED_WEIGHT = 0.15
_SPREAD_WEIGHT = 0.1  # a patch's vector tells of its surroundings too, so what all patches share counts less
_LEAST_RATIO = 1e-8  # within single precision

# From evidence to log odds. The best of more snippets is higher by chance alone.
_SLOPE, _EVEN_ODDS, _CHANCE = 2.3, 2.22, 0.2
_HEAT_SLOPE, _EVEN_HEAT = 2.0, 2.5


class Contest:
    """Each entrant, and the rivals as a whole, is a weighted sum of the likelihoods of some rows."""

    def __init__(
        self, encoder: Encoder, rows: Floats, entrants: Sequence[Mixture], rivals: Mixture, kin: Kin | None = None
    ) -> None:
        self._mixtures, self._kin = Mixtures(encoder, rows.__getitem__, [*entrants, rivals]), kin

    def score(self, vectors: ImageVectors, grids: Sequence[int]) -> Scores:
        scores, _ = self.score_with_rivals(vectors, grids)
        return self._kin.checked(vectors.pooled, scores) if self._kin else scores

    def score_with_rivals(
        self, vectors: ImageVectors, grids: Sequence[int], claimants: Indices | None = None
    ) -> tuple[Scores, list[Floats]]:
        """Also the rivals' likelihood at each point of each snippet, for `score_latecomers`.

        A patch counts less for an entrant where one of the `claimants` fits it better: a zebra's stripes are no tiger.
        """
        evidence, rivals = [], []
        for sums in self._sums(vectors):
            evidence.append(_evidence(sums[:-1] / sums[-1], 1 if claimants is None else self._claims(sums, claimants)))
            rivals.append(sums[-1].copy())
        return _scores(evidence, grids), rivals

    def heat(self, vectors: ImageVectors, grids: Sequence[int], label: int) -> Floats:
        assert vectors.patches is not None
        ratios = np.array([sums[label, 1:] / sums[-1, 1:] for sums in self._sums(vectors)])
        return _HEAT_SLOPE * (blend(np.log(ratios).reshape(vectors.patches.shape[:-1]), grids) - _EVEN_HEAT)

    def _claims(self, sums: Floats, claimants: Indices) -> Floats:
        means = (
            sums[:-1, 1:] / self._mixtures.totals[:-1, None]
        )  # or the entrant with most kinds would claim every vague patch
        return np.asarray(np.minimum(means / means[claimants].max(axis=0), 1))

    def _sums(self, vectors: ImageVectors) -> Iterator[Floats]:
        """(mixtures, points), a snippet at a time: all at once would take a gigabyte for thousands of labels."""
        for points in _points(vectors):
            yield self._mixtures.at(points)


def contest_of_labels(
    encoder: Encoder, labels: Floats, push: Floats, meanings: Sequence[int | None], subclasses: bool
) -> Contest:
    """With `subclasses`, a label's everyday kinds count for it: a zebra is evidence of an animal."""
    everyday, entrants = load_everyday(encoder), []
    first, share = len(everyday.members), labels_share(len(labels))
    pushed = everyday.vectors - push
    # Pushing spreads the vectors out. Shrinking them back keeps the scale of their cosines.
    rows = np.concatenate([unit(pushed), labels]) * np.linalg.norm(pushed, axis=1).mean()
    rivals = everyday_rivals(everyday, 1 - share) | {first + each: share / len(labels) for each in range(len(labels))}
    for row, meaning in enumerate(meanings, first):
        kinds = everyday.under.get(meaning, []) if subclasses and meaning is not None else []
        is_person = meaning in everyday.concepts.find("person")
        entrants.append(_with_kinds(row, kinds, _PERSON_WEIGHT if is_person else 1))
    return Contest(encoder, rows, entrants, rivals, Kin(encoder, meanings))


def everyday_rivals(everyday: Everyday, total: float) -> dict[int, float]:
    return dict.fromkeys(everyday.rivals.tolist(), total / len(everyday.rivals))


def _with_kinds(row: int, kinds: Sequence[int], weight: float) -> Mixture:
    """Scaled between a sum, which favours a name with many kinds, and a mean, which dilutes the right one."""
    scale = weight * (1 + _KIND_WEIGHT * len(kinds)) ** -0.5
    return dict.fromkeys(kinds, _KIND_WEIGHT * scale) | {row: scale}


def score_latecomers(names: Floats, vectors: ImageVectors, grids: Sequence[int], rivals: Sequence[Floats]) -> Floats:
    """The log odds that these names would have had in a contest."""
    views = zip(_points(vectors), rivals, strict=True)
    evidence = [_evidence(likelihoods(inner_products(names, points)) / total) for points, total in views]
    return _scores(evidence, grids).logits


def _points(vectors: ImageVectors) -> Iterator[Floats]:
    """For each snippet, its pooled vector and then its patches'."""
    assert vectors.patches is not None
    for pooled, patches in zip(vectors.pooled, vectors.patches, strict=True):
        yield np.concatenate([pooled[None], patches.reshape(-1, len(pooled))])


def _evidence(ratios: Floats, claims: Floats | int = 1) -> Floats:
    """From one snippet's (names, points). The mean of fourth powers lets a few good patches decide."""
    logs, claimed = np.log(np.maximum(ratios, _LEAST_RATIO)), np.maximum(ratios[:, 1:] * claims, _LEAST_RATIO)
    peak = np.log(np.square(np.square(claimed)).mean(axis=1)) / 4
    return np.asarray(peak + _POOLED_WEIGHT * logs[:, 0] - _SPREAD_WEIGHT * logs[:, 1:].mean(axis=1), np.float32)


def _scores(evidence: list[Floats], grids: Sequence[int]) -> Scores:
    best = best_of_each_grid(np.array(evidence), grids)
    chance = _CHANCE * float(np.mean(np.log(np.square(grids))))
    return best._replace(logits=np.asarray(_SLOPE * (best.logits - _EVEN_ODDS - chance), np.float32))
