"""Naming images after the nearest example photos, with the probability that they show a taught thing at all.

Nothing is trained. Each image is compared with its own nearest examples, in a metric that those define, so an example
counts as soon as it is stored, and examples of other kinds of thing make no difference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Flags, Floats, sigmoid, softmax
from vocabfree.models.profile import Profile
from vocabfree.runtime.products import inner_products

NEAREST = 32

_CENTRING = 0.7  # the share of the prototypes' mean that is taken from every vector
_TEXT_CENTRING = 0.85  # the same, for a text's cosines with the prototypes
_SHOTS_POWER = 0.3  # a prototype of n examples counts n ** this times as much as one example
_LEAST_DISTANCE = 1e-3


class Exemplar(NamedTuple):
    """A stored example, or a correction, which is an example that also says what its image is not."""

    id: str
    label: str
    vector: Floats
    time: float
    name: str = ""
    domain: str | None = None  # None for a correction
    fingerprint: str | None = None
    instead_of: str | None = None


class Comparison(NamedTuple):
    """Arrays are (images, NEAREST). A label's values stand at the place of its nearest example, where `is_label`."""

    is_label: Flags
    shots: Floats  # (images, 1): the mean number of examples that a label has
    cosines: Floats  # to the label's prototype, centred and whitened
    text: Floats  # the cosine to the label's text
    text_of_all: Floats  # the mean of that over the labels' prototypes
    text_of_own: Floats  # and over the label's own examples
    log_distance: Floats  # log(1 - the mean cosine to the label's examples)
    log_excess: Floats  # log(distance to its nearest example / the distance between its examples); 0 if that is unknown


def compare(
    images: Floats, nearest: Sequence[Sequence[Exemplar]], texts: Floats, basis: Floats, profile: Profile
) -> Comparison:
    """`texts` is (images, NEAREST, dimensions): the vector of each example's label. `basis` is `semantic_basis`."""
    distinct = {each.id: each.vector for near in nearest for each in near}
    table, numbers = (
        np.array([*distinct.values(), 0 * images[0]], np.float32),
        {id_: n for n, id_ in enumerate(distinct)},
    )
    rows, same = np.full((len(images), NEAREST), -1), np.zeros((len(images), NEAREST, NEAREST), bool)
    for image, near in enumerate(nearest):
        labels = np.array([each.label for each in near], object)
        rows[image, : len(near)] = [numbers[each.id] for each in near]
        same[image, : len(near), : len(near)] = labels[:, None] == labels
    is_label = (rows >= 0) & (same.argmax(axis=2) == np.arange(NEAREST))
    means = np.asarray(same / same.sum(axis=2, keepdims=True).clip(1), np.float32)  # averages a label's examples
    overall = (means * is_label[..., None]).sum(axis=1) / is_label.sum(axis=1, keepdims=True).clip(1)

    examples, query = table[rows], images[:, None]
    projected = np.concatenate([inner_products(table, basis)[rows], inner_products(images, basis)[:, None]], axis=1)
    cosines = _whitened_cosines(_gram(projected, projected), means, overall, is_label, profile.example_ridge)
    to_texts, raw = _gram(texts, examples), np.vecdot(examples, query)
    return Comparison(
        is_label,
        (rows >= 0).sum(axis=1, keepdims=True) / is_label.sum(axis=1, keepdims=True).clip(1),
        cosines,
        np.vecdot(texts, query),
        np.vecdot(to_texts, overall[:, None]),
        np.vecdot(to_texts, means),
        _log_distance(np.minimum(np.vecdot(means, raw[:, None]), profile.twin)),
        _log_excess(raw, _gram(examples, examples), same),
    )


def _whitened_cosines(gram: Floats, means: Floats, overall: Floats, is_label: Flags, ridge: float) -> Floats:
    """`gram` is of the examples and then the image. The directions in which one label's examples differ count less.

    With R the examples' differences from their prototypes, the metric is the inverse of I + R'R / (ridge * variance).
    By Woodbury's identity it needs only products between the vectors.
    """
    identity = np.eye(NEAREST, dtype=np.float32)
    differences = identity * means.any(axis=2, keepdims=True) - means
    crossed = differences @ gram[:, :-1]
    scatter = crossed[..., :-1] @ differences.mT
    freedom = means.any(axis=2).sum(axis=1) - is_label.sum(axis=1)
    variance = np.trace(scatter, axis1=1, axis2=2) / freedom.clip(1) + 1e-4
    gram = gram - crossed.mT @ np.linalg.solve(scatter + ridge * variance[:, None, None] * identity, crossed)
    weights = np.zeros_like(gram)  # of the prototypes and then the image, over the same vectors
    weights[:, :-1, :-1], weights[:, -1, -1] = means, 1
    weights[..., :-1] -= _CENTRING * overall[:, None]
    products = weights @ gram @ weights.mT
    lengths = np.sqrt(products.diagonal(axis1=1, axis2=2).clip(1e-9))
    return np.asarray(products[:, -1, :-1] / lengths[:, :-1] / lengths[:, -1:])


def _log_excess(cosines: Floats, gram: Floats, same: Flags) -> Floats:
    """A label's own distances are pooled with one more, the mean of all the labels'."""
    others = same & ~np.eye(NEAREST, dtype=bool)
    has_other: Flags = np.asarray(others.any(axis=2))
    distances = _log_distance(np.where(others, gram, -1).max(axis=2)) * has_other
    typical = distances.sum(axis=1, keepdims=True) / has_other.sum(axis=1, keepdims=True).clip(1)
    own = (np.vecdot(same, distances[:, None]) + typical) / (same.sum(axis=2) * has_other + 1)
    return np.asarray((_log_distance(cosines) - own) * has_other.any(axis=1, keepdims=True), np.float32)


def _gram(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.vecdot(left[:, :, None], right[:, None]))


def _log_distance(cosines: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(1 - cosines, _LEAST_DISTANCE)))


def label_shares(found: Comparison, profile: Profile) -> Floats:
    """(images, NEAREST): P(label), given that it is one of these.

    Only as much of a text's cosine counts as the examples in general do not have too, so a code adds nothing.
    """
    text = found.text - _TEXT_CENTRING * found.text_of_all
    logits = profile.example_scale * found.shots**_SHOTS_POWER * found.cosines + profile.text_scale * text
    return softmax(np.where(found.is_label, logits, -np.inf))


KNOWN_WEIGHTS = (
    "known_bias",
    "known_share",
    "known_cosine",
    "known_text",
    "known_distance",
    "known_excess",
    "known_alone",
)


def known_inputs(found: Comparison, shares: Floats) -> NDArray[np.float64]:
    """(images, inputs), for each image's best label, in the order of `KNOWN_WEIGHTS`.

    Fitting the label's text worse than its examples do counts against it. Fitting it better is no evidence for it.
    """
    at = np.arange(len(shares)), shares.argmax(axis=1)
    share, text = np.log(shares[at].clip(1e-9)), 100 * np.minimum(found.text - found.text_of_own, 0)[at]
    return np.column_stack(
        [
            np.ones(len(shares)),
            share,
            found.cosines[at],
            text,
            found.log_distance[at],
            found.log_excess[at],
            found.is_label.sum(axis=1) == 1,
        ]
    )


def known_log_odds(inputs: NDArray[np.float64], profile: Profile) -> NDArray[np.float64]:
    """(images,): that the best label is right, where the image may show none of the taught things."""
    return np.asarray(np.vecdot(inputs, [getattr(profile, name) for name in KNOWN_WEIGHTS]))


def label_chances(shares: Floats, log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """(images, NEAREST): P(label). The others keep their odds against the best, within what it leaves."""
    best, top = sigmoid(log_odds)[:, None], shares.max(axis=1, keepdims=True).clip(1e-9)
    rivals = shares * np.minimum(best / top, (1 - best) / (1 - top).clip(1e-9))
    return np.where(np.arange(NEAREST) == shares.argmax(axis=1)[:, None], best, np.minimum(rivals, best)) * (shares > 0)
