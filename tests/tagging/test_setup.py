"""Settings, preparation and saved taggers, with encoders that cost nothing."""

import pickle

import anyio
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from models.tiny_models import use_small_bank, write_model
from stand_in import picture
from vocabfree import SettingsError, Tagger
from vocabfree.models.load import load_encoder
from vocabfree.papers.rcnn_tokens import learn_names

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "options",
    [
        *({"grids": grids} for grids in ([0], [9], [2.5], "2,3")),
        {"labels": "dog"},
        {"method": "rcnn"},
        *({"labels": ["dog"], name: "what"} for name in ("method", "describe", "integration", "gamma", "llm", "oops")),
    ],
)
def test_bad_settings_are_refused_at_once(options):
    with pytest.raises(SettingsError):
        Tagger.open(**options)


async def test_labels_are_encoded_once_for_all_the_taggers_and_calls_that_share_them(stand_in):
    async with anyio.create_task_group() as group:
        for number in range(8):
            group.start_soon(Tagger.open(labels=["a_{b}", "c"], grids=(), model=stand_in.name).tag, picture(number))
    assert stand_in.texts.count("a photo of an a {b}") == 1


async def test_seven_thousand_labels(stand_in):
    labels = [f"part {number}" for number in range(7000)]
    result = await Tagger.open(labels=labels, grids=(), model=stand_in.name).tag(picture(0))
    assert list(result.scores) == labels
    assert all(0 < score < 1 for score in result.scores.values())


async def test_the_bank_describes_labels_offline(stand_in):
    await Tagger.open(labels=["dog"], method="rcnn", model=stand_in.name).prepare()
    for form in ("a dog, which has ", "a dog, which is an animal", ", which is a dog", "a dog, which appears together"):
        assert any(form in text for text in stand_in.texts)


async def test_a_saved_tagger_encodes_no_text_and_keeps_to_its_model(stand_in, tmp_path):
    tagger = Tagger.open(labels=["Dog", "b"], grids=(2,), integration="eigenvector", model=stand_in.name)
    await tagger.save(tmp_path / "tagger")
    await tagger.save(tmp_path / "tagger")
    stand_in.texts.clear()
    assert await Tagger.load(tmp_path / "tagger", model=stand_in.name).tag(picture(0)) == await tagger.tag(picture(0))
    assert not stand_in.texts
    with pytest.raises(SettingsError, match=stand_in.name):
        await Tagger.load(tmp_path / "tagger").tag(picture(0))


async def test_other_files_are_neither_loaded_nor_replaced(stand_in, tmp_path):
    tagger, good = Tagger.open(labels=["dog"], model=stand_in.name), tmp_path / "good"
    await tagger.save(good)
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-10])
    (tmp_path / "folder").mkdir()
    (tmp_path / "pickle").write_bytes(pickle.dumps({}))
    save_file(load_file(good), tmp_path / "bare")
    with safe_open(good, "numpy") as file:
        save_file(load_file(good) | {"push": np.zeros(3)}, tmp_path / "misshapen", file.metadata())
    for path in (tmp_path / name for name in ("cut", "pickle", "bare", "misshapen", "missing/file", "folder")):
        with pytest.raises(SettingsError, match=path.name):
            Tagger.load(path)
        with pytest.raises(SettingsError, match=path.name):
            await tagger.save(path)
    with pytest.raises(SettingsError, match="labels="):
        await Tagger.open(model=stand_in.name).save(good)


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("kind", ["clip", "siglip"])
async def test_clip_and_siglip_take_the_same_call(kind, tmp_path, monkeypatch):
    use_small_bank(monkeypatch, tmp_path)
    tagger = Tagger.open(labels=["dog", "animal"], grids=(2,), model=write_model(kind, tmp_path), device="cpu")
    scores = (await tagger.tag(picture(0))).scores
    assert 0 < scores["dog"] <= scores["animal"] <= 1


@pytest.mark.usefixtures("empty_cache")
def test_learned_tokens_approach_the_descriptions(tmp_path):
    encoder = load_encoder(str(write_model("clip", tmp_path)), "cpu")
    means = encoder.encode_texts(["a photo of a hairy four legged animal.", "a photo of a small red steel car."])
    start = encoder.encode_texts(["a photo of a dog dog dog dog.", "a photo of a car car car car."])
    learned = learn_names(encoder.checkpoint, ["dog", "car"], means, lambda _: np.zeros_like(means[0]))
    assert (np.vecdot(learned, means) > np.vecdot(start, means) + 0.01).all()
