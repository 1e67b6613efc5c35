"""The default method: at every patch of every snippet, a label's likelihood over that of everything else.

For one snippet, with r the ratio at a patch and r0 that of the pooled vector,
    evidence = log(mean(r ** 4)) / 4 + pooled_weight * log(r0) - spread_weight * mean(log(r)).
The fourth powers let a few good patches decide. A patch tells of its surroundings too, so what all share counts less.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from vocabfree.arrays import Dense, Floats, Indices, beside, library_of, on_host, unit
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.matmul import matmul
from vocabfree.models.profile import Profile
from vocabfree.pipeline.snippets import Scores, best_of_each_grid, blend
from vocabfree.scoring.mixtures import Mixture, Mixtures, labels_share, likelihoods
from vocabfree.tagging.lookalikes import Lookalikes
from vocabfree.tagging.zooming import FOR_EVERYTHING, FOR_LABELS, doubt_map, whole_and_best_zoom
from vocabfree.taxonomy.bank import load_bank

_LEAST_RATIO = 1e-8  # within single precision


class RatioScorer:
    """The last of `mixtures` is the background, which the others are measured against. `rows` gives their vectors."""

    _zooms = FOR_EVERYTHING

    def __init__(
        self, encoder: Encoder, profile: Profile, mixtures: Sequence[Mixture], rows: Callable[[Indices], Floats]
    ):
        self._profile, self._mixtures = profile, Mixtures(mixtures, lambda used: encoder.products_with(rows(used)))

    def score(self, vectors: ImageVectors, grids: Sequence[int]) -> Scores:
        return self.score_with_background(vectors, grids)[0]

    def score_with_background(
        self, vectors: ImageVectors, grids: Sequence[int], rivals: Indices | None = None
    ) -> tuple[Scores, list[Dense]]:
        """Also the background's likelihood at each point of each snippet, for `score_names`.

        A patch counts less for a name where one of the `rivals` fits it better: a zebra's stripes are no tiger.
        """
        evidence, background, xp = [], [], library_of(vectors.patches)
        for points, scales in self._points(vectors):  # all at once would take a gigabyte for thousands of labels
            sums, claims = self._mixtures.at(points, scales), 1
            if rivals is not None:
                means = sums[:-1, 1:] / beside(self._mixtures.totals[:-1, None], sums)  # or most kinds would win
                claims = (means / xp.amax(means[beside(rivals, sums)], axis=0)).clip(max=1)
            evidence.append(self._evidence(sums[:-1] / sums[-1], claims))
            background.append(xp.asarray(sums[-1], copy=True))
        return self._scores(evidence, grids), background

    def score_names(
        self, names: Floats, vectors: ImageVectors, grids: Sequence[int], background: list[Dense]
    ) -> Floats:
        """(names,): the log odds that these (names, dimensions) would have had as mixtures."""
        views = zip(self._points(vectors), background, strict=True)
        ratios = (likelihoods(matmul(names, points.T), scales) / total for (points, scales), total in views)
        return self._scores(list(map(self._evidence, ratios)), grids).logits

    def doubt(self, whole: ImageVectors, priors: Floats | int = 0) -> Floats:
        """(rows, columns): where a closer look might change the answer."""
        assert whole.patches is not None
        sums = self._mixtures.at(*next(self._points(whole)))
        ratios = sums[:-1] / sums[-1]
        logits = self._log_odds(self._evidence(ratios), 0) + priors
        return doubt_map(logits, ratios[:, 1:].clip(_LEAST_RATIO)).reshape(whole.patches.shape[1:3])

    def heat(self, vectors: ImageVectors, grids: Sequence[int], label: int) -> Floats:
        assert vectors.patches is not None
        sums = np.array([on_host(self._mixtures.at(*each)[[label, -1], 1:]) for each in self._points(vectors)])
        logs = np.log(sums[:, 0] / sums[:, 1]).reshape(vectors.patches.shape[:-1])
        return self._log_odds(blend(logs, grids), 1)

    def _points(self, vectors: ImageVectors) -> Iterator[tuple[Dense, Dense]]:
        """For each snippet, its pooled vector and then its patches', with their scales. Patches are the noisier."""
        assert vectors.patches is not None
        for pooled, patches in zip(beside(vectors.pooled, vectors.patches), vectors.patches, strict=True):
            points = library_of(patches).concatenate([pooled[None], patches.reshape(-1, len(pooled))])
            scales = np.where(np.arange(len(points)), self._profile.patch_scale, self._profile.scale)
            yield points, beside(scales.astype(np.float32), points)

    def _evidence(self, ratios: Dense, claims: Dense | int = 1) -> Floats:
        """(names,) from one snippet's (names, points)."""
        xp, profile = library_of(ratios), self._profile
        logs, claimed = xp.log(ratios.clip(_LEAST_RATIO)), (ratios[:, 1:] * claims).clip(_LEAST_RATIO)
        peak = xp.log(xp.square(xp.square(claimed)).mean(axis=1)) / 4
        return on_host(peak + profile.pooled_weight * logs[:, 0] - profile.spread_weight * logs[:, 1:].mean(axis=1))

    def _scores(self, evidence: list[Floats], grids: Sequence[int]) -> Scores:
        if len(evidence) > sum(grid**2 for grid in grids):  # the rest are zooms
            best, snippets = whole_and_best_zoom(np.array(evidence), self._zooms.gain), np.array(self._zooms.snippets)
        else:
            best, snippets = best_of_each_grid(np.array(evidence), grids), np.square(grids)
        return best._replace(logits=self._log_odds(best.logits, float(np.mean(np.log(snippets)))))

    def _log_odds(self, evidence: Floats, log_snippets: float) -> Floats:
        """The best of more snippets is higher by chance alone."""
        even = self._profile.even_evidence + self._profile.chance_evidence * log_snippets
        return np.asarray(self._profile.tag_slope * (evidence - even), np.float32)


class LabelScorer(RatioScorer):
    """For given labels. With `subclasses`, a label's everyday kinds count for it: a zebra is evidence of an animal.

    `push` is what RCNn's pair loss took from the labels' vectors, if it was asked for. The bank's then lose it too.
    """

    _zooms = FOR_LABELS

    def __init__(
        self,
        encoder: Encoder,
        profile: Profile,
        labels: Floats,
        push: Floats,
        meanings: Sequence[int | None],
        subclasses: bool,
    ) -> None:
        bank = load_bank(encoder)
        taxonomy, share, mixtures = bank.taxonomy, labels_share(len(labels)), list[Mixture]()
        first = len(taxonomy)  # the labels' rows follow the concepts'
        for row, meaning in enumerate(meanings, first):
            kinds = taxonomy.everyday_kinds.get(meaning, []) if subclasses and meaning is not None else []
            # Between a sum, which favours a name with many kinds, and a mean, which dilutes the right one.
            weight = (1 + profile.kind_weight * len(kinds)) ** -0.5
            weight *= profile.person_weight if meaning in taxonomy.find("person") else 1
            mixtures.append(dict.fromkeys(kinds, profile.kind_weight * weight) | {row: weight})
        background = dict.fromkeys(taxonomy.background, (1 - share) / len(taxonomy.background))
        mixtures.append(background | dict.fromkeys(range(first, first + len(labels)), share / len(labels)))

        def rows(used: Indices) -> Floats:
            pushed = bank.of(used[used < first]) - push
            # Pushing spreads the vectors out. Shrinking them back keeps the scale of their cosines.
            return np.asarray(np.concatenate([unit(pushed), labels]) * np.linalg.norm(pushed, axis=1).mean())

        super().__init__(encoder, profile, mixtures, rows)
        self._lookalikes = Lookalikes(encoder, profile, meanings)

    def score(self, vectors: ImageVectors, grids: Sequence[int]) -> Scores:
        return self._lookalikes.checked(vectors.pooled, super().score(vectors, grids))
