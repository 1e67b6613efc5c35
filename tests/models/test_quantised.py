import numpy as np

from vocabfree.arrays import unit
from vocabfree.models.load import load_encoder
from vocabfree.models.quantised import QuantisedIndex, QuantisedVectors, quantised_products
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.bank import load_bank


def vectors(count, seed):
    """As an encoder's, they share a direction, and a few of their dimensions are far larger than the rest."""
    spread = np.where(np.arange(768) % 200, 1, 3)
    return unit(np.float32((np.random.default_rng(seed).standard_normal((count, 768)) + 0.5) * spread))


def test_products_are_close_to_exact_in_any_batch(tmp_path):
    parts, queries = [vectors(300, 0), -vectors(7, 1), vectors(1, 2)], vectors(20, 3)
    QuantisedIndex.write(QuantisedVectors.joined(list(map(QuantisedVectors.of, parts))), tmp_path)
    index, exact = QuantisedIndex(tmp_path), np.concatenate(parts)
    assert np.vecdot(unit(index[:]), exact).min() > 0.999
    errors = np.abs(index.products(queries) - queries @ exact.T)
    assert errors.mean() < 0.005
    assert errors.max() < 0.03
    np.testing.assert_array_equal(index.products(queries[:1]), index.products(queries)[:1])
    assert not index.products(np.zeros((1, 768), np.float32)).any()
    assert np.abs(quantised_products(exact)(queries) - queries @ exact.T).max() < 0.03


def test_the_banks_products_with_real_photos_are_close_to_exact(pixels_for):
    encoder = load_encoder(DEFAULT_MODEL, "cpu")
    images, bank = encoder.encode_images(pixels_for(encoder)).pooled, load_bank(encoder).vectors
    errors = np.abs(bank.products(images) - images @ bank[:].T)
    assert errors.mean() < 0.003
    assert errors.max() < 0.02
