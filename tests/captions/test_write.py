import csv
import gzip
import sys

import pyarrow
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.captions.read import read_captions
from vocabfree.captions.write import write_captions
from vocabfree.errors import CaptionError
from vocabfree.knowledge.captions import LONGEST_CAPTION, checked_caption

texts = st.text("aé🐶 ,;|\t\r\n\"'=-@`", min_size=1).map(str.strip).filter(bool)
captions = st.builds(StoredCaption, text=texts, label=st.none() | texts, domain=texts)
NAMES = ["c.csv", "c.tsv", "c.jsonl", "c.parquet", "c.csv.gz", "c.parquet.gz"]
DOG = [(Caption(text="a dog"), "pets")]


@pytest.mark.parametrize("name", NAMES)
@given(rows=st.lists(captions, max_size=4))
@example(rows=[StoredCaption(text='a\t"b"\xa0c', label="'=1", domain="example.org")])
@example(rows=[StoredCaption(text="x\r\n```\ncaption,label\ny", domain="d")])
def test_exports_are_read_back_exactly_and_can_be_replaced(tmp_path_factory, name, rows):
    path = tmp_path_factory.mktemp("export") / name
    assert write_captions(path, ((caption, caption.domain) for caption in rows)) == len(rows)
    assert list(read_captions(path)) == rows
    write_captions(path, DOG)
    assert list(read_captions(path)) == [StoredCaption(text="a dog", domain="pets")]


def test_a_spreadsheet_sees_text_in_every_column(tmp_path):
    write_captions(tmp_path / "c.csv", [(Caption(text="=1+1", label="@x"), "-d"), (Caption(text="é"), "d")])
    with (tmp_path / "c.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["caption", "label", "domain"], ["'=1+1", "'@x", "'-d"], ["é", "", "d"]]


@pytest.mark.parametrize("name", NAMES)
def test_whatever_a_store_holds_is_exported_and_can_be_added(tmp_path, name):
    long = [letter * LONGEST_CAPTION for letter in 'a"\x01=']
    for _ in range(2):
        write_captions(tmp_path / name, [(Caption(text=text), "d") for text in ["a\0b", *long]])
    assert [checked_caption(each).text for each in read_captions(tmp_path / name)] == ["a\ufffdb", *long]


@pytest.mark.parametrize("name", NAMES)
def test_an_export_of_nothing_replaces_nothing(tmp_path, name):
    write_captions(tmp_path / name, DOG)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(CaptionError, match="nothing was read"):
        write_captions(tmp_path / name, [])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


EXPORT = '\ufeffcaption,label,domain\n"a dog","","pets"\n'
LINE = '{"caption": "a dog", "label": null, "domain": "pets"}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, b"mine") for name in NAMES),
        ("c.csv", b"caption,label,domain\na dog,,pets\n"),
        ("c.csv", EXPORT.replace("domain", "domain,note").replace('"pets"', '"pets","ok"').encode()),
        ("c.csv", f'{EXPORT}"a cat","","pets","a note"\n'.encode()),
        ("c.csv.gz", gzip.compress(f"{EXPORT}a cat,,pets\n".encode(), mtime=0)),
        ("c.jsonl", (LINE + LINE.replace("}", ', "note": 1}')).encode()),
        ("c.jsonl", b'"a dog"\n'),
    ],
)
def test_another_file_or_an_edited_export_is_kept(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CaptionError, match="is no earlier export"):
        write_captions(tmp_path / name, DOG)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_parquet_file_with_other_columns_is_kept(tmp_path):
    write_table(pyarrow.table({"caption": ["a"], "label": ["b"], "domain": ["c"], "n": [1]}), tmp_path / "c.parquet")
    with pytest.raises(CaptionError, match="is no earlier export"):
        write_captions(tmp_path / "c.parquet", DOG)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "c.csv").touch(0o600)
    write_captions(tmp_path / "c.csv", [])
    assert (tmp_path / "c.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("c.xlsx", "must end in .csv"), ("absent/c.csv", "Cannot write")])
def test_bad_destinations(tmp_path, name, message):
    with pytest.raises(CaptionError, match=message):
        write_captions(tmp_path / name, [])
