"""A name for each box, from the finder's logits and from what the core says of the box's crop."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices, Objects, Pixels, softmax
from vocabfree.detection.queries import Queries, is_countable
from vocabfree.labels import label_key
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.views import Size, cut_boxes
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import Candidates
from vocabfree.scoring.decision import CONFIDENT, Decisions, choose
from vocabfree.scoring.objects import LEAST_CROP_EVIDENCE
from vocabfree.taxonomy.concepts import load_taxonomy

_CONTEXT, _LEAST_CROP = 1.3, 32  # a crop's side over its box's, and in pixels


class Names(NamedTuple):
    """Each is (boxes,), and is filled in place."""

    lineages: Objects  # the label and then its broader names
    is_answer: Objects  # or else the box was only looked at in case it showed a taught thing
    finder: Floats
    share: Floats
    crop: Floats
    certainty: Floats  # the probability of the label, if the finder's name is right


def crops_of(picture: Image.Image, boxes: Floats, size: Size) -> list[Pixels]:
    """With some of their surroundings, and half way to square."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 * picture.size
    halves = np.maximum(_CONTEXT * np.sqrt(halves * halves.max(axis=1, keepdims=True)), _LEAST_CROP / 2) / picture.size
    return cut_boxes(picture, size, np.hstack([centres - halves, centres + halves]).clip(0, 1).tolist())


async def name_boxes(namer: Namer, queries: Queries, logits: Floats, cropped: Indices, vectors: Floats) -> Names:
    """`logits` is (boxes, names), and `vectors` has a row for each of the `cropped` boxes."""
    settings, profile, rows = namer.settings, namer.profile, np.arange(len(logits))
    # The bank is always the background against which a crop is judged, and an excluded thing stays what it is.
    namer = replace(namer, settings=settings.overridden(bank=True, exclude=(), granularity="auto"))
    evidence = np.full_like(logits, np.nan)
    if len(cropped):
        candidates = await namer.candidates(vectors, whole=False)
        evidence[cropped] = await in_thread("naming", _log_masses, candidates, vectors, queries, profile.scale)
    fused = logits + profile.crop_slope / profile.finder_slope * np.nan_to_num(evidence)
    best = fused.argmax(axis=1)
    is_answer = queries.is_given[best] if queries.is_given.any() else queries.is_thing[best] & settings.bank
    lineages = np.fromiter((lineage_of(queries, each) for each in best), object, len(best))
    names = Names(
        lineages,
        is_answer,
        logits[rows, best],
        np.log(softmax(logits)[rows, best]),
        evidence[rows, best],
        np.ones(len(best), np.float32),
    )
    if len(cropped):
        if settings.granularity == "fine" and not queries.is_given.any():
            _refine(names, cropped, candidates, queries.concepts[best[cropped]], namer)
        decisions = await namer.decide(vectors, candidates)
        _take_over(names, cropped, decisions, candidates.names.shape[1], queries, settings.bank)
    return names


def lineage_of(queries: Queries, place: int) -> tuple[str, ...]:
    concept = queries.concepts[place]
    return queries.names[place], *(load_taxonomy().broader(concept) if concept >= 0 else ())


def _log_masses(candidates: Candidates, vectors: Floats, queries: Queries, scale: float) -> Floats:
    """(crops, names): each name's share with those of its kinds. One that is no candidate has its own logit's."""
    own = scale * vectors @ queries.crop_vectors.T
    total = np.logaddexp.reduce(candidates.logits, axis=1, keepdims=True)
    by_concept = np.zeros((len(vectors), len(load_taxonomy()) + 1), np.float32)
    np.put_along_axis(by_concept, candidates.concepts, candidates.masses * (candidates.concepts >= 0), axis=1)
    listed = np.log(by_concept[:, queries.concepts].clip(1e-30)) + total
    logits = np.maximum(listed, own + queries.priors[queries.starts])
    total = np.maximum(total, logits.max(axis=1, keepdims=True))
    return np.asarray((logits - total).clip(LEAST_CROP_EVIDENCE), np.float32)


def _refine(names: Names, cropped: Indices, candidates: Candidates, concepts: Indices, namer: Namer) -> None:
    """The narrowest kind of its name that each crop shows."""
    within = [
        candidates.under(crop, np.flatnonzero(candidates.concepts[crop] == each)) for crop, each in enumerate(concepts)
    ]
    kinds = candidates.without(~np.array(within))
    for crop, (box, column) in enumerate(zip(cropped, choose(kinds, namer.profile, "fine"), strict=True)):
        if column >= 0:
            names.lineages[box] = tuple(kinds.names[crop, kinds.lineage(crop, column)])
            names.certainty[box] = min(kinds.masses[crop, column], 1)


def _take_over(names: Names, cropped: Indices, decisions: Decisions, width: int, queries: Queries, bank: bool) -> None:
    """The core's own answer holds where it is taught, or is a thing that the finder has no word for.

    The columns from `width` on are the examples' labels.
    """
    found, given = decisions.candidates, {label_key(label): label for label in queries.names[queries.is_given]}
    for crop, (box, column, score) in enumerate(zip(cropped, decisions.columns, decisions.scores, strict=True)):
        lineage = found.lineage(crop, column)
        label, *broader = found.names[crop, lineage]
        origin, concepts = found.origins[crop, column], found.concepts[crop, lineage]
        is_taught = column >= width or bool(origin and origin.is_label)
        if np.isin(concepts[concepts >= 0], queries.concepts).any():  # the crop of a person shows their umbrella too
            is_wanted = bool(origin) and (names.lineages[box][0] in (label, *broader) or not bank)
        else:
            is_wanted = score >= CONFIDENT and (bank or bool(origin)) and (concepts[0] < 0 or is_countable(concepts[0]))
        if (is_taught or is_wanted) and (not given or (is_taught and label_key(label) in given)):
            names.lineages[box], names.is_answer[box] = (given.get(label_key(label), label), *broader), True
            if is_taught:
                names.share[box], names.crop[box], names.certainty[box] = 0, 0, score
