import gzip

import pyarrow
import pytest
from pyarrow.parquet import write_table

from vocabfree.captions.caption import Caption
from vocabfree.captions.read import read_captions
from vocabfree.errors import CaptionError

LABELLED = [Caption(text="a hex bolt", label="M8"), Caption(text="crème brûlée"), Caption(text="nut", label="nut")]
RECORDS = [
    '{"Caption": " a hex\\u00a0bolt", "label": "M8"}',
    '{"caption": "crème brûlée", "label": null, "id": 1}',
    '{"caption": ""}',
    '{"label": "nut"}',
]


@pytest.fixture(params=["", ".gz"])
def read(request, tmp_path):
    def read(name, content):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / f"{name}{request.param}"
        path.write_bytes(gzip.compress(data) if request.param else data)
        return list(read_captions(path))

    return read


def parquet(**columns):
    sink = pyarrow.BufferOutputStream()
    write_table(pyarrow.table(columns), sink)
    return sink.getvalue().to_pybytes()


FILES = {
    "c.csv": "caption,label\na hex bolt,M8\ncrème brûlée,\n,\n,nut\n",
    "c.tsv": "Label\tCaption\nM8\ta hex bolt\n\tcrème brûlée\nnut\t\n",
    "excel.txt": "Caption\tLabel\r\na hex bolt\tM8\r\ncrème brûlée\t\r\n\tnut\r\n",
    "typed.txt": "caption, label\na hex bolt, M8\ncrème brûlée,\n, nut\n",
    "c.jsonl": "\ufeff" + "\r\n\r\n".join(RECORDS),
    "coco.json": f'\ufeff{{"images": [{{"caption": "no"}}], "annotations": [{",".join(RECORDS)}]}}',
    "list.json": f"[{','.join(RECORDS)}]",
    "c.parquet": parquet(Caption=["a hex bolt", "crème brûlée", None, ""], label=["M8", None, None, "nut"]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_captions(read, name):
    assert read(name, FILES[name]) == LABELLED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", 'a dog, running\n\n"Open" sign, lit\n'),
        ("c.tsv", 'a dog, running\n"Open" sign, lit\n'),
        ("c.tsv", '1.jpg#0\ta dog, running\n2.jpg#0\t"Open" sign, lit\n'),
        ("c.tsv", 'a dog, running\thttps://example.org/1\n"Open" sign, lit\thttps://example.org/2\n'),
        ("c.csv", '1;a dog, running\n2;"""Open"" sign, lit"\n'),
        ("c.jsonl", '"a dog, running"\n"\\"Open\\" sign, lit"\n'),
    ],
)
def test_files_without_a_header(read, name, content):
    assert [caption.text for caption in read(name, content)] == ["a dog, running", '"Open" sign, lit']


@pytest.mark.parametrize("name", ["c.csv", "c.txt"])
def test_commas_under_a_lone_header_are_punctuation(read, name):
    assert read(name, "Caption\na dog, running, fast\n") == [Caption(text="a dog, running, fast")]


def test_a_text_file_may_begin_with_the_word_caption(read):
    assert [caption.text for caption in read("c.txt", "meme, caption, cat\na dog")] == ["meme, caption, cat", "a dog"]


REFUSED = [
    ("c.csv", "caption\na hex bolt,M8\n", "line 2: 2 cells"),
    ("c.tsv", "a hex bolt\tM8\na wing nut\tM6\n", "needs a header row"),
    ("c.tsv", "a hex bolt\thex bolt\n", "needs a header row"),
    ("c.csv", "id,text\n1,a dog\n", "needs a header row"),
    ("c.csv", "Image description\na dog\n", "needs a header row"),
    ("c.csv", "a dog, running fast\na cat, sitting down\n", "needs a header row"),
    ("c.tsv", "1\ta big dog\n2\ta cat\tcat\n", "line 2: 3 cells"),
    ("c.jsonl", '{"caption": "a"}\n{"caption": \n', "line 2: not valid JSON"),
    ("c.jsonl", '{"text": "a dog", "label": "dog"}', "line 1: there is no 'caption'"),
    ("c.jsonl", '{"caption": ["a", "b"]}', "the caption must be text"),
    ("c.jsonl", '{"caption": "\\ud800"}', "the caption must be text"),
    ("c.jsonl", "[" * 100_000, "not valid JSON"),
    ("c.json", '{"annotations": [{"bbox": [1]}]}', "item 1: there is no 'caption'"),
    ("c.json", '{"annotations": [{"caption": "a"}', "not valid UTF-8 JSON"),
    ("c.json", '{"caption": "a"}\n{"caption": "b"}', "name it .jsonl"),
    ("c.json", '{"images": []}', "no captions"),
    ("c.json", '["é"]'.encode("cp1252"), "not valid UTF-8 JSON"),
    ("c.json", "", "not valid UTF-8 JSON"),
    ("c.parquet", parquet(text=["a"]), "it has text"),
    ("c.parquet", parquet(caption=["a"], label=[3]), "row 1: the label must be text"),
    ("c.parquet", parquet(caption=["a"])[:-9], "not a whole Parquet file"),
    ("c.xlsx", "", "Cannot tell the format"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[message for *_, message in REFUSED])
def test_doubtful_files_are_refused(read, name, content, message):
    with pytest.raises(CaptionError, match=message):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "count", "beginning"),
    [
        ("cc3m_validation.tsv.gz", 15_833, "author : a life"),
        ("cc3m_train_sample.tsv.gz", 4_459, "a very typical"),
        ("redcaps_sample.jsonl.gz", 321_338 - 723, "room with"),
        ("flickr30k.token.tsv.gz", 155_070, "Two young guys"),
        ("coco_captions_val2017.json.gz", 23_248, "A black Honda"),
        ("coco_captions_train2017_sample.csv.gz", 26_245, "A bicycle"),
    ],
)
def test_published_data_sets(shared, name, count, beginning):
    captions = read_captions(shared / "data" / "captions" / name)
    assert next(captions).text.startswith(beginning)
    assert 1 + sum(caption.label is None for caption in captions) == count
