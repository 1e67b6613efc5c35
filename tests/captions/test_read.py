import gzip
import os
import threading

import pyarrow
import pytest
from pyarrow.parquet import write_table

from vocabfree.captions.caption import Caption, StoredCaption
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
    "class.csv": "caption,class\na hex bolt,M8\ncrème brûlée,\n,nut\n",
    "category.csv": "Category Name;Caption\nM8;a hex bolt\n;crème brûlée\nnut;\n",
    "both.csv": "caption,category,label\na hex bolt,parts,M8\ncrème brûlée,food,\n,parts,nut\n",
    "hosts.csv": "caption,label,domain,image_url\na hex bolt,M8,a.org,x\ncrème brûlée,,b.org,y\n,nut,c.org,z\n",
    "class.json": f"[{','.join(RECORDS)}]".replace("label", "class"),
    "class.parquet": parquet(category=["M8", None, "nut"], caption=["a hex bolt", "crème brûlée", ""]),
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


def test_only_an_export_has_domains(read):
    assert read("c.csv", "caption,domain\na dog,example.org\n") == [Caption(text="a dog")]
    assert read("c.csv", "note;Domain;Caption;Label\nok;pets;a dog;\n;;a cat;\n") == [
        StoredCaption(text="a dog", domain="pets"),
        Caption(text="a cat"),
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", FILES)
def test_every_format_is_read_from_a_pipe(tmp_path, name):
    os.mkfifo(tmp_path / name)
    data = FILES[name].encode() if isinstance(FILES[name], str) else FILES[name]
    threading.Thread(target=(tmp_path / name).write_bytes, args=[data], daemon=True).start()
    assert list(read_captions(tmp_path / name)) == LABELLED


REFUSED = [
    ("c.csv", "product name\nhex bolt\n", "begins with 'product name'"),
    ("c.csv", "spare part\nhex bolt\n", "begins with 'spare part'"),
    ("c.csv", "Name of the part\nhex bolt\n", "begins with 'Name of the part'"),
    ("c.txt", "product name\nhex bolt\n", "Make that line 'caption'"),
    ("c.txt", "text\tlabel\na hex bolt\tM8\n", "Make that line 'caption'"),
    ("c.txt", '["a dog", "a cat"]', "holds JSON"),
    ("c.csv", "caption,species\na bird,robin\n", "'species' would be ignored"),
    ("c.csv", "caption,class,category\na bird,robin,animal\n", "two columns called 'class' and 'category'"),
    ("c.json", "[" * 30_000 + "]" * 30_000, "nested over 100 deep"),
    ("c.jsonl", "[" * 900 + "]" * 900, "line 1"),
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
