"""From a picture to its objects: boxes from the finder, names from the core, and masks from SAM."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Flags, Floats, Indices
from vocabfree.detection.naming import crops_of, lineage_of, name_boxes
from vocabfree.detection.outlines import outline
from vocabfree.detection.queries import Queries
from vocabfree.detection.scanning import Sightings, scan
from vocabfree.models.profile import Profile
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.run_lengths import Mask
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.objects import ObjectInputs, are_parts, as_parts, box_inputs, object_chances, with_masks

_WORTH_A_CROP, _CROPS_A_VIEW = -2.6, 12  # the finder's log odds, and the most boxes
_WORTH_A_CROP_IF_TAUGHT = -3.5  # the finder knows a user's things less well, and each of them needs its crop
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
    seen = await scan(picture, queries)
    cropped = _worth_a_crop(seen, queries, is_taught)
    crops = await in_thread("detecting", crops_of, picture, seen.boxes[cropped], namer.engine.view_size)
    names = await name_boxes(namer, queries, seen.logits, cropped, await namer.engine.encode_views(crops))
    labels = np.array([lineage[0] for lineage in names.lineages], object)
    inputs, is_part = (
        box_inputs(labels, names.finder, names.share, names.crop),
        _are_parts(seen, queries, list(names.lineages)),
    )
    found = Found(list(names.lineages), [], inputs, names.certainty * names.is_answer, is_part)

    hopes = np.array(found.scores(namer.profile))
    kept = np.argsort(-hopes, kind="stable")[: np.count_nonzero((hopes >= min_score) & (hopes > 0))]
    masks = await outline(picture, size, seen.take(kept))
    inputs, is_part = ObjectInputs(*(each[kept] for each in inputs)), is_part[kept]
    if masks:
        inputs = await in_thread("detecting", with_masks, inputs, labels[kept], list(map(dict, masks)), is_part)
    return Found(list(names.lineages[kept]), masks, inputs, found.certainty[kept], is_part)


def _worth_a_crop(seen: Sightings, queries: Queries, is_taught: bool) -> Indices:
    if is_taught:
        return np.flatnonzero(seen.logits.max(axis=1) >= _WORTH_A_CROP_IF_TAUGHT)
    best = seen.logits.argmax(axis=1)
    is_part = _are_parts(seen, queries, [lineage_of(queries, each) for each in best])
    most = _CROPS_A_VIEW * len(np.unique(seen.views, axis=0))
    return np.flatnonzero((seen.logits.max(axis=1) >= _WORTH_A_CROP) & ~is_part & queries.is_thing[best])[:most]


def _are_parts(seen: Sightings, queries: Queries, lineages: list[tuple[str, ...]]) -> Flags:
    """A label that was given is wanted, whatever it is a part of."""
    realms = np.array([lineage[-1] for lineage in lineages], object)
    return are_parts(seen.boxes, realms, (seen.logits.max(axis=1) >= _LIKELY) & ~queries.is_given.any())
