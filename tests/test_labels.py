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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", "Label\ncat\nsalt, coarse\n"),
        ("l.names", "Product name:\ncat\nsalt, coarse\n"),
        ("l.txt", "id\tname\n1\tcat\n2\tsalt, coarse\n"),
        ("l.txt", "0\tcat\n1\tsalt, coarse\n"),
        ("l.txt", '"cat"\n"salt, coarse"\n'),
        ("l.txt", "# Our range\ncat\nsalt,\xa0coarse\n"),
        ("l.txt", 'sku,name\nA1,cat\nB2,"salt, coarse"\n'),
        ("l.csv", 'cat\n"salt, coarse"\n'),
        ("l.csv", "classes\ncat\nsalt, coarse\n"),
        ("l.csv", 'sku,name\nA1,cat\nB2,"salt, coarse"\n'),
        ("l.csv", "Our range;\n\nSKU;Name\nA1;cat\nA2;\nB2;salt, coarse\n"),
        ("l.csv", 'name,label\nTom,cat\nSel,"salt, coarse"\n'),
        ("l.json", '["cat", "salt, coarse"]'),
        ("l.txt", '\ufeff[\n  "cat",\n  "salt, coarse"\n]\n'),
        ("l.json", '{"1": "salt, coarse", "0": "cat"}'),
        ("l.json", '{"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "salt, coarse"}]}'),
        ("l.jsonl", '{"label": "cat"}\n"salt, coarse"\n'),
    ],
)
def test_lists_tables_and_json_give_the_same_labels(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_labels(tmp_path / name) == ["cat", "salt, coarse"]


@pytest.mark.parametrize(
    "labels",
    [["price tag", "label", "tag, price", "box"], ["[unknown]", "cat"], ["tench, Tinca tinca", "hen, a bird"], ["#7"]],
)
def test_labels_that_resemble_a_layout_are_kept(tmp_path, labels):
    (tmp_path / "l.txt").write_text("\n".join(labels))
    assert read_labels(tmp_path / "l.txt") == labels


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", "A1,cat\nB2,dog\n", "several cells on a line"),
        ("l.txt", "cat, dog, bird\n", "several cells on a line"),
        ("l.csv", "name,category\nTom,cat\n", r"which of \['name', 'category'\]"),
        ("l.csv", "Our range\nlabel\ncat\n", "line 2: 'label' may be a header or a label"),
        ("l.txt", "['cat', 'dog']", "not valid JSON"),
        ("l.json", '[["cat"]]', "item 1: a label must be text"),
        ("l.json", '"cat"', "no list of labels"),
        pytest.param("l.json", "[" * 30_000, "not valid JSON", id="nested"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(CaptionError, match=message):
        read_labels(tmp_path / name)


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
