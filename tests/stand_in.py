"""An encoder that needs no model, for tests and benchmarks of everything around one."""

import itertools
import threading
import zlib
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

from vocabfree.arrays import unit
from vocabfree.models.base import ImageVectors
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.pipeline import engine
from vocabfree.runtime.products import inner_products
from vocabfree.taxonomy.bank import load_bank

_numbers = itertools.count()


class StandIn:
    """Equal inputs get equal vectors, and others unrelated ones. Clearing `gate` holds up the images."""

    batch_size = 4
    parallel_calls = 2

    def __init__(self, checkpoint=None):
        self.checkpoint = checkpoint or replace(DEFAULT, name=f"stand-in-{next(_numbers)}", weights_sha256="stand-in")
        self.name = self.checkpoint.name
        self.batches = []  # the size of each
        self.texts = []
        self.gate = threading.Event()
        self.gate.set()

    def encode_images(self, pixels, *, patches=False):
        self.batches.append(len(pixels))
        assert self.gate.wait(30), "the gate was left shut"
        pooled = np.stack([_vector(image.tobytes()) for image in pixels])
        return ImageVectors(pooled, np.tile(pooled[:, None, None], (1, 14, 14, 1)) if patches else None)

    def encode_texts(self, texts):
        self.texts += texts
        return np.stack([_vector(text.encode()) for text in texts])

    def products_with(self, matrix):
        return partial(inner_products, vectors=matrix)


_OWNER_OF_THE_BANK = StandIn(DEFAULT)


@contextmanager
def standing_in():
    """Yields a new stand-in, which `model=stand_in.name` selects. It uses the shipped bank's vectors."""
    stand_in, real_encoder, real_bank = StandIn(), engine.load_encoder, engine.load_bank

    def encoder_for(model, device):
        return stand_in if model == stand_in.name else real_encoder(model, device)

    def bank_for(encoder):
        return load_bank(_OWNER_OF_THE_BANK) if encoder is stand_in else real_bank(encoder)

    with mock.patch.multiple(engine, load_encoder=encoder_for, load_bank=bank_for):
        try:
            yield stand_in
        finally:
            stand_in.gate.set()


def picture(number):
    """A small array that differs for each number."""
    return np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)


def _vector(data):
    return unit(np.random.default_rng(zlib.crc32(data)).standard_normal(DEFAULT.dimensions, np.float32))
