from dataclasses import replace

import numpy as np

from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.profile import shipped_profile
from vocabfree.scoring.candidates import Candidates, Column

PARENTS = {"dog": "animal", "cat": "animal", "beagle": "dog", "basset": "dog", "pug": "dog", "car": "vehicle"}
NAMES = ["animal", "vehicle", *PARENTS]
# The numbers that the made-up cases were written for, which fitting the shipped profile must not move.
PROFILE = shipped_profile(DEFAULT).model_copy(
    update={"temperature": 1.1, "parent_credit": 0.3, "likeness_weight": 4, "likeness_width": 0.08}
    | {"mass_slope": 1, "mass_bias": 0.59, "clarity_slope": 1, "half_clear": 4.3}
    | {"unlike": 0.7, "alike": 0.82, "twin": 0.95, "memory_weight": 200, "memory_margin": 0.1, "collection_weight": 40}
)


def pool(*taught, **logits):
    """One image's candidates: a small tree of names that are all unlike. `taught` has a name, logit and origin each."""
    listed = [*((name, logits.get(name, -10), None) for name in NAMES), *taught]
    axes = np.eye(len(listed), dtype=np.float32)
    columns = [Column(name, axis, *rest) for axis, (name, *rest) in zip(axes, listed, strict=True)]
    candidates = Candidates.padding(1, 0, len(listed), depth=3).extended([columns])
    for column, name in enumerate(NAMES):
        broader = filter(None, [parent := PARENTS.get(name), PARENTS.get(parent)])
        for step, each in enumerate(broader, 1):
            candidates.lineages[0, column, step] = NAMES.index(each)
    return candidates


def with_clarity(candidates, clarity):
    return replace(candidates, blank_logits=candidates.logits.max(axis=1) - clarity)
