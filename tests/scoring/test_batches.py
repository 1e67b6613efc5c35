"""A name does not depend on which other images share its batch."""

import numpy as np
import pytest

from stand_in import picture, standing_in
from vocabfree import Classifier
from vocabfree.arrays import unit
from vocabfree.images.fingerprint import fingerprint

pytestmark = pytest.mark.anyio

PAIRS = [("beagle", "basset hound"), ("espresso", "cappuccino"), ("sofa", "armchair")]


def torn_images(bank):
    """Look-alikes that each lie between two names, and then copies of a few, with their fingerprints."""
    random, images = np.random.default_rng(0), []
    for pair in PAIRS:
        names = bank.of([bank.taxonomy.find(name)[0] for name in pair])
        look = unit(random.standard_normal(names.shape[1]))
        for share in random.random(12):
            images.append(0.3 * np.array([share, 1 - share]) @ names + look + random.normal(0, 0.012, len(look)))
    originals = random.permutation([*range(len(images)), *range(0, len(images), 5)])
    noise = random.normal(0, 0.004, (len(originals), len(look))) * (random.random((len(originals), 1)) < 0.7)
    return unit(np.float32(np.array(images)[originals] + noise)), [fingerprint(picture(each)) for each in originals]


@pytest.mark.parametrize("granularity", ["auto", "basic"])
@pytest.mark.parametrize("memory", [False, True])
async def test_names_do_not_depend_on_the_batches(memory, granularity):
    async def named(size):
        namer = await Classifier.open(model=encoder.name, memory=memory, granularity=granularity)._namer()
        (images, fingerprints), namings = torn_images(await namer.bank()), []
        for start in range(0, len(images), size):
            namings += await namer.name(images[start : start + size], fingerprints[start : start + size], remember=True)
        return namings

    with standing_in() as encoder:
        alone, *batched = [await named(size) for size in (1, 7, 64)]
    if granularity == "auto":
        assert any(each.memory for each in alone) == memory
    for namings in batched:
        assert [(each.label, each.memory) for each in namings] == [(each.label, each.memory) for each in alone]
        assert [each.score for each in namings] == pytest.approx([each.score for each in alone], abs=1e-4)
        assert [each.evidence for each in namings] == [each.evidence for each in alone]
