"""From a picture to its objects: boxes from the finder, names from the core, and masks from SAM."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Flags, Floats, Indices
from vocabfree.detection.naming import crops_of, name_boxes
from vocabfree.detection.outlines import outline
from vocabfree.detection.queries import Queries
from vocabfree.detection.scanning import Sightings, scan
from vocabfree.models.owl import load_owl
from vocabfree.models.profile import Profile
from vocabfree.models.sam import load_sam
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.run_lengths import Mask
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.scoring.objects import (
    ObjectInputs,
    are_parts,
    as_parts,
    best_lookalikes,
    box_inputs,
    mask_overlaps,
    object_chances,
)

_WORTH_A_CROP = -2.6  # the finder's log odds
_CROPS_A_VIEW = 9  # at most: with no labels, nearly every photo has more boxes that are worth one
_CROPS_WITH_LABELS = 12
_MAY_BE_TAUGHT = -4.0  # the finder knows a user's things less well
_LEAST_TAUGHT_SIDE = 48  # in pixels: a smaller crop is too blurred to match an example
_LIKELY = -3.0  # the finder's log odds from which a box can have parts


class Found(NamedTuple):
    """Each has an entry for each object."""

    lineages: list[tuple[str, ...]]  # the label and then its broader names
    masks: list[Mask]
    inputs: ObjectInputs
    certainty: Floats
    is_part: Flags

    def scores(self, profile: Profile) -> list[float]:
        return list(map(float, as_parts(object_chances(self.inputs, profile) * self.certainty, self.is_part)))


async def find_objects(
    namer: Namer, queries: Queries, picture: Image.Image, size: tuple[int, int], min_score: float, is_taught: bool
) -> Found:
    """Those that may reach `min_score`, which has no effect on their scores. `size` is the image's width and height."""
    device = namer.engine.encoder.device
    seen = await scan(await loaded(load_owl, device), picture, queries)
    # The finder's odds thin out over many of one thing, so each takes those of the best, and then its name.
    leaders = await in_thread("detecting", best_lookalikes, seen.boxes, seen.vectors)
    seen = seen._replace(logits=seen.logits[leaders])
    if is_taught or namer.settings.granularity == "fine":  # two brands or breeds look alike to the finder
        leaders = np.arange(len(leaders))
    cropped = _worth_a_crop(seen, queries, leaders, picture.size, is_taught)
    cut = partial(crops_of, picture, seen.boxes[cropped], namer.engine.view_size, is_tight=is_taught)
    vectors = (await namer.engine.encode_views(await in_thread("detecting", cut))).pooled
    names = (await name_boxes(namer, queries, seen, cropped, vectors)).take(leaders)
    inputs, is_part = box_inputs(names), _are_parts(seen, queries, list(names.lineages))

    hopes = as_parts(object_chances(inputs, namer.profile) * names.certainty, is_part)
    order = np.argsort(-hopes, kind="stable")
    kept = order[(names.is_answer & (hopes >= min_score))[order]]
    masks = await outline(await loaded(load_sam, device), picture, size, seen.take(kept))
    overlap = await in_thread("detecting", mask_overlaps, list(map(dict, masks)), is_part[kept])
    inputs = ObjectInputs(*(each[kept] for each in inputs))._replace(overlap=overlap)
    return Found(list(names.lineages[kept]), masks, inputs, names.certainty[kept], is_part[kept])


def _worth_a_crop(
    seen: Sightings, queries: Queries, leaders: Indices, size: tuple[int, int], is_taught: bool
) -> Indices:
    """A crop costs as much as classifying a photo, so only the likeliest boxes get one unless their names need it."""
    best, logits = seen.logits.argmax(axis=1), seen.logits.max(axis=1)
    is_likely = (logits >= _WORTH_A_CROP) & queries.is_thing[best] & (leaders == np.arange(len(leaders)))
    is_likely &= ~_are_parts(seen, queries, list(map(queries.lineage, best)))
    most = (_CROPS_WITH_LABELS if queries.labels else _CROPS_A_VIEW) * len(np.unique(seen.views, axis=0))
    is_chosen = is_likely & (np.cumsum(is_likely) <= most)
    areas = np.prod((seen.boxes[:, 2:] - seen.boxes[:, :2]) * size, axis=1)
    return np.flatnonzero(is_chosen | (is_taught & (logits >= _MAY_BE_TAUGHT) & (areas >= _LEAST_TAUGHT_SIDE**2)))


def _are_parts(seen: Sightings, queries: Queries, lineages: list[tuple[str, ...]]) -> Flags:
    """A label that was given is wanted, whatever it is a part of."""
    realms = np.array([lineage[-1] for lineage in lineages], object)
    return are_parts(seen.boxes, realms, (seen.logits.max(axis=1) >= _LIKELY) & (not queries.labels))
