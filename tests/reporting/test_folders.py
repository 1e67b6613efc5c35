import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from reporting.samples import classification, failure
from stand_in import picture, standing_in
from vocabfree.reporting.folders import folder_name, sort_photo


@given(st.text())
@example("..")
@example("/etc/cron.d")
@example("C:\\Windows")
@example("NUL .txt")
@example("𠀀" * 300)
@example("\udce9")
def test_a_label_is_one_plain_folder_name(label):
    name = folder_name(label)
    assert 0 < len(name.encode()) < 255
    assert not re.search(r'[/\\:*?"<>|\0\n]|^[. ]|[. ]$|^nul *(\.|$)', name, re.IGNORECASE)


def test_a_name_keeps_what_it_can():
    labels = ["Milk 3%", "बिल्ली", "St. Bernard", "console", "AC/DC", "con", "_unsure"]
    assert list(map(folder_name, labels)) == [*labels[:4], "AC DC", "con_", "unsure"]


@pytest.mark.anyio
@pytest.mark.parametrize("link", [False, True])
async def test_namesakes_are_all_kept_and_a_rerun_adds_nothing(tmp_path, link):
    photos = [tmp_path / folder / "pet.jpg" for folder in ("a", "b", "out/cat")]
    for photo in photos:
        photo.parent.mkdir(parents=True)
        photo.write_text(photo.parent.name)
    for _ in range(2):
        placed = [await sort_photo(classification("cat", str(each)), tmp_path / "out", link=link) for each in photos]
        assert [each.read_text() for each in placed] == [each.read_text() for each in photos] == ["a", "b", "cat"]
        assert sorted(placed) == sorted((tmp_path / "out/cat").iterdir())
    assert placed[0].is_symlink() == link
    assert await sort_photo(classification("cat", str(photos[0]), score=0.2), tmp_path) == tmp_path / "_unsure/pet.jpg"
    assert await sort_photo(failure(), tmp_path) is None


@pytest.mark.parametrize("how", [[], ["--link"]])
def test_the_command_does_not_read_its_own_output(run_command, how):
    Path("photos").mkdir()
    Image.fromarray(picture(1)).save("photos/a.png")
    with standing_in() as model:
        for _ in range(2):
            status, out, _ = run_command(
                "classify", "photos", "--sort", "photos/by", *how, "--json", "--model", model.name
            )
            assert (status, len(out.splitlines())) == (0, 1)
    assert [each.read_bytes() for each in Path("photos/by").glob("*/*")] == [Path("photos/a.png").read_bytes()]


@pytest.mark.parametrize("options", [["--link"], ["--sort", "."], ["--sort", "a.png/out"]])
def test_a_bad_folder_is_found_before_the_model_is(run_command, options):
    Path("a.png").touch()
    status, _, error = run_command("classify", ".", *options, "--model", "./no-model")
    assert (status, "--sort" in error) == (2, True)
