"""Looking closer only where one pass over the whole image leaves doubt."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Dense, Floats, beside, library_of, on_host, sigmoid
from vocabfree.models.base import ImageVectors
from vocabfree.pipeline.engine import Engine
from vocabfree.pipeline.snippets import Scores
from vocabfree.pipeline.views import Box, cut_boxes
from vocabfree.runtime.workers import in_thread

ZOOM = 0.35  # a zoom's side, over the image's
MOST_ZOOMS = 4

_SOFTNESS = 0.8  # of the log odds: one pass is less sure than it says
_SHARPNESS = 3  # of a name's ratios, in spreading its doubt over the patches
_NEGLIGIBLE = 1e-6  # of its best ratio: the cube of a smaller one is slow to compute with
_LEAST_DOUBT, _NAMES = 0.2, 80  # that a further zoom must cover, with so many names
_GROWTH = 0.4  # the power of the number of names by which that grows
_RIM = 0.6  # the worth of a patch at a zoom's edge, where a thing may be cut


class ZoomWeight(NamedTuple):
    gain: float  # the share of the best zoom's lead over the whole that counts
    snippets: float  # by chance alone, that adds as much as the best of so many snippets does


FOR_LABELS = ZoomWeight(0.75, 10)
FOR_EVERYTHING = ZoomWeight(0.55, 2.5)  # among thousands of names, some always fit a zoom


def doubt_map(logits: Floats, ratios: Dense) -> Floats:
    """(patches,) from (names,) and (names, patches): each name's P * (1 - P), laid where the name would be.

    It is in units of what makes a zoom worth its pass.
    """
    chances = sigmoid(_SOFTNESS * logits)
    least = _LEAST_DOUBT * (len(logits) / _NAMES) ** _GROWTH
    doubts = beside((chances * (1 - chances) / least).astype(np.float32), ratios)
    powers = (ratios / library_of(ratios).amax(ratios, axis=1, keepdims=True)).clip(_NEGLIGIBLE) ** _SHARPNESS
    return on_host((doubts[:, None] * powers / powers.sum(axis=1, keepdims=True)).sum(axis=0))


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
    return ImageVectors(*(library_of(pair[0]).concatenate(pair) for pair in parts))


def whole_and_best_zoom(views: Floats, gain: float) -> Scores:
    """From (views, names). A zoom that shows less of a thing may just have missed it, and so says nothing."""
    lead = views[1:].max(axis=0) - views[0]
    best = np.where(lead > 0, 1 + views[1:].argmax(axis=0), 0)
    return Scores(views[0] + gain * lead.clip(0), np.array([np.zeros_like(best), best]))
