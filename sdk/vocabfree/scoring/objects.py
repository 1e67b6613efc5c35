"""How likely each box is to hold one whole thing of its name. Boxes are left, top, right and bottom."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle

from vocabfree.arrays import Flags, Floats, Indices, Objects, sigmoid
from vocabfree.models.profile import Profile
from vocabfree.scoring.decision import SUREST_GUESS
from vocabfree.taxonomy.concepts import WHOLES

LEAST_CROP_EVIDENCE = -10.0
WEIGHTS = (
    "object_bias",
    "finder_slope",
    "peer_slope",
    "share_slope",
    "crop_bias",
    "crop_slope",
    "overlap_penalty",
    "nesting_penalty",
)

_SAME_BOX = 0.7  # the IoU from which two boxes are taken for one
_INSIDE = 0.8  # the share of a part's box that lies in its whole's
_SUREST_PART = 0.15


class ObjectInputs(NamedTuple):
    """Each is (boxes,)."""

    finder: Floats  # the finder's log odds of the name
    peer: Floats  # the highest of those among the boxes of that name: beside a clear one, a faint one is suspect
    share: Floats  # the log of the name's share among all that were looked for: a box that fits many names is vague
    crop: Floats  # the log of the name's mass among the candidates of the box's crop, or NaN if it was not encoded
    overlap: Floats  # the highest IoU of its mask with a better object's
    nesting: Floats  # the highest share of its mask inside a better namesake's, or of that one's inside its own


def object_chances(inputs: ObjectInputs, profile: Profile) -> NDArray[np.float64]:
    """A logistic regression on the inputs."""
    log_odds = (
        profile.object_bias
        + profile.finder_slope * inputs.finder
        + profile.peer_slope * inputs.peer
        + profile.share_slope * inputs.share
        + np.nan_to_num(profile.crop_bias + profile.crop_slope * inputs.crop)
        - profile.overlap_penalty * inputs.overlap
        - profile.nesting_penalty * inputs.nesting
    )
    return np.minimum(sigmoid(log_odds), SUREST_GUESS)


def box_inputs(names: Objects, finder: Floats, share: Floats, crop: Floats) -> ObjectInputs:
    """Before there are masks, which can only lower a chance."""
    _, owners = np.unique(names, return_inverse=True)
    best = np.full(len(names), -np.inf, np.float32)
    np.maximum.at(best, owners, finder)
    return ObjectInputs(finder, best[owners], share, crop, np.zeros_like(finder), np.zeros_like(finder))


def with_masks(inputs: ObjectInputs, names: Objects, masks: list[dict[str, object]], is_part: Flags) -> ObjectInputs:
    """The boxes are best first, and `masks` are COCO's. A part takes nothing from a whole, nor a whole from a part."""
    is_better = np.tri(len(masks), k=-1) * (is_part[:, None] == is_part)
    ious, shares = (np.asarray(rle.iou(masks, masks, [is_share] * len(masks))) for is_share in (0, 1))
    nesting = np.maximum(shares, shares.T) * is_better * (names[:, None] == names)
    return inputs._replace(overlap=(ious * is_better).max(axis=1), nesting=nesting.max(axis=1))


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


def suppress(boxes: Floats, scores: Floats, most: int) -> Indices:
    """The places of the best boxes, best first, without those that repeat a better one."""
    order, kept = np.argsort(-scores, kind="stable"), list[int]()
    is_repeat = overlaps(boxes, boxes) > _SAME_BOX
    while len(order) and len(kept) < most:
        kept.append(order[0])
        order = order[1:][~is_repeat[order[0], order[1:]]]
    return np.array(kept, np.intp)
