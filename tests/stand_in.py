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
from vocabfree.models.profile import shipped_profile
from vocabfree.pipeline import engine, task
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.products import inner_products
from vocabfree.taxonomy.bank import Bank, load_bank

_numbers = itertools.count()


class StandIn:
    """Equal inputs get equal vectors, and others unrelated ones. Clearing `gate` holds up the images."""

    device = "cpu"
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
    """Yields a new stand-in, which `model=stand_in.name` selects. It uses the default's bank and profile."""
    stand_in, real_encoder, fill_bank = StandIn(), engine.load_encoder, Bank.__init__

    def encoder_for(model, device):
        return stand_in if model == stand_in.name else real_encoder(model, device)

    def bank_for(bank, encoder):
        vars(bank).update(vars(load_bank(_OWNER_OF_THE_BANK))) if encoder is stand_in else fill_bank(bank, encoder)

    @once_per_process
    def profile_for(checkpoint):
        return shipped_profile(DEFAULT if checkpoint is stand_in.checkpoint else checkpoint)

    with (
        mock.patch.object(engine, "load_encoder", encoder_for),
        mock.patch.object(Bank, "__init__", bank_for),
        mock.patch.object(task, "shipped_profile", profile_for),
    ):
        try:
            yield stand_in
        finally:
            stand_in.gate.set()


def picture(number):
    """A small array that differs for each number."""
    return np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)


def _vector(data):
    return unit(np.random.default_rng(zlib.crc32(data)).standard_normal(DEFAULT.dimensions, np.float32))
