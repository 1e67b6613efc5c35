"""Other open_clip models, from local folders."""

import json
import os
import shutil

import numpy as np
import open_clip
import pytest
import torch

from models.tiny_models import CONFIGS
from vocabfree import Classifier, IncompatibleStoreError, InMemoryStore, ModelError
from vocabfree.arrays import unit
from vocabfree.models.checkpoint import locate
from vocabfree.models.torch_encoder import TorchEncoder
from vocabfree.taxonomy.bank import load_bank

pytestmark = pytest.mark.usefixtures("empty_cache")


def encoder_of(folder):
    return TorchEncoder(locate(str(folder)), "cpu")


@pytest.fixture
def copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model("clip"), tmp_path / "copy")


@pytest.mark.parametrize("kind", CONFIGS)
def test_images_get_open_clips_pixels_and_vectors(tiny_model, photos, pixels_for, kind):
    encoder = encoder_of(tiny_model(kind))
    model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{tiny_model(kind)}")
    images, pixels = torch.stack(list(map(preprocess, photos.values()))), pixels_for(encoder)
    preprocessing = encoder.checkpoint.preprocessing
    levels = 255 * (images.permute(0, 2, 3, 1).numpy() * preprocessing.std + preprocessing.mean)
    assert np.abs(levels - pixels).max() < 2.01
    with torch.inference_mode():
        expected = unit(model.eval().encode_image(images).numpy())
    np.testing.assert_allclose(encoder.encode_images(np.tile(pixels, (2, 1, 1, 1))).pooled, [*expected] * 2, atol=1e-3)
    np.testing.assert_allclose(encoder.encode_images(pixels[:1]).pooled, expected[:1], atol=1e-3)


def test_clips_texts_get_open_clips_vectors(tiny_model):
    name, texts = f"local-dir:{tiny_model('clip')}", [f"a photo of {count} dogs" for count in range(40)]
    with torch.inference_mode():
        expected = unit(open_clip.create_model(name).eval().encode_text(open_clip.get_tokenizer(name)(texts)).numpy())
    np.testing.assert_allclose(encoder_of(tiny_model("clip")).encode_texts(texts), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_a_label_has_one_vector_whatever_its_case_and_company(tiny_model, kind):
    encoder = encoder_of(tiny_model(kind))
    upper, _, other = encoder.encode_texts(["DOG", "word " * 200, "cat"])
    np.testing.assert_allclose(upper, encoder.encode_texts(["dog"])[0], atol=1e-5)
    assert not np.allclose(upper, other, atol=1e-3)


@pytest.mark.parametrize(("kind", "shape"), [("clip", (4, 4, 24)), ("siglip", (10, 10, 64))])
def test_patches_come_from_the_same_pass_and_keep_their_places(tiny_model, pixels_for, kind, shape):
    encoder = encoder_of(tiny_model(kind))
    photo = pixels_for(encoder)[0]
    marked, side = photo.copy(), len(photo) // shape[0]
    marked[:side, -side:] = [255, 0, 255]
    pooled, patches = encoder.encode_images(np.stack([photo, marked]), patches=True)
    np.testing.assert_allclose(pooled[:1], encoder.encode_images(photo[None]).pooled, atol=1e-5)
    assert patches.shape == (2, *shape)
    assert np.vecdot(*patches).argmin() == shape[1] - 1  # the top right


def test_a_model_without_patches_says_so(tiny_model, pixels_for):
    encoder = encoder_of(tiny_model("resnet"))
    with pytest.raises(ModelError, match="patch vectors"):
        encoder.encode_images(pixels_for(encoder), patches=True)


@pytest.mark.parametrize("kind", CONFIGS)
@pytest.mark.anyio
async def test_the_same_call_works_on_every_kind_of_model(tiny_model, small_bank, photos, kind):
    result = await Classifier.open(model=tiny_model(kind), device="cpu").classify(photos["chelsea"])
    assert result.label in small_bank.names
    assert 0 <= result.score <= 1


@pytest.mark.anyio
async def test_a_store_is_refused_to_another_model(tiny_model, small_bank, photos):
    store = InMemoryStore()
    await Classifier.open(model=tiny_model("clip"), device="cpu", store=store).classify(photos["chelsea"])
    with pytest.raises(IncompatibleStoreError):
        await Classifier.open(model=tiny_model("resnet"), device="cpu", store=store).classify(photos["chelsea"])


def test_embedding_the_bank_resumes_and_is_not_repeated(tiny_model, small_bank, empty_cache):
    def load(interrupt_after=None):
        encoder, calls = encoder_of(tiny_model("siglip")), []

        def encode_texts(texts):
            if len(calls) == interrupt_after:
                raise KeyboardInterrupt
            calls.append(texts)
            return TorchEncoder.encode_texts(encoder, texts)

        encoder.encode_texts = encode_texts
        return load_bank(encoder).vectors[:], len(calls)

    with pytest.raises(KeyboardInterrupt):
        load(interrupt_after=5)
    resumed, calls = load()
    assert calls == len([*small_bank.shards, "media"]) - 5
    assert load()[1] == 0
    for damaged in ("codes.npy", "*.npz"):  # the index, and one of the shards that it is made from
        os.truncate(next(empty_cache.rglob(damaged)), 100)
    assert load()[1] == 1
    shutil.rmtree(empty_cache)
    np.testing.assert_array_equal(load()[0], resumed)


def test_identity_follows_weights_and_preprocessing_and_not_the_name(tiny_model, copy):
    identities = [locate(str(tiny_model("clip"))).identity]
    assert locate(f"local-dir:{copy}").identity == identities[0]
    (copy / "open_clip_config.json").write_text(json.dumps(CONFIGS["clip"] | {"preprocess_cfg": {"std": [1, 1, 1]}}))
    identities.append(locate(str(copy)).identity)
    shutil.copyfile(tiny_model("resnet") / "open_clip_model.safetensors", copy / "open_clip_model.safetensors")
    assert len({*identities, locate(str(copy)).identity}) == 3


def test_a_folder_is_identified_with_a_cache_that_cannot_be_written(tiny_model, copy, monkeypatch):
    identity = locate(str(tiny_model("clip"))).identity
    monkeypatch.setenv("VOCABFREE_CACHE", str(copy / "open_clip_config.json"))
    assert locate(str(copy)).identity == identity


def test_a_relative_folder_outlasts_a_change_of_directory(copy, monkeypatch):
    monkeypatch.chdir(copy.parent)
    encoder = encoder_of("copy")
    monkeypatch.chdir(copy)
    assert encoder.encode_texts(["dog"]).shape == (1, 24)


@pytest.mark.parametrize("name", ["open_clip_config.json", "open_clip_model.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b'{"model_cfg": 3}'])
def test_a_damaged_folder_is_named(copy, name, content):
    (copy / name).unlink()
    if content is not None:
        (copy / name).write_bytes(content)
    with pytest.raises(ModelError, match="copy"):
        encoder_of(copy)


def test_a_missing_tokenizer_is_named(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("siglip"), tmp_path / "copy", ignore=lambda *_: ["tokenizer.json"])
    with pytest.raises(ModelError, match="tokenizer"):
        encoder_of(folder).encode_texts(["dog"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("./no/folder", "no folder"),
        ("~nobody-at-all/x", "no folder"),
        ("nonsense", "No model"),
        ("ViT-B-32", ":openai"),
    ],
)
def test_an_unknown_model_is_explained(model, message):
    with pytest.raises(ModelError, match=message):
        locate(model)


@pytest.mark.parametrize("device", ["gpu", "cuda:99"])
def test_an_unusable_device_is_named(tiny_model, device):
    with pytest.raises(ModelError, match=f"device='{device}'"):
        TorchEncoder(locate(str(tiny_model("clip"))), device)
