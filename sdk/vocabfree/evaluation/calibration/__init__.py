"""Fitting an encoder's profile to labelled folders, and judging it on others."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from vocabfree.errors import SettingsError
from vocabfree.evaluation.calibration.detecting import DetectingSamples
from vocabfree.evaluation.calibration.naming import NamingSamples
from vocabfree.evaluation.calibration.search import Samples
from vocabfree.evaluation.calibration.segmenting import SegmentingSamples
from vocabfree.evaluation.calibration.tagging import TaggingSamples
from vocabfree.evaluation.instances import INSTANCES
from vocabfree.models.profile import Profile
from vocabfree.pipeline.task import Options

_TASKS: tuple[type[Samples], ...] = NamingSamples, TaggingSamples, SegmentingSamples, DetectingSamples


class Row(NamedTuple):
    folder: str
    is_held_out: bool
    before: dict[str, float]
    after: dict[str, float]


async def calibrate(
    folders: Sequence[Path], held_out: Sequence[Path], on_step: Callable[[str], None], **options: Unpack[Options]
) -> tuple[Profile, list[Row]]:
    """Each task's numbers are fitted on its own kind of folder, and the rest stay as in the profile of `options`.

    A task that has no folder among `held_out` holds out every third image of its folders.
    """
    if both := {each.resolve() for each in folders} & {each.resolve() for each in held_out}:
        raise SettingsError(f"{both.pop()} cannot be both fitted on and held out. Give it once.")
    tasks = {task: task(**options) for task in _TASKS}
    for folder in (*folders, *held_out):  # a fault in the last must not cost the work on the others
        tasks[_task_of(folder)].read(folder)
    rows: list[Row] = []
    start = profile = await tasks[NamingSamples].profile()
    for kind, task in tasks.items():
        fitted = {str(each): await task.encode(each, on_step) for each in folders if _task_of(each) is kind}
        judged = {str(each): await task.encode(each, on_step) for each in held_out if _task_of(each) is kind}
        if not judged:
            judged = {name: samples[2::3] for name, samples in fitted.items() if len(samples) > 2}
            fitted = {name: [each for place, each in enumerate(own) if place % 3 < 2] for name, own in fitted.items()}
        if fitted:
            profile = await task.fit(profile, list(fitted.values()), on_step)
        for is_held_out, sets in enumerate((fitted, judged)):
            for name, samples in sets.items():
                rows.append(
                    Row(name, bool(is_held_out), await task.judge(start, samples), await task.judge(profile, samples))
                )
    return profile, rows


def _task_of(folder: Path) -> type[Samples]:
    if (folder / INSTANCES).exists():
        return DetectingSamples
    if (folder / "masks").is_dir():
        return SegmentingSamples
    return TaggingSamples if (folder / "classes.txt").exists() else NamingSamples
