"""Objects as Label Studio's pre-annotations."""

import json
import os
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from vocabfree.detection.results import Detection
from vocabfree.pipeline.drawing import colour
from vocabfree.reporting.datasets.common import FolderExport, numbered
from vocabfree.tables import PathLike


class LabelStudioExport(FolderExport):
    """Writes `tasks.json` and the labelling interface `config.xml`. An image's URL is `url` and its relative name.

    By default that is Label Studio's address for local files, whose document root is the parent of `images`.
    """

    def __init__(
        self, folder: PathLike, *, images: PathLike, labels: Iterable[str] | None = None, url: str | None = None
    ) -> None:
        super().__init__(folder, images=images, labels=labels)
        own_name = quote(os.fsencode(os.path.basename(os.path.abspath(images))))  # noqa: PTH100, PTH119
        self._url = f"/data/local-files/?d={own_name}/" if url is None else url
        self._tasks: list[dict[str, Any]] = []
        self._found: set[str] = set()

    def _add(self, result: Detection, name: PurePosixPath) -> None:
        """A browser shows a photo upright, and the numbers are percentages of that."""
        (width, height), regions = result.size, []
        for number, each in enumerate(result.objects, 1):
            left, top, right, bottom = (100 * edge / side for edge, side in zip(each.box, result.size * 2, strict=True))
            box = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": 0}
            regions.append(
                {
                    "id": f"object{number}",
                    "type": "rectanglelabels",
                    "from_name": "label",
                    "to_name": "image",
                    "original_width": width,
                    "original_height": height,
                    "image_rotation": 0,
                    "score": each.score,
                    "value": {**box, "rectanglelabels": [each.label]},
                }
            )
        self._found.update(result.counts)
        score = min((each.score for each in result.objects), default=0.0)  # so that the least sure can be sorted first
        prediction = {"model_version": "vocabfree", "score": score, "result": regions}
        self._tasks.append({"data": {"image": self._url + quote(os.fsencode(name))}, "predictions": [prediction]})

    def _finish(self) -> None:
        view = ElementTree.Element("View")
        ElementTree.SubElement(view, "Image", name="image", value="$image", zoom="true")
        choices = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
        for label in numbered(self._labels, self._found):
            ElementTree.SubElement(choices, "Label", value=label, background=f"#{bytes(colour(label)).hex()}")
        ElementTree.indent(view)
        (self._folder / "config.xml").write_bytes(ElementTree.tostring(view))
        (self._folder / "tasks.json").write_text(json.dumps(self._tasks))
