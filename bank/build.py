"""Rebuild sdk/vocabfree/taxonomy/data from the lists here.

    python bank/build.py

Only the lists whose prompts have changed are embedded again, so an interrupted build resumes.
"""

import hashlib
import json
from collections import defaultdict
from operator import methodcaller

from tree import Concept, lines_of, list_files, read_kinds, read_regions, read_tree
from vocabfree.models.load import load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.concepts import DATA, KINDS, Taxonomy
from vocabfree.taxonomy.tail import TEMPLATES, branch_ensembles, read_branch
from vocabfree.taxonomy.vectors import file_stem, shipped_folder, write_vectors


def taxonomy_table(tree: list[Concept]) -> dict[str, object]:
    number = {concept: index for index, concept in enumerate(tree)}
    shards = defaultdict(lambda: defaultdict(list))
    for concept in tree:
        for template, source in concept.templates.items():
            shards[source][template].append(number[concept])
    by_id = {concept.id: index for concept, index in number.items()}
    tail = {branch: read_branch(branch) for branch in TEMPLATES}
    regions, kinds = list(read_regions(tree)), read_kinds()
    own_kinds = {concept: "stuff" if tildes else "thing" for concept, _, _, tildes in regions}
    realm_kinds = {concept: kinds.get(concept.chain[-1].names[0], "thing") for concept in tree}
    return {
        "names": [concept.names[0] for concept in tree],
        "synonyms": [concept.names[1:] for concept in tree],
        "parents": [number.get(concept.parent, -1) for concept in tree],
        "rarities": [concept.rarity for concept in tree],
        "kinds": [
            KINDS.index(kind if kind == "medium" else own_kinds.get(each, kind)) for each, kind in realm_kinds.items()
        ],
        "regions": [
            (number[concept], appearances, parts, tildes == 2) for concept, appearances, parts, tildes in regions
        ],
        "proper_names": [by_id[each] for each in lines_of("proper_names.txt")],
        "scientific_names": [
            (by_id[each], name) for each, name in map(methodcaller("split", "\t"), lines_of("scientific_names.tsv")[1:])
        ],
        # A realm is no branch's own parent, or every animal would be looked for among the fish.
        "branches": {
            branch: sorted({by_id[row.parent] for row in rows if "/" in row.parent}) for branch, rows in tail.items()
        },
        "tail_version": hashlib.sha256(repr((tail, TEMPLATES)).encode()).hexdigest()[:16],
        "shards": shards,
    }


def main() -> None:
    table = json.dumps(taxonomy_table(read_tree(list_files())), ensure_ascii=False, separators=(",", ":"))
    (DATA / "taxonomy.json").write_text(table, encoding="utf-8")
    taxonomy, encoder = Taxonomy(DATA / "taxonomy.json"), load_encoder(DEFAULT_MODEL, "cpu")
    folder, current = shipped_folder(encoder), set()
    lists = {shard: taxonomy.ensembles(shard) for shard in (*taxonomy.shards, "regions", "media")}
    for shard, ensembles in (lists | {f"tail_{branch}": branch_ensembles(branch) for branch in TEMPLATES}).items():
        path = folder / f"{file_stem(shard, ensembles)}.npz"
        if not path.exists():
            write_vectors(encoder, shard, ensembles, folder / "draft.npz")
            (folder / "draft.npz").replace(path)
            print(f"Embedded {shard}.")
        current.add(path)
    for stale in set(folder.glob("*.npz")) - current:
        stale.unlink()


if __name__ == "__main__":
    main()
