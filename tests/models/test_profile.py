import json
import math

import pytest
from safetensors.numpy import load_file

from stand_in import picture
from vocabfree import Classifier, SettingsError
from vocabfree.models.checkpoint import DEFAULT, locate
from vocabfree.models.profile import SHIPPED, Profile, is_profile, shipped_profile

pytestmark = pytest.mark.anyio


def changed(**values):
    return json.dumps(dict(shipped_profile(DEFAULT)) | values)


def test_the_shipped_profiles_load_and_hold_few_numbers(caplog):
    paths = list(SHIPPED.glob("*.json"))
    assert len({Profile.model_validate_json(path.read_bytes()).encoder for path in paths}) == len(paths) >= 2
    assert all(map(is_profile, paths))
    assert sum(isinstance(value, float) for _, value in shipped_profile.__wrapped__(DEFAULT)) <= 69
    assert not caplog.text


async def test_a_given_profile_is_used(tmp_path):
    (tmp_path / "sure.json").write_text(changed(mass_bias=50, half_clear=-500, clarity_slope=1))
    (tmp_path / "unsure.json").write_text(changed(mass_bias=-50))
    for name, confident in (("sure.json", True), ("unsure.json", False)):
        assert (await Classifier.open(profile=tmp_path / name).classify(picture(0))).confident == confident


async def test_another_encoders_profile_is_refused():
    with pytest.raises(SettingsError, match=r"clip-b32\.json is for another encoder"):
        await Classifier.open(profile=SHIPPED / "clip-b32.json").classify(picture(0))


@pytest.mark.parametrize(
    "text",
    [None, "", "[]", changed()[:-20], changed(scale=0), changed(twin=math.nan), changed(oops=1)],
    ids=["missing", "empty", "a list", "cut", "out of range", "not a number", "an unknown name"],
)
async def test_a_damaged_profile_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "mine.json").write_text(text)
    with pytest.raises(SettingsError, match=r"mine\.json.*calibrate"):
        await Classifier.open(profile=tmp_path / "mine.json").classify(picture(0))


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize(("kind", "family"), [("clip", "clip-b32"), ("siglip", "siglip2-b16")])
def test_an_unprofiled_model_gets_its_familys_numbers_at_its_own_scale(tiny_model, caplog, kind, family):
    checkpoint = locate(str(tiny_model(kind)))
    profile = shipped_profile.__wrapped__(checkpoint)
    theirs = Profile.model_validate_json((SHIPPED / f"{family}.json").read_bytes())
    trained = math.exp(load_file(tiny_model(kind) / "open_clip_model.safetensors")["logit_scale"].item())
    assert (profile.encoder, profile.logit_scale) == (checkpoint.identity, pytest.approx(trained))
    assert profile.scale / trained == pytest.approx(theirs.scale / theirs.logit_scale)
    assert (profile.unlike, profile.synonym) == (theirs.unlike, theirs.synonym)
    assert "vocabfree calibrate" in caplog.text
