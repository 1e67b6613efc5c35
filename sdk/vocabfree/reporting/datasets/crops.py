"""Each object as a picture of its own, in a folder for its label."""

from itertools import count
from pathlib import Path, PurePosixPath

from PIL import Image

from vocabfree.detection.results import Detection
from vocabfree.images.decode import decode
from vocabfree.reporting.datasets.common import FolderExport
from vocabfree.reporting.folders import folder_name


class CropsExport(FolderExport):
    """Upright JPEG files at the image's own resolution, laid out as `add_examples` and `ImageFolder` read them."""

    def _add(self, result: Detection, name: PurePosixPath) -> None:
        def save(picture: Image.Image) -> None:
            numbers = count(1)
            for each in result.objects:
                folder = self._folder / folder_name(each.label)
                folder.mkdir(exist_ok=True)
                paths = (folder / f"{name.stem[:50].lstrip('.')}-{number}.jpg" for number in numbers)
                picture.crop(each.box).save(next(path for path in paths if not path.exists()), quality=95)

        if result.objects:
            decode(Path(self._images, name), save, None)
