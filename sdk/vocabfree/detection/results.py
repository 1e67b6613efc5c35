"""What the `Detector` returns."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from PIL import Image
from pydantic import Field, computed_field

from vocabfree.pipeline.cards import Card, Line
from vocabfree.pipeline.drawing import area_line, draw_areas, with_legend
from vocabfree.pipeline.pictured import PicturedResult
from vocabfree.pipeline.run_lengths import Mask
from vocabfree.pipeline.shapes import Area
from vocabfree.pipeline.views import reduced
from vocabfree.results import Frozen


class DetectedObject(Frozen):
    label: str
    score: float
    """The estimated probability that the box holds one whole thing of this name, which no better box holds."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom in the upright image, as `Image.crop` takes them. It fits the mask exactly."""
    mask: Mask = Field(repr=False)
    broader: tuple[str, ...] = ()
    """The label's broader names, nearest first."""


class Detection(PicturedResult):
    objects: tuple[DetectedObject, ...]
    """Best first."""
    size: tuple[int, int]
    """The width and height of the upright image."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[str, int]:
        """How many objects have each label, commonest first."""
        return dict(Counter(each.label for each in self.objects).most_common())

    def overlay(self, *, opacity: float = 0.4, legend: bool = True) -> Image.Image:
        """The objects tinted and boxed on `picture`. With `legend`, their names are on it and their counts below."""
        picture = self.picture or Image.new("RGB", reduced(self.size), "white")
        largest_first = sorted(self.objects, key=lambda each: -each.mask.area)
        drawn = draw_areas(picture, self._areas(largest_first), opacity=opacity, names=legend)
        return with_legend(drawn, [(label, f"({count})") for label, count in self.counts.items() if legend])

    def card(self) -> Card:
        areas = zip(self._areas(list(self.objects)), self.objects, strict=True)
        lines, best = [area_line(area, each.score) for area, each in areas], dict[str, Line]()
        for line in lines:
            best.setdefault(line.text, line._replace(shape=None))
        counts = self.counts
        cells = {"objects": str(len(lines)), "counts": "; ".join(f"{label} ({counts[label]})" for label in counts)}
        return Card(
            [best[label]._replace(note=f"{counts[label]} found") for label in counts], {"Objects": lines}, cells
        )

    def _areas(self, objects: list[DetectedObject]) -> Iterator[Area]:
        sides = zip(self.size, reduced(self.size), strict=True)
        columns, rows = (((np.arange(small) + 0.5) * whole / small).astype(int) for whole, small in sides)
        for each in objects:
            left, top, right, bottom = np.divide(each.box, self.size * 2).tolist()
            yield Area(each.label, each.mask.array()[:, columns][rows], (left, top, right, bottom))

    @property
    def _key(self) -> tuple[object, ...]:
        return self.source, self.index, self.size, self.objects
