"""Fine-tuning on labelled images: for each label that they show, a linear correction to its log odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, Indices
from vocabfree.pipeline.snippets import Scores

# The standard deviations of the priors, which hold a label where its text put it until the examples disagree.
_WEIGHT_SPREAD, _BIAS_SPREAD = 4.0, 0.7


class Example(NamedTuple):
    pooled: Floats  # a row for each snippet
    scores: Scores


class Corrections(NamedTuple):
    """No other label's score depends on them, so labels that were not seen come to no harm."""

    labels: Indices
    weights: Floats  # (labels, dimensions)
    biases: Floats

    def applied(self, pooled: Floats, scores: Scores) -> Floats:
        logits, features = scores.logits.copy(), pooled[scores.best_views[:, self.labels]].mean(axis=0)
        logits[self.labels] += np.vecdot(features, self.weights) + self.biases
        return logits


def no_corrections(dimensions: int) -> Corrections:
    return Corrections(np.empty(0, np.intp), np.empty((0, dimensions), np.float32), np.empty(0, np.float32))


def fit_corrections(examples: Sequence[Example], truth: NDArray[np.bool_]) -> Corrections:
    """`truth` is (examples, labels), with at least one true. A label looks at the snippets that show it best."""
    seen, fitted = np.flatnonzero(truth.any(axis=0)), []
    for label in seen:
        features = np.array([each.pooled[each.scores.best_views[:, label]].mean(axis=0) for each in examples])
        fitted.append(_regress(features, np.array([each.scores.logits[label] for each in examples]), truth[:, label]))
    weights, biases = (np.array(part, np.float32) for part in zip(*fitted, strict=True))
    return Corrections(seen, weights, biases)


def _regress(features: Floats, logits: Floats, truth: NDArray[np.bool_]) -> tuple[Floats, float]:
    """Logistic regression on top of `logits`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    mean = features.mean(axis=0)
    inputs = np.column_stack([_WEIGHT_SPREAD * (features - mean), np.full(len(features), _BIAS_SPREAD)])

    def loss(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = logits + inputs @ parameters
        value = np.logaddexp(0, np.where(truth, -odds, odds)).sum() + parameters @ parameters / 2
        return value, (expit(odds) - truth) @ inputs + parameters

    best = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    weights = _WEIGHT_SPREAD * best[:-1]
    return weights, _BIAS_SPREAD * best[-1] - weights @ mean
