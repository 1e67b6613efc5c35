"""Rebuild sdk/vocabfree/taxonomy/data from the lists here.

    python bank/build.py

Only the lists whose prompts have changed are embedded again, so an interrupted build resumes.
"""

import json
from collections import defaultdict

from tree import Concept, list_files, read_kinds, read_regions, read_tree
from vocabfree.models.load import load_encoder
from vocabfree.settings import DEFAULT_MODEL
from vocabfree.taxonomy.concepts import DATA, KINDS, Taxonomy
from vocabfree.taxonomy.vectors import file_stem, shipped_folder, write_vectors


def taxonomy_table(tree: list[Concept]) -> dict[str, object]:
    number = {concept: index for index, concept in enumerate(tree)}
    shards = defaultdict(lambda: defaultdict(list))
    for concept in tree:
        for template, source in concept.templates.items():
            shards[source][template].append(number[concept])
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
        "shards": shards,
    }


def main() -> None:
    table = json.dumps(taxonomy_table(read_tree(list_files())), ensure_ascii=False, separators=(",", ":"))
    (DATA / "taxonomy.json").write_text(table, encoding="utf-8")
    taxonomy, encoder = Taxonomy(DATA / "taxonomy.json"), load_encoder(DEFAULT_MODEL, "cpu")
    folder, current = shipped_folder(encoder), set()
    for shard in (*taxonomy.shards, "regions"):
        path = folder / f"{file_stem(shard, taxonomy.ensembles(shard))}.npz"
        if not path.exists():
            write_vectors(encoder, shard, taxonomy.ensembles(shard), folder / "draft.npz")
            (folder / "draft.npz").replace(path)
            print(f"Embedded {shard}.")
        current.add(path)
    for stale in set(folder.glob("*.npz")) - current:
        stale.unlink()


if __name__ == "__main__":
    main()
