"""How likely each box is to hold one whole thing of its name. Boxes are left, top, right and bottom."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle

from vocabfree.arrays import Flags, Floats, Indices, Objects, sigmoid
from vocabfree.models.profile import Profile
from vocabfree.runtime.products import inner_products
from vocabfree.scoring.decision import SUREST_GUESS
from vocabfree.taxonomy.concepts import WHOLES

LEAST_CROP_EVIDENCE = -10.0
WEIGHTS = (
    "object_bias",
    "finder_slope",
    "peer_slope",
    "crop_bias",
    "crop_slope",
    "overlap_penalty",
)

_SAME_BOX = 0.7  # the IoU from which two boxes are taken for one
_ALIKE, _APART = 0.94, 0.3  # a cosine between the finder's vectors, and the share of a box that lies in another
_INSIDE = 0.8  # the share of a part's box that lies in its whole's
_SUREST_PART = 0.15


class Names(NamedTuple):
    """Each is (boxes,), and is filled in place."""

    lineages: Objects  # the label and then its broader names
    is_answer: Flags  # or else the box shows a place or stuff, or was looked at only in case it was a taught thing
    finder: Floats  # this and the next are as in `ObjectInputs`
    crop: Floats
    certainty: Floats  # the probability of the label, if the box holds what the finder says

    def take(self, boxes: Indices) -> "Names":
        return Names._make(np.take(each, boxes) for each in self)


class ObjectInputs(NamedTuple):
    """Each is (boxes,)."""

    finder: Floats  # the finder's log odds of the name
    peer: Floats  # the highest of those among the boxes of that name: beside a clear one, a faint one is suspect
    crop: Floats  # the log of the name's mass among the candidates of the box's crop, or NaN if it was not encoded
    overlap: Floats  # the highest IoU of its mask with a better object's


def object_chances(inputs: ObjectInputs, profile: Profile) -> NDArray[np.float64]:
    """A logistic regression on the inputs."""
    log_odds = (
        profile.object_bias
        + profile.finder_slope * inputs.finder
        + profile.peer_slope * inputs.peer
        + np.nan_to_num(profile.crop_bias + profile.crop_slope * inputs.crop)
        - profile.overlap_penalty * inputs.overlap
    )
    return np.minimum(sigmoid(log_odds), SUREST_GUESS)


def box_inputs(names: Names) -> ObjectInputs:
    """Before there are masks, which can only lower a chance."""
    labels, owners = np.unique([lineage[0] for lineage in names.lineages], return_inverse=True)
    best = np.full(len(labels), -np.inf, np.float32)
    np.maximum.at(best, owners, names.finder)
    return ObjectInputs(names.finder, best[owners], names.crop, np.zeros_like(names.finder))


def mask_overlaps(masks: list[dict[str, object]], is_part: Flags) -> Floats:
    """`masks` are COCO's, best first. A part takes nothing from a whole, nor a whole from a part."""
    is_better = np.tri(len(masks), k=-1) * (is_part[:, None] == is_part)
    ious = np.reshape(rle.iou(masks, masks, [0] * len(masks)), is_better.shape)
    return np.asarray((ious * is_better).max(axis=1, initial=0), np.float32)


def are_parts(boxes: Floats, realms: Objects, is_likely: Flags) -> Flags:
    """Whether each lies in a likely box of a thing that it belongs to, as a sleeve does in a person's."""
    is_part = np.zeros(len(boxes), bool)
    for realm, wholes in WHOLES.items():
        parts, others = realms == realm, np.isin(realms, wholes) & is_likely
        if parts.any() and others.any():
            is_part[parts] = overlaps(boxes[parts], boxes[others], as_share=True).max(axis=1) > _INSIDE
    return is_part


def as_parts(chances: NDArray[np.float64], is_part: Flags) -> NDArray[np.float64]:
    """A part may yet be a thing of its own, such as a coat that is held up. Its chance is squeezed under a ceiling."""
    return np.where(is_part, chances * _SUREST_PART / (chances + _SUREST_PART), chances)


def overlaps(boxes: Floats, others: Floats, *, as_share: bool = False) -> Floats:
    """(boxes, others): the intersection over the union or, `as_share`, over the first box's area."""
    first, second = (np.hstack([each[:, :2], each[:, 2:] - each[:, :2]], dtype=float) for each in (boxes, others))
    return np.asarray(rle.iou(first, second, [as_share] * len(others)), np.float32).reshape(len(boxes), len(others))


def best_lookalikes(boxes: Floats, vectors: Floats) -> Indices:
    """For boxes that are best first: the first that looks the same and lies apart from each, or else itself."""
    is_alike = (inner_products(vectors, vectors) >= _ALIKE) & (overlaps(boxes, boxes, as_share=True) < _APART)
    leaders = np.arange(len(boxes))
    for box, row in enumerate(is_alike & is_alike.T):
        leaders[box] = next((each for each in np.flatnonzero(row[:box]) if leaders[each] == each), box)
    return leaders


def suppress(boxes: Floats, scores: Floats, most: int) -> Indices:
    """The places of the best boxes, best first, without those that repeat a better one."""
    order, kept = np.argsort(-scores, kind="stable"), list[int]()
    is_repeat = overlaps(boxes, boxes) > _SAME_BOX
    while len(order) and len(kept) < most:
        kept.append(order[0])
        order = order[1:][~is_repeat[order[0], order[1:]]]
    return np.array(kept, np.intp)
