import csv
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vocabfree.captions.caption import Caption
from vocabfree.captions.read import read_captions
from vocabfree.captions.write import write_captions
from vocabfree.errors import CaptionError

texts = st.text("aé🐶 ,;|\t\r\n\"'=-@`", min_size=1).map(str.strip).filter(bool)
captions = st.builds(Caption, text=texts, label=st.none() | texts)


@pytest.mark.parametrize("name", ["c.csv", "c.tsv", "c.jsonl", "c.parquet", "c.csv.gz", "c.parquet.gz"])
@given(rows=st.lists(captions, max_size=4))
@example(rows=[Caption(text='a\t"b" c', label="'=1"), Caption(text="x\r\n```\ncaption,label\ny")])
def test_exports_are_read_back_exactly(tmp_path_factory, name, rows):
    path = tmp_path_factory.mktemp("export") / name
    assert write_captions(path, ((caption, "garage") for caption in rows)) == len(rows)
    assert list(read_captions(path)) == rows


def test_a_spreadsheet_sees_text_in_every_column(tmp_path):
    write_captions(tmp_path / "c.csv", [(Caption(text="=1+1", label="@x"), "-d"), (Caption(text="é"), "d")])
    with (tmp_path / "c.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["caption", "label", "domain"], ["'=1+1", "'@x", "'-d"], ["é", "", "d"]]


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl.gz", "c.parquet"])
@pytest.mark.parametrize("text", ["a\0b", "a" * 200_000], ids=["nul", "long"])
def test_a_failed_export_leaves_the_old_file_alone(tmp_path, name, text):
    (tmp_path / name).write_text("old")
    with pytest.raises(CaptionError, match="could not be read back"):
        write_captions(tmp_path / name, [(Caption(text="fine"), "d"), (Caption(text=text), "d")])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "c.csv").touch(0o600)
    write_captions(tmp_path / "c.csv", [])
    assert (tmp_path / "c.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("c.xlsx", "must end in .csv"), ("absent/c.csv", "Cannot write")])
def test_bad_destinations(tmp_path, name, message):
    with pytest.raises(CaptionError, match=message):
        write_captions(tmp_path / name, [])
