"""A name for each box, from the finder's logits and from what the core says of the box's crop."""

from dataclasses import replace

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices, Pixels
from vocabfree.detection.queries import Queries, is_countable
from vocabfree.detection.scanning import Sightings
from vocabfree.detection.taught import take_taught_labels, taught_claims
from vocabfree.models.profile import Profile
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.views import Size, cut_boxes
from vocabfree.runtime.products import inner_products
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import Candidates
from vocabfree.scoring.decision import CONFIDENT, Decisions, choose, decided
from vocabfree.scoring.objects import LEAST_CROP_EVIDENCE, Names
from vocabfree.taxonomy.concepts import load_taxonomy

_CONTEXT, _LEAST_CROP = 1.3, 32  # a crop's side over its box's, and in pixels


def crops_of(picture: Image.Image, boxes: Floats, size: Size, *, is_tight: bool) -> list[Pixels]:
    """With some surroundings and half way to square, unless `is_tight`: a product's neighbours are other products."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 * picture.size
    halves = halves if is_tight else _CONTEXT * np.sqrt(halves * halves.max(axis=1, keepdims=True))
    halves = np.maximum(halves, _LEAST_CROP / 2) / picture.size
    return cut_boxes(picture, size, np.hstack([centres - halves, centres + halves]).clip(0, 1).tolist())


async def name_boxes(namer: Namer, queries: Queries, seen: Sightings, cropped: Indices, vectors: Floats) -> Names:
    """`vectors` has a row for each of the `cropped` boxes."""
    settings, profile, rows = namer.settings, namer.profile, np.arange(len(seen.boxes))
    # The bank is always the background against which a crop is judged, and an excluded thing stays what it is.
    namer = replace(namer, settings=settings.overridden(bank=True, exclude=()))
    evidence = np.full_like(seen.logits, np.nan)
    if len(cropped):
        candidates = await namer.candidates(vectors, whole=False)
        evidence[cropped] = await in_thread("naming", _log_masses, candidates, vectors, queries, profile.scale)
    best = (seen.logits + profile.crop_slope / profile.finder_slope * np.nan_to_num(evidence)).argmax(axis=1)
    is_answer = queries.is_given[best] if queries.labels else queries.is_thing[best] & settings.bank
    lineages = np.fromiter(map(queries.lineage, best), object, len(best))
    names = Names(lineages, is_answer, seen.logits[rows, best], evidence[rows, best], np.ones(len(best), np.float32))
    if len(cropped):
        decisions = decided(candidates, choose(candidates, profile), profile)
        if not queries.labels:
            if settings.granularity == "fine":
                _refine(names, cropped, candidates, queries.concepts[best[cropped]], profile)
            _take_other_words(names, cropped, decisions, queries, settings.bank)
        matches = await namer.matches(vectors, decisions, [None] * len(vectors))
        take_taught_labels(names, seen.boxes, taught_claims(cropped, decisions, matches, queries.labels))
    return names


def _log_masses(candidates: Candidates, vectors: Floats, queries: Queries, scale: float) -> Floats:
    """(crops, names): each name's share with those of its kinds. One that is no candidate has its own logit's."""
    own = scale * inner_products(vectors, queries.crop_vectors)
    total = np.logaddexp.reduce(candidates.logits, axis=1, keepdims=True)
    by_concept = np.zeros((len(vectors), len(load_taxonomy()) + 1), np.float32)
    np.put_along_axis(by_concept, candidates.concepts, candidates.masses * (candidates.concepts >= 0), axis=1)
    listed = np.log(by_concept[:, queries.concepts].clip(1e-30)) + total
    logits = np.maximum(listed, own + queries.priors[queries.starts])
    total = np.maximum(total, logits.max(axis=1, keepdims=True))
    return np.asarray((logits - total).clip(LEAST_CROP_EVIDENCE), np.float32)


def _refine(names: Names, cropped: Indices, candidates: Candidates, concepts: Indices, profile: Profile) -> None:
    """The narrowest kind of its name that each crop is likely to show."""
    within = [
        candidates.under(crop, np.flatnonzero(candidates.concepts[crop] == each)) for crop, each in enumerate(concepts)
    ]
    kinds = candidates.without(~np.array(within))
    for crop, (box, column) in enumerate(zip(cropped, choose(kinds, profile, "fine"), strict=True)):
        if likely := [each for each in kinds.lineage(crop, column) if kinds.masses[crop, each] >= CONFIDENT]:
            names.lineages[box] = tuple(kinds.names[crop, likely])
            names.certainty[box] = min(kinds.masses[crop, likely[0]], 1)


def _take_other_words(names: Names, cropped: Indices, decisions: Decisions, queries: Queries, bank: bool) -> None:
    """The core's answer holds where it is a caption's word for the same thing, or a thing that the finder lacks."""
    found = decisions.candidates
    for crop, (box, column, score) in enumerate(zip(cropped, decisions.columns, decisions.scores, strict=True)):
        lineage, is_taught = found.lineage(crop, column), found.origins[crop, column] is not None
        words, concepts = tuple(found.names[crop, lineage]), found.concepts[crop, lineage]
        if np.isin(concepts[concepts >= 0], queries.concepts).any():  # the crop of a person shows their umbrella too
            is_wanted = is_taught and names.lineages[box][0] in words
        else:
            is_wanted = score >= CONFIDENT and (bank or is_taught) and (concepts[0] < 0 or is_countable(concepts[0]))
        if is_wanted:
            names.lineages[box], names.is_answer[box] = words, True
