import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vocabfree.errors import CaptionError
from vocabfree.tables import MAX_LINE_LENGTH, escape_cell, read_lines, read_table, unescape_cell

ROWS = [{"file": "a.jpg", "label": "crème, brûlée"}, {"file": "b.jpg", "label": 'a 5"\nnail'}]
CLEAN = 'file,label\na.jpg,"crème, brûlée"\nb.jpg,"a 5""\nnail"\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_table(tmp_path / name, ["file"], ["label"]))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'file;label\na.jpg;crème, brûlée\nb.jpg;"a 5""\nnail"\n',
        'file\tlabel\na.jpg\tcrème, brûlée\nb.jpg\t"a 5""\nnail"\n',
        'sep=^\nfile^label\na.jpg^crème, brûlée\nb.jpg^"a 5""\nnail"\n',
        CLEAN.replace("file,label", ' File , "LABEL "').replace(',"', ', "'),
        "\n,\n" + CLEAN.replace("b.jpg", " \n,,,\nb.jpg") + "\n\n",
        "Our labels,\n\n" + CLEAN,
        "File\n" + CLEAN,
        CLEAN.replace("file,label", "Filename,Class"),
        CLEAN.replace("file,label", "image_path,category"),
        CLEAN.replace("b.jpg", "\ufefffile,label\nb.jpg"),
        f"```csv\n{CLEAN}```\n",
        ',label,note,file,\n0,"crème, brûlée",x,a.jpg,\n1,"a 5""\nnail",,b.jpg,\n',
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(read, content):
    assert read(content) == ROWS


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "T.CSV.GZ") == ROWS


def test_an_absent_optional_cell_is_empty(read):
    assert read("file\na.jpg\n") == read("file,label\na.jpg\n") == [{"file": "a.jpg", "label": ""}]


def test_a_tsv_cell_may_begin_with_a_quotation(read):
    assert read('file\tlabel\na\t"Open" sign\n', "t.tsv") == [{"file": "a", "label": '"Open" sign'}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('file,label\na,"dog\nb,cat\n', "line 2: a quote is not closed"),
        ('file,label\na,"dog\nb,"cat"\n', "line 2: a quote is not closed"),
        ('file\tlabel\na\t"dog\nb\tcat\n', "line 2: a quote is not closed"),
        ('file,label\n"a\n",x\nb,big, dog\n', "line 4: 3 cells .* comma"),
        ("file,label\na, b,\n", "line 2: 3 cells"),
        ("file,,\na, b,\n", "line 2: 3 cells where the table has 1"),
        ("label,file\ndog\n", "line 2: only 1"),
        ("file,label\na;dog\n", "line 2: the cells are not separated by a comma"),
        ("a,dog\nfile,label\nz,cat\n", "line 1: this looks like data"),
        ("file,label,Label\n", "two columns called 'label'"),
        ("file,labels\na,dog\n", "'labels' would be ignored"),
        ("name,label\na,dog\n", "names 'file'; it begins with 'name,label'"),
        ("", "it is empty"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (CLEAN.encode("utf-16-le"), "line 1: this is not UTF-8"),
        pytest.param("file\n" + "x" * (MAX_LINE_LENGTH + 1), "line 2: longer than", id="endless-line"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_file_line_and_cause(read, content, message):
    with pytest.raises(CaptionError, match=rf"t\.csv.*{message}"):
        read(content)


def test_unreadable_files(read, tmp_path):
    with pytest.raises(CaptionError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-12], "t.csv.gz")
    with pytest.raises(CaptionError, match=r"Cannot read .*absent\.txt"):
        list(read_lines(tmp_path / "absent.txt"))


def test_rows_stream(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"file\n" + b"a\n" * 500 + b"\xff")
    assert next(read_table(tmp_path / "t.csv", ["file"])) == {"file": "a"}


def test_lines_are_stripped_and_never_blank(tmp_path):
    (tmp_path / "l.txt").write_bytes("\ufeff dog \r\n\r\ncrème\u2028brûlée\n".encode())
    assert list(read_lines(tmp_path / "l.txt")) == ["dog", "crème\u2028brûlée"]


@given(st.text("'=+-@\t\r a"))
def test_escaping_disarms_formulas_and_is_reversible(text):
    cell = escape_cell(text)
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert unescape_cell(cell) == text


def test_ordinary_apostrophes_are_left_alone():
    assert escape_cell("'tis a dog") == unescape_cell("'tis a dog") == "'tis a dog"


@given(
    cells=st.lists(st.text('ab ,;\t"\n').map(lambda text: f"x{text}x"), min_size=2, max_size=2),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_is_read(tmp_path_factory, cells, delimiter):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["file", "label"], cells])
    assert list(read_table(path, ["file", "label"])) == [{"file": cells[0], "label": cells[1]}]
