"""Candidates from the bank's nearest concepts, and from the names in the nearest captions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices, softmax, top_indices
from vocabfree.models.profile import Profile
from vocabfree.results import Evidence
from vocabfree.scoring.candidates import Candidates, Column, Origin, evidence_array
from vocabfree.scoring.subject import IS_DEPICTION, media_chances, without_medium
from vocabfree.scoring.tail import Leaf, search_tail
from vocabfree.taxonomy.bank import Bank, depiction_priors, priors
from vocabfree.taxonomy.concepts import MEDIA, Taxonomy

_CONCEPTS = 32
_EVIDENCE = 5
_NEGLIGIBLE = 0.01

# How far users' words are preferred, as log priors beside the bank's 0 for an everyday name.
_LABEL_PRIOR = 3.0
_PARSED_PRIOR = 2.5
# Past about this many captions a domain's names share that prior, or a web corpus's chance words would drown the bank.
_SMALL_DOMAIN, _MOST_DILUTION = 500, 5.5
_LATER_NAME_PRIOR = -1.5  # for each place that a name stands behind its caption's main subject
_CAPTION_SHARE = 0.5  # of the lead that a caption has over its subject's name, which goes to that name
_AGREEMENT_TEMPERATURE = 3.3


class Retrieved(NamedTuple):
    """A stored caption near an image, with the names in it."""

    evidence: Evidence
    origin: Origin
    vector: Floats
    words: Sequence[str]  # its parsed names, with any repeats
    names: Mapping[str, Floats]  # the main subject first, or else its label
    domain_size: int


def from_bank(images: Floats, bank: Bank, profile: Profile, whole: bool) -> Candidates:
    """The best concepts for each of (images, dimensions), with their broader ones. logit = scale * cosine + prior.

    `whole` images, unlike tiles, are named after their subject whatever their medium, and from the long tail too.
    """
    taxonomy, each = bank.taxonomy, np.arange(len(images))[:, None]
    media = media_chances(images, bank, profile)
    depicted = (media * IS_DEPICTION).sum(axis=1, keepdims=True) * whole
    images = without_medium(images, media, bank) if whole else images
    row_priors, depicted_priors = priors(bank, profile), depiction_priors(bank, profile)
    rough = bank.vectors.products(images)
    rough *= profile.scale
    rough += row_priors
    for image in np.flatnonzero(depicted > _NEGLIGIBLE):
        rough[image] += depicted[image] * depicted_priors
    best = top_indices(rough, _CONCEPTS)
    leaves = search_tail(images, rough, best, bank, profile) if whole else [[] for _ in images]
    concepts = _with_broader(bank.owners[best], leaves, taxonomy)
    is_real, views = concepts >= 0, bank.rows[concepts]
    rows = np.take_along_axis(views, rough[each[..., None], views].argmax(axis=2, keepdims=True), axis=2)[..., 0]
    vectors = bank.vectors[rows]
    cosines = np.vecdot(vectors, images[:, None])
    logits = profile.scale * cosines + row_priors[rows] + depicted * depicted_priors[rows]
    logits, names = np.where(is_real, logits, np.float32(-np.inf)), np.where(is_real, taxonomy.names[concepts], "")
    blanks = profile.scale * np.vecdot(bank.vectors[bank.blanks], images[:, None]) + row_priors[bank.blanks]
    nearest = top_indices(logits, _EVIDENCE)
    evidence = list(map(_evidence, names[each, nearest].tolist(), cosines[each, nearest].tolist(), leaves))
    found = Candidates(
        names,
        concepts,
        np.full(concepts.shape, None),
        np.where(is_real, taxonomy.scientific_names[concepts], np.array(None)),
        _lineages(concepts, taxonomy),
        vectors,
        logits,
        blanks.max(axis=1, initial=-np.inf),
        evidence_array(evidence),
        np.array(list(MEDIA), object)[media.argmax(axis=1)],
    )
    penalties = (depicted[:, 0] * profile.depicted_kind_prior).tolist()
    return found.extended(list(map(partial(_leaf_columns, profile.scale), leaves, concepts.tolist(), penalties)))


def _with_broader(best: Indices, leaves: Sequence[Sequence[Leaf]], taxonomy: Taxonomy) -> Indices:
    """(images, columns): the best concepts, the parents of the leaves, and all their broader ones."""
    most = max(map(len, leaves))
    parents = [
        [leaf.parent for leaf in own] + [first] * (most - len(own))
        for own, first in zip(leaves, best[:, 0], strict=True)
    ]
    return _distinct(taxonomy.lineages[np.hstack([best, np.array(parents, np.intp)])].reshape(len(best), -1))


def _evidence(names: list[str], cosines: list[float], leaves: Sequence[Leaf]) -> tuple[Evidence, ...]:
    pairs = sorted(
        [*zip(cosines, names, strict=True), *((leaf.cosine, leaf.name) for leaf in leaves[:1])], reverse=True
    )
    return tuple(Evidence(text=name, similarity=cosine) for cosine, name in pairs[:_EVIDENCE] if name)


def _leaf_columns(scale: float, leaves: Sequence[Leaf], concepts: list[int], penalty: float) -> list[Column]:
    return [
        Column(
            leaf.name,
            leaf.vector,
            scale * leaf.cosine + leaf.prior + penalty,
            parent=concepts.index(leaf.parent),
            scientific_name=leaf.scientific_name,
        )
        for leaf in leaves
    ]


def _distinct(numbers: Indices) -> Indices:
    """Each row's different numbers from the highest down, padded with -1."""
    numbers = np.sort(numbers, axis=1)
    numbers[:, 1:][numbers[:, 1:] == numbers[:, :-1]] = -1
    return np.sort(numbers, axis=1)[:, ::-1][:, : (numbers >= 0).sum(axis=1).max()]


def _lineages(concepts: Indices, taxonomy: Taxonomy) -> Indices:
    """The taxonomy's lineages, in terms of the columns that `concepts` gives them."""
    images, width = concepts.shape
    columns, each = np.empty((images, len(taxonomy) + 1), np.int16), np.arange(images)[:, None]
    columns[each, concepts] = np.arange(width)
    columns[:, -1] = -1
    lineages = columns[each[..., None], np.where(concepts[..., None] >= 0, taxonomy.lineages[concepts], -1)]
    lineages[..., 0] = np.arange(width)
    return lineages.astype(np.intp)


def with_captions(
    candidates: Candidates, images: Floats, retrieved: Sequence[Sequence[Retrieved]], taxonomy: Taxonomy, scale: float
) -> Candidates:
    """A taught name takes the place of the concept that it means, if that is a candidate, and otherwise joins them."""
    names, origins, logits = candidates.names.copy(), candidates.origins.copy(), candidates.logits.copy()
    added: list[list[Column]] = [[] for _ in images]
    for image, captions in enumerate(retrieved):
        places = {concept: place for place, concept in enumerate(candidates.concepts[image].tolist())}
        for column in _taught(images[image], captions, scale):
            meanings = [places[each] for each in taxonomy.find(column.name) if each in places] if places else []
            meanings += np.flatnonzero((candidates.concepts[image] < 0) & (names[image] == column.name)).tolist()
            place = max(meanings, key=lambda meaning: logits[image, meaning], default=None)
            if place is None or origins[image, place]:  # a new name, or a synonym of one that is taught already
                added[image].append(column._replace(sibling=place))
            elif column.logit > logits[image, place] - _PARSED_PRIOR:
                names[image, place], origins[image, place] = column.name, column.origin
                logits[image, place] = max(column.logit, logits[image, place])
    evidence = [
        tuple(sorted([*own, *(each.evidence for each in near)], key=lambda each: -each.similarity)[: 2 * _EVIDENCE])
        for own, near in zip(candidates.evidence, retrieved, strict=True)
    ]
    return replace(candidates, names=names, origins=origins, logits=logits, evidence=evidence_array(evidence)).extended(
        added
    )


def _taught(image: Floats, captions: Sequence[Retrieved], scale: float) -> list[Column]:
    """Each name of the captions, best first.

    A parsed name has its whole prior only if the captions that fit the image agree on it. So one caption about a new
    thing wins, and a stray word in a big corpus does not.
    """
    fits = scale * np.array([caption.evidence.similarity for caption in captions], np.float32)
    agreement: dict[str, float] = {}
    for caption, share in zip(captions, softmax(fits / _AGREEMENT_TEMPERATURE), strict=True):
        for name in caption.names:
            agreement[name] = agreement.get(name, 1e-9) + share
    found = []
    for caption, fit in zip(captions, fits, strict=True):
        dilution = min(np.log1p(caption.domain_size / _SMALL_DOMAIN), _MOST_DILUTION)
        for place, (name, vector) in enumerate(caption.names.items()):
            own = scale * float(vector @ image)
            lift = 0 if place else _CAPTION_SHARE * max(0, fit - own) * agreement[name]
            parsed = own + lift + _PARSED_PRIOR - dilution + np.log(agreement[name]) + _LATER_NAME_PRIOR * place
            found.append(
                Column(name, vector, float(fit + _LABEL_PRIOR if caption.origin.is_label else parsed), caption.origin)
            )
    best: dict[str, Column] = {}
    for column in sorted(found, key=lambda column: -column.logit):
        best.setdefault(column.name, column)
    return list(best.values())
