"""Applying the file that a person saves from a report's page."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Literal

from pydantic import ValidationError, field_validator

from vocabfree.classification.classifier import Classifier
from vocabfree.errors import CaptionError, ImageError, ImageNotFoundError, encodable
from vocabfree.knowledge.examples import Example
from vocabfree.knowledge.memory import checked_name
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.teaching import ExamplesReport
from vocabfree.results import Frozen
from vocabfree.runtime.workers import in_thread
from vocabfree.tables import PathLike, read_lines

DOMAIN = "review"


class Verdict(Frozen):
    file: str
    label: str
    was: str
    """The report's label. If `label` is the same, it was accepted."""
    size: int | None = None
    """The file's bytes when the report was made, so that another photo of its name is not taken for it."""

    _checked = field_validator("label")(checked_name)


class Review(Frozen):
    vocabfree_review: Literal[1]
    folder: str = ""
    """Where the report was made, which relative paths start from."""
    photos: tuple[Verdict, ...]


class ReviewReport(ExamplesReport):
    """What was added as examples, and the number of corrections. A photo that is not found is among `failures`."""

    corrected: int


async def apply_review(
    classifier: Classifier,
    path: PathLike,
    *,
    photos: PathLike | None = None,
    domain: str = DOMAIN,
    on_progress: Callable[[int], None] | None = None,
) -> ReviewReport:
    """Make each reviewed photo an example in `domain`, and each changed label a correction. Twice does no more.

    `photos` is the folder to look in, if they have moved. One that is not found is a failure, and the rest are applied.
    """
    return await apply_verdicts(classifier, await in_thread("files", read_review, path), photos, domain, on_progress)


def read_review(path: PathLike) -> Review:
    try:
        # The standard library's parser keeps the surrogates of a file name that is not UTF-8.
        return Review.model_validate(json.loads("\n".join(read_lines(path))))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg'].rstrip('.')}"
    except (json.JSONDecodeError, RecursionError) as error:
        problem = f"it is not JSON: {error}"
    raise CaptionError(f"{path} is not a review ({problem}). Give the file that the report's Save button downloads.")


async def apply_verdicts(
    classifier: Classifier,
    review: Review,
    photos: PathLike | None,
    domain: str,
    on_progress: Callable[[int], None] | None,
) -> ReviewReport:
    found, failures, corrected = dict[int, Path](), [], 0
    # Backwards, so that among copies of one photo the first label holds, as it does for examples.
    for index, verdict in reversed(list(enumerate(review.photos))):
        try:
            photo = await in_thread("files", _find, verdict, review.folder, photos)
            # An accepted label needs a correction only to undo an earlier one.
            if verdict.label != verdict.was or await _is_overruled(classifier, photo, verdict.label):
                await classifier.memory.correct(photo, verdict.label)
                corrected += 1
            found[index] = photo
        except ImageError as error:
            failures.append(Failure(source=verdict.file, index=index, error=error))
        if on_progress:
            on_progress(1)
    examples = [Example(image=found[index], label=review.photos[index].label) for index in reversed(found)]
    report = await classifier.add_examples(examples, domain=domain)
    report = report.model_copy(update={"failures": (*reversed(failures), *report.failures)})
    return ReviewReport(**dict(report), corrected=corrected)


async def _is_overruled(classifier: Classifier, photo: Path, label: str) -> bool:
    result = await classifier.classify(photo)
    return result.memory == "corrected" and result.label != label


def _find(verdict: Verdict, folder: str, photos: PathLike | None) -> Path:
    places = list(_places(verdict.file, folder, photos))
    files = list(filter(os.path.isfile, places))
    for file in files:
        if verdict.size in (None, file.stat().st_size):
            return file
    if files:
        problem = f"'{files[0]}' has changed since the report was made, and may be another photo. Review it again."
        raise ImageError(encodable(problem))
    problem = f"There is no photo at '{places[0]}'. If it has moved, give its folder with --photos or photos=."
    raise ImageNotFoundError(encodable(problem))


def _places(file: str, folder: str, photos: PathLike | None) -> Iterator[Path]:
    if photos is not None:  # under it, the longest ending of the path first; the report may come from Windows
        windows = PureWindowsPath(file)
        parts = windows.parts[bool(windows.anchor) :]
        yield from (Path(photos, *parts[start:]) for start in range(len(parts)))
    yield Path(os.path.expanduser(folder), file)  # noqa: PTH111 - Path.expanduser raises for an unknown user
    yield Path(file)
