import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.load import load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import DATA, KINDS, Taxonomy, fill, load_taxonomy
from vocabfree.taxonomy.tail import branch_ensembles
from vocabfree.taxonomy.vectors import file_stem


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


def table_of(tree, lists):
    return runpy.run_path(str(tree.LISTS.parent / "build.py"))["taxonomy_table"](tree.read_tree(lists))


def ids_of(taxonomy):
    return {taxonomy.id_of(concept): name.casefold().replace("-", " ") for concept, name in enumerate(taxonomy.names)}


def test_the_shipped_kinds_and_regions_are_the_lists(tree):
    listed = json.loads(json.dumps(table_of(tree, tree.list_files())))
    shipped = json.loads((DATA / "taxonomy.json").read_bytes())
    assert [part for part in listed if listed[part] != shipped[part]] == [], "run bank/build.py"


def test_ids_are_unique():
    taxonomy = load_taxonomy()
    assert len(ids_of(taxonomy)) == len(taxonomy)
    assert taxonomy.id_of(taxonomy.find("beagle")[0]) == "animal/beagle"


def test_ids_outlast_reordered_and_longer_lists(tree, tmp_path):
    (tmp_path / "more.txt").write_text("animal\n  zorblax\n")
    table = table_of(tree, [tmp_path / "more.txt", *reversed(tree.list_files())])
    (tmp_path / "taxonomy.json").write_text(json.dumps(table))
    assert ids_of(Taxonomy(tmp_path / "taxonomy.json")) == ids_of(load_taxonomy()) | {"animal/zorblax": "zorblax"}


def test_kinds():
    taxonomy = load_taxonomy()
    expected = {"beagle": "thing", "sky": "stuff", "hand": "part", "kitchen": "scene", "oil painting": "medium"}
    assert {name: taxonomy.kinds[taxonomy.find(name)[0]] for name in expected} == expected
    assert set(taxonomy.kinds) == set(KINDS)


def test_the_shipped_vectors_match_their_prompts():
    taxonomy = load_taxonomy()
    stems = {file_stem(shard, taxonomy.ensembles(shard)) for shard in (*taxonomy.shards, "regions", "media")}
    stems |= {file_stem(f"tail_{branch}", branch_ensembles(branch)) for branch in taxonomy.branches}
    assert {path.stem for path in (DATA / DEFAULT.identity).iterdir()} == stems, "run bank/build.py"


def test_the_last_vector_of_every_shard_is_its_texts():
    encoder = load_encoder(DEFAULT_MODEL, "cpu")
    bank, row = load_bank(encoder), -1
    for shard, rows in bank.taxonomy.shards.items():
        row += len(rows)
        texts = bank.taxonomy.ensembles(shard)[-1]
        vector = np.array(list(texts.values())) @ encoder.encode_texts(list(texts))
        assert vector @ bank.vectors[row] / np.linalg.norm(vector) > 0.995, texts


def test_it_fits_its_size():
    assert sum(path.stat().st_size for path in DATA.rglob("*")) < 45e6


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
