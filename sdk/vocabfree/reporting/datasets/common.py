"""What the exports share: images' relative names, and folders that hold nobody's work."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Self

from vocabfree.detection.results import Detection
from vocabfree.errors import SettingsError, encodable
from vocabfree.labels import checked_labels
from vocabfree.pipeline.results import Failure, Item
from vocabfree.runtime.files import writing
from vocabfree.tables import PathLike


def images_folder(paths: Iterable[PathLike]) -> Path:
    """The deepest folder that is, or holds, all of them. Links are not followed."""
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - it also folds ".."
    try:
        return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in absolute]))
    except ValueError as error:
        raise SettingsError("The images are on several drives, and a data set has one folder of images.") from error


def relative_name(source: PathLike | None, folder: PathLike) -> PurePosixPath:
    if source is None:
        raise SettingsError("Only the result of a file can be exported. Give the image by its path.")
    name = PurePosixPath(Path(os.path.relpath(source, folder)).as_posix())
    if name.parts[0] == "..":
        raise SettingsError(encodable(f"{source} is not in {folder}. Give images= a folder that holds every image."))
    return name


def numbered(labels: tuple[str, ...] | None, found: Iterable[str]) -> list[str]:
    """The given labels in their order, and then the others that were found, in an order that no run changes."""
    return [*(labels or ()), *sorted(set(found).difference(labels or ()))]


class FolderExport(ABC):
    """Takes results inside `with`. What was added before an error is still written, as a whole data set."""

    def __init__(self, folder: PathLike, *, images: PathLike, labels: Iterable[str] | None = None) -> None:
        self._folder, self._images = Path(folder), images
        self._labels = None if labels is None else checked_labels(labels)
        self._added: set[PurePosixPath] = set()

    def __enter__(self) -> Self:
        with writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            if any(self._folder.iterdir()):  # people correct a data set where it lies
                raise SettingsError(f"{self._folder} holds files, and an export replaces none. Give a new folder.")
        return self

    def add(self, result: Detection | Failure) -> None:
        """A `Failure` is skipped, and so is an image that was added before."""
        if isinstance(result, Item) and result.error:
            return
        if not isinstance(result, Detection):
            raise SettingsError(f"{type(self).__name__} takes a Detection, not a {type(result).__name__}.")
        if (name := relative_name(result.source, self._images)) not in self._added:
            with writing(self._folder):
                self._add(result, name)
            self._added.add(name)

    def __exit__(self, *_: object) -> None:
        if self._added:
            with writing(self._folder):
                self._finish()

    @abstractmethod
    def _add(self, result: Detection, name: PurePosixPath) -> None: ...

    def _finish(self) -> None:  # noqa: B027 - not every format has a file for the whole
        """Write what depends on all the results."""
