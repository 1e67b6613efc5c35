"""What the label memory gains and costs on each set, and how well `score` holds over groups of sets.

python benchmarks/naming_memory.py
"""

import random

import anyio
import numpy as np

from naming_sets import FOLDER, HELD_OUT, SEVEN, WILD
from vocabfree.evaluation.calibration.naming import NamingSamples
from vocabfree.evaluation.calibration.search import calibration_error
from vocabfree.evaluation.comparison import name_in_turn


async def main() -> None:
    task, rows, scored = NamingSamples(), {}, {}
    profile = await task.profile()
    namer = await task._namer(profile)
    print("set: cluster accuracy and semantic IoU alone; what memory adds to each; % of labels that a shuffle changes")
    for name in (*SEVEN, *WILD, "imagenet"):
        samples = await task.encode(FOLDER / name, lambda _: None)
        order = random.Random(0).sample(range(len(samples)), len(samples))
        named = await name_in_turn(namer, [each.image for each in samples])
        shuffled = await name_in_turn(namer, [samples[place].image for place in order])
        alone, remembered = (
            np.array([*task._metrics(labels, samples).values()][:2])
            for labels in ((await task._answers(profile, samples))[0], [each.label for each in named])
        )
        changed = 100 * np.mean([named[place].label != each.label for place, each in zip(order, shuffled, strict=True)])
        rows[name] = np.array([*alone, *(remembered - alone), changed])
        scored[name] = [(a.score, task._is_right(a.label, b)) for a, b in zip(named, samples, strict=True)]
        print(name, rows[name].round(1), flush=True)
    for title, names in (("seven", SEVEN), ("wild", WILD), ("fifteen", SEVEN + WILD), ("held out", HELD_OUT)):
        scores, right = np.array([pair for name in names for pair in scored[name]]).T
        print(
            title,
            np.mean([rows[name] for name in names], axis=0).round(1),
            f"calibration error {calibration_error(scores, right):.3f};",
            f"{(scores >= 0.5).mean():.0%} confident, of which {right[scores >= 0.5].mean():.0%} right",
        )


if __name__ == "__main__":
    anyio.run(main)
