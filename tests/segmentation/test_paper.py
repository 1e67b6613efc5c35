import json
import string
import sys

import numpy as np
import pytest

from photos import CAT, COFFEE, MOTORCYCLE
from vocabfree import MissingDependencyError, ModelError, Segmenter
from vocabfree.arrays import unit
from vocabfree.papers.segmentation import CROPS, dense_cells

pytestmark = pytest.mark.anyio

CAPTIONS = [f"a {name} {ending}" for name in ("motorcycle", "floor", "shelf") for ending in ("up close", "at noon")]


class Stripes:
    """Gives each name a column."""

    def logits(self, picture, names):
        return np.eye(len(names))[:, None]


async def taught(**arguments):
    segmenter = Segmenter.open(**arguments)
    await segmenter.add_captions(CAPTIONS)
    return segmenter


def test_a_cell_is_the_mean_of_the_crops_that_contain_it():
    assert len(set(CROPS)) == 283
    crops = unit(np.random.default_rng(0).standard_normal((283, 8), np.float32))
    centres = (np.indices((16, 16)).reshape(2, -1).T + 0.5) / 16
    inside = np.array([[a < x < c and b < y < d for a, b, c, d in CROPS] for y, x in centres])
    assert (inside.sum(axis=1).min(), inside.sum(axis=1).max()) == (3, 12)
    assert np.allclose(dense_cells(crops)[0], unit(inside @ crops), atol=1e-6)


async def test_densecased_gives_a_16_by_16_map_of_the_captions_words(spacy_model):
    result = await (await taught(method="densecased")).segment(MOTORCYCLE)
    assert result.labels[result.mask[250, 400]] == "motorcycle"
    assert set(result.labels) <= set(" ".join(CAPTIONS).split())
    assert len(result.labels) > 1
    assert np.diff(result.mask, axis=0).any(axis=1).sum() <= 15


async def test_sam_s_masks_are_named_from_the_bank_when_there_are_no_captions(monkeypatch):
    monkeypatch.setattr("vocabfree.papers.sam._POINTS_A_SIDE", 4)
    result = await Segmenter.open(method="sam").segment(COFFEE)
    assert len(result.labels) > 1
    assert {"coffee", "cup"} & set(result.labels)


async def test_the_dense_head_places_the_candidates(spacy_model):
    result = await (await taught(method="candidates")).segment(MOTORCYCLE)
    assert [result.labels[result.mask[at]] for at in [(250, 400), (80, 650)]] == ["motorcycle", "shelf"]


async def test_any_object_with_logits_is_a_segmenter():
    result = await Segmenter.open(method="candidates", segmenter=Stripes(), labels=["a", "b"], other=False).segment(CAT)
    assert (result.mask[0, 0], result.mask[0, -1]) == (0, 1)


@pytest.mark.parametrize("logits", [np.zeros((2, 4)), np.zeros((3, 4, 4)), np.full((2, 4, 4), np.nan)])
async def test_a_segmenter_s_wrong_answer_is_a_typed_error(logits, monkeypatch):
    monkeypatch.setattr(Stripes, "logits", lambda *_: logits)
    with pytest.raises(ModelError, match="Stripes"):
        await Segmenter.open(method="candidates", segmenter=Stripes(), labels=["a", "b"], other=False).segment(CAT)


async def test_clipseg_with_random_weights(tmp_path):
    import transformers

    tokens = [*string.ascii_lowercase, *(f"{each}</w>" for each in string.ascii_lowercase)]
    vocabulary = {token: number for number, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "CLIPTokenizer"}))
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.CLIPSegConfig(
        text_config=tower | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53},
        vision_config=tower | {"image_size": 32, "patch_size": 8},
        extract_layers=[0, 1],
    )
    transformers.set_seed(0)
    transformers.CLIPSegForImageSegmentation(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    labels = [letter * 3 for letter in "abcdefghi"] + ["long " * 200]
    result = await Segmenter.open(method="candidates", segmenter=str(tmp_path), labels=labels).segment(CAT)
    assert result.mask.shape == (300, 451)
    assert len(result.regions) > 1


async def test_a_missing_model_or_library_is_a_typed_error(tmp_path, monkeypatch):
    segmenter = Segmenter.open(method="candidates", segmenter=str(tmp_path))
    with pytest.raises(ModelError, match=tmp_path.name):
        await segmenter.segment(CAT)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingDependencyError, match=r"\.\[paper\]"):
        await segmenter.segment(CAT)
