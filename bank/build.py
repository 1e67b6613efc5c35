"""Rebuild sdk/vocabfree/bank/data from lists/.

    python bank/build.py

Text vectors are kept in the cache, so a rebuild encodes only new texts, and an interrupted one resumes.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from tree import Concept, list_files, read_tree
from vocabfree.arrays import Floats
from vocabfree.bank.concepts import DATA, Concepts
from vocabfree.bank.shards import write_shard
from vocabfree.encoder.checkpoint import DEFAULT
from vocabfree.encoder.load import load_encoder
from vocabfree.runtime.cache import cache_root


def write_concepts(tree: list[Concept]) -> None:
    number = {concept: index for index, concept in enumerate(tree)}
    shards = defaultdict(lambda: defaultdict(list))
    for concept in tree:
        for template, source in concept.templates.items():
            shards[source][template].append(number[concept])
    columns = {
        "names": [concept.names[0] for concept in tree],
        "synonyms": [concept.names[1:] for concept in tree],
        "parents": [number.get(concept.parent, -1) for concept in tree],
        "rarities": [concept.rarity for concept in tree],
        "shards": shards,
    }
    (DATA / "concepts.json").write_text(
        json.dumps(columns, ensure_ascii=False, separators=(",", ":")), encoding="utf-8"
    )


def encode(cache: sqlite3.Connection, texts: Sequence[str]) -> Floats:
    def cached(text: str) -> tuple[bytes] | None:
        return cache.execute("select vector from vectors where text = ?", [text]).fetchone()

    new = [text for text in texts if not cached(text)]
    for start in range(0, len(new), 256):
        chunk = new[start : start + 256]
        vectors = load_encoder(DEFAULT.name, "cpu").encode_texts(chunk).astype(np.float16)
        with cache:
            cache.executemany("insert into vectors values (?, ?)", zip(chunk, map(bytes, vectors), strict=True))
    return np.stack([np.frombuffer(cached(text)[0], np.float16) for text in texts]).astype(np.float32)


def main() -> None:
    DATA.mkdir(exist_ok=True)
    write_concepts(read_tree(list_files()))
    concepts = Concepts(DATA / "concepts.json")
    cache_root().mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(cache_root() / f"bank-texts-{DEFAULT.identity}.db")
    cache.execute("create table if not exists vectors (text text primary key, vector blob)")
    for path in DATA.glob("*.npz"):
        if path.stem not in concepts.shards:
            path.unlink()
    for shard, rows in concepts.shards.items():
        write_shard(DATA / f"{shard}.npz", concepts, shard, partial(encode, cache))
        print(f"{shard}: {len(rows)} rows")


if __name__ == "__main__":
    main()
