from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vocabfree.errors import CaptionError, SettingsError
from vocabfree.labels import checked_labels, label_key, read_labels


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_as_people_type_it(tmp_path, ending):
    path = tmp_path / "labels.txt"
    lines = ["\ufeffHot_Dog", "", "  Café ", "hot  dog", "\t", "CAFE\u0301", "salt, coarse", "A", "A-"]
    path.write_bytes(ending.join(lines).encode())
    assert read_labels(path) == ["Hot_Dog", "Café", "salt, coarse", "A", "A-"]


@pytest.mark.parametrize(
    ("content", "message"), [(b"\n \n", "has no labels"), ("dog\ncafé".encode("cp1252"), "line 2.*UTF-8")]
)
def test_a_bad_file_is_named(tmp_path, content, message):
    path = tmp_path / "labels.txt"
    path.write_bytes(content)
    with pytest.raises(CaptionError, match=f"labels.txt.*{message}"):
        read_labels(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CaptionError, match=r"absent\.txt"):
        read_labels(tmp_path / "absent.txt")


@pytest.mark.parametrize("labels", ["dog", Path("labels.txt"), 3, [], [" ", "_"], ["dog", None], ["a\ud800"]])
def test_what_is_no_list_of_labels_is_refused(labels):
    with pytest.raises(SettingsError, match="labels="):
        checked_labels(labels)


@given(st.lists(st.text("aA _", max_size=3)))
def test_checking_keeps_one_of_each_and_is_idempotent(typed):
    labels = checked_labels(iter([*typed, "dog"]))
    assert sorted(map(label_key, labels)) == sorted({label_key(each) for each in [*typed, "dog"]} - {""})
    assert checked_labels(labels) == labels
