import sys
from pathlib import Path

import numpy as np
import pytest

from vocabfree.models.load import load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import DATA, fill, load_taxonomy


@pytest.fixture
def tree(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bank")
    yield __import__("tree")
    del sys.modules["tree"]


def test_the_shipped_concepts_are_the_lists(tree):
    listed, shipped = tree.read_tree(tree.list_files()), load_taxonomy()
    assert [[each.names[0] for each in concept.chain] for concept in listed] == [
        [shipped.names[each] for each in shipped.chain(concept)] for concept in range(len(shipped))
    ]
    assert [concept.names[1:] for concept in listed] == shipped.synonyms
    assert [concept.rarity for concept in listed] == shipped.rarities.tolist()


def test_the_last_vector_of_every_shard_is_its_texts():
    encoder = load_encoder(DEFAULT_MODEL, "cpu")
    bank, row = load_bank(encoder), -1
    for rows in bank.concepts.shards.values():
        row += len(rows)
        texts = bank.concepts.texts(*rows[-1])
        vector = np.array(list(texts.values())) @ encoder.encode_texts(list(texts))
        assert vector @ bank.vectors[row] / np.linalg.norm(vector) > 0.995, texts


def test_it_fits_its_size():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 45e6


@pytest.mark.parametrize(
    ("name", "broader"), [("beagle", {"dog", "animal"}), ("Audi_TT", {"car", "vehicle"}), ("RAMEN", {"food"})]
)
def test_chains(name, broader):
    concepts = load_taxonomy()
    assert broader <= set(concepts.broader(concepts.find(name)[0]))


def test_snow_is_no_animal():
    concepts = load_taxonomy()
    assert "animal" not in {concepts.realm(each) for each in concepts.find("snow")}


def test_a_name_is_only_text_in_a_template():
    assert fill("a photo of a {}", r"odd {0} \1 {}") == r"a photo of an odd {0} \1 {}"


def test_a_faulty_list_names_its_line(tree, tmp_path):
    (tmp_path / "list.txt").write_text("animal\n      too deep\n")
    with pytest.raises(SystemExit, match="line 2"):
        tree.read_tree([tmp_path / "list.txt"])
