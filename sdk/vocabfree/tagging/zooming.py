"""Looking closer only where one pass over the whole image leaves doubt."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, sigmoid, softmax
from vocabfree.models.base import ImageVectors
from vocabfree.pipeline.engine import Engine
from vocabfree.pipeline.snippets import Scores
from vocabfree.pipeline.views import Box, cut_boxes
from vocabfree.runtime.workers import in_thread

ZOOM = 0.35  # a zoom's side, over the image's
MOST_ZOOMS = 4

_SOFTNESS = 0.8  # of the log odds: one pass is less sure than it says
_SHARPNESS = 3  # of a name's ratios, in spreading its doubt over the patches
_LEAST_DOUBT, _NAMES = 0.2, 80  # that a further zoom must cover, with so many names
_GROWTH = 0.4  # the power of the number of names by which that grows
_RIM = 0.6  # the worth of a patch at a zoom's edge, where a thing may be cut
_GAIN = 0.7  # the share of the best zoom's lead over the whole that counts


def doubt_map(logits: Floats, log_ratios: Floats) -> Floats:
    """(patches,) from (names,) and (names, patches): each name's P * (1 - P), laid where the name would be.

    It is in units of what makes a zoom worth its pass.
    """
    chances = sigmoid(_SOFTNESS * logits)
    least = _LEAST_DOUBT * (len(logits) / _NAMES) ** _GROWTH
    return np.asarray((chances * (1 - chances)) @ softmax(_SHARPNESS * log_ratios) / least, np.float32)


def zoom_boxes(doubt: Floats) -> list[Box]:
    """From (rows, columns): the window of most doubt, and the next for as long as each is worth its pass."""
    (down, tops), (across, lefts) = map(_windows, doubt.shape)
    doubt, boxes = doubt.copy(), list[Box]()
    while len(boxes) < MOST_ZOOMS:
        covered = down @ doubt @ across.T
        row, column = np.unravel_index(covered.argmax(), covered.shape)
        if boxes and covered[row, column] < 1:
            break
        boxes.append((lefts[column, 0], tops[row, 0], lefts[column, 1], tops[row, 1]))
        doubt[np.outer(down[row], across[column]) > 0] = 0
    return boxes


def _windows(patches: int) -> tuple[Floats, Floats]:
    """Along one side: each window's weights on the patches, and its start and end as fractions."""
    side = max(1, round(ZOOM * patches))
    starts, places = np.arange(patches - side + 1)[:, None], np.arange(patches)
    is_rim = ((places == starts) | (places == starts + side - 1)) & (places > 0) & (places < patches - 1)
    weights = ((places >= starts) & (places < starts + side)) * np.where(is_rim, _RIM, 1)
    return weights.astype(np.float32), (np.hstack([starts, starts + side]) / patches).astype(np.float32)


async def with_zooms(
    engine: Engine, picture: Image.Image, whole: ImageVectors, doubt: Callable[[ImageVectors], Floats]
) -> ImageVectors:
    """The whole image's row, and then one for each zoom."""
    views = await in_thread("tagging", lambda: cut_boxes(picture, engine.view_size, zoom_boxes(doubt(whole))))
    zooms = await engine.encode_views(views, patches=True)
    parts: Any = zip(whole, zooms, strict=True)
    return ImageVectors(*map(np.concatenate, parts))


def whole_and_best_zoom(views: Floats) -> Scores:
    """From (views, names). A zoom that shows less of a thing may just have missed it, and so says nothing."""
    lead = views[1:].max(axis=0) - views[0]
    best = np.where(lead > 0, 1 + views[1:].argmax(axis=0), 0)
    return Scores(views[0] + _GAIN * lead.clip(0), np.array([np.zeros_like(best), best]))
