import csv
import re
from collections import Counter

from vocabfree.taxonomy.concepts import DATA, load_taxonomy, name_key

TAIL = DATA / "tail"
SCREENED = re.compile(r"\b(squaw(?!k)\w*|hottentot|kaffir|gypsy|jewfish|eskimo|redskins?|\w*porn\w*|playboy|human)\b")


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_the_tail_adds_new_screened_names_under_known_concepts():
    taxonomy = load_taxonomy()
    ids = {taxonomy.id_of(concept) for concept in range(len(taxonomy))}
    rows = [row for path in TAIL.glob("*.tsv") for row in read(path)]
    keys = [name_key(row["name"]) for row in rows]

    assert 20_000 < len(rows) <= 24_000
    assert {row["parent"] for row in rows} <= ids
    assert {row["rarity"] for row in rows} == {"1", "2", "3", "4"}
    assert [key for key, count in Counter(keys).items() if count > 1 or SCREENED.search(key)] == []
    for row in rows:
        assert row["parent"].split("/")[0] not in map(taxonomy.realm, taxonomy.find(row["name"])), row
