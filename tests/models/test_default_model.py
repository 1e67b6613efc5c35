"""The real default model, compiled for the CPU, on real photos."""

import numpy as np
import pytest

from vocabfree import Classifier, Segmenter, Tagger
from vocabfree.arrays import unit
from vocabfree.models.checkpoint import DEFAULT, locate
from vocabfree.models.load import load_encoder
from vocabfree.runtime.process import Recent
from vocabfree.runtime.workers import concurrently
from vocabfree.settings import DEFAULT_MODEL

TEXTS = ["a photo of a cat", "Audi TT", "crème brûlée", "Two DOGS, running on the_beach &amp; a ball!", "word " * 200]


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(DEFAULT_MODEL, "cpu")


@pytest.fixture(scope="module")
def vectors(encoder, pixels_for):
    return encoder.encode_images(pixels_for(encoder), patches=True)


@pytest.fixture(scope="module")
def reference(photos):
    """Pooled, patch and text vectors from open_clip in single precision, with its own preprocessing."""
    import open_clip
    import torch
    from open_clip.tokenizer import get_clean_fn
    from transformers import PreTrainedTokenizerFast

    from vocabfree.models.torch_patches import with_patches

    folder = DEFAULT.folder()
    model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>")
    texts = list(map(get_clean_fn("canonicalize"), TEXTS))
    tokens = tokenizer(texts, max_length=64, padding="max_length", truncation=True, return_tensors="pt").input_ids
    images = torch.stack(list(map(preprocess, photos.values())))
    with torch.inference_mode():
        model.eval()
        outputs = model.encode_image(images), with_patches(model.visual, images[:2])[1], model.encode_text(tokens)
    return [unit(output.numpy()) for output in outputs]


def test_images_are_close_to_open_clips(vectors, reference):
    cosines = np.vecdot(vectors.pooled, reference[0])
    assert cosines.mean() >= 0.99
    assert cosines.min() >= 0.98
    assert np.vecdot(vectors.patches[:2], reference[1]).mean() >= 0.9  # merged patches share a vector


def test_texts_are_close_to_open_clips(encoder, reference):
    assert np.vecdot(encoder.encode_texts(TEXTS), reference[2]).min() >= 0.995


def test_vectors_are_those_that_stores_already_hold(encoder, vectors, photos):
    """The tolerance allows for other processors' rounding. The identity is in every store, and must never change."""
    assert DEFAULT.identity == "a622b34dcc2b9e5e"
    cat = vectors.pooled[list(photos).index("chelsea")]
    assert cat[:8] == pytest.approx([-0.0102, 0.001, -0.0088, -0.0296, 0.033, -0.043, 0.018, 0.0039], abs=0.006)
    text = encoder.encode_texts(["a photo of a cat"])[0]
    assert text[:8] == pytest.approx([-0.0118, -0.0001, -0.0083, 0.0105, 0.3503, -0.0441, -0.014, 0.0072], abs=0.003)


def test_the_spelled_out_default_is_what_its_files_say(empty_cache):
    described = locate(str(DEFAULT.folder()))
    assert (described.identity, described.dimensions) == (DEFAULT.identity, DEFAULT.dimensions)


@pytest.mark.parametrize(
    "name", [DEFAULT_MODEL, f"hf-hub:{DEFAULT_MODEL}", "ViT-B-16-SigLIP2:webli", "ViT-B-16-SigLIP2"]
)
def test_every_name_of_the_default_finds_it(name):
    assert locate(name) is DEFAULT


def test_an_image_has_one_vector_alone_in_a_batch_and_with_patches(encoder, pixels_for, vectors, monkeypatch):
    monkeypatch.setattr(encoder, "_passes", Recent(0))
    pixels = pixels_for(encoder)
    alone = encoder.encode_images(pixels[2:3], patches=True)
    beside_extremes = encoder.encode_images(np.stack([0 * pixels[0], pixels[2], 0 * pixels[0] + 255]))
    assert beside_extremes.patches is None
    for pooled in (alone.pooled[0], beside_extremes.pooled[1]):
        np.testing.assert_allclose(pooled, vectors.pooled[2], atol=1e-5)
    np.testing.assert_allclose(alone.patches[0], vectors.patches[2], atol=1e-5)
    assert alone.patches.shape == (1, 14, 14, 768)


@pytest.mark.anyio
async def test_tasks_share_their_pass_over_one_image(encoder, photos, monkeypatch):
    tasks = Classifier.open(device="cpu").classify, Tagger.open(device="cpu").tag, Segmenter.open(device="cpu").segment
    seen, run = [], encoder._tower.run
    monkeypatch.setattr(encoder, "_passes", Recent(32))
    monkeypatch.setattr(encoder._tower, "run", lambda *args: seen.append(args[1]["pixels"].tobytes()) or run(*args))
    await concurrently(lambda task: task(photos["chelsea"]), tasks)
    assert seen.count(DEFAULT.preprocessing.resize(photos["chelsea"]).tobytes()) == 1


def test_a_label_has_one_vector_whatever_its_case_and_company(encoder):
    alone = encoder.encode_texts(["dog"])
    together = encoder.encode_texts(["Dog", "word " * 200, *TEXTS, "", "DOG", " dog. "])
    np.testing.assert_allclose(together[[0, -2, -1]], alone.repeat(3, axis=0), atol=1e-5)


def test_any_text_has_a_unit_vector(encoder):
    vectors = encoder.encode_texts(["", "?!", "猫", "🐕", "a\0b", "caf\udce9", "<eos>", "x" * 50_000])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
@pytest.mark.anyio
async def test_a_photo_is_named_alone_and_in_a_stream(photos):
    result = await Classifier.open().classify(photos["chelsea"])
    assert "cat" in (result.label, *result.broader)
    streamed = [item async for item in Classifier.open().stream([photos["coffee"], photos["chelsea"]])]
    assert streamed[0].label != streamed[1].label == result.label
