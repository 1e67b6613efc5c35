"""A name similarity that needs no model."""

import numpy as np


def shared_letters(names, others):
    return np.array([[len({*a} & {*b}) / len({*a} | {*b}) for b in others] for a in names], dtype=np.float32)
