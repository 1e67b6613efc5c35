"""The long tail: rarer names from reference lists, in branches that are loaded only for images that lie near them."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Indices, Objects
from vocabfree.models.base import Encoder
from vocabfree.models.quantised import QuantisedIndex
from vocabfree.runtime.cache import cached_folder
from vocabfree.taxonomy.concepts import DATA, Ensemble, Taxonomy, ensemble
from vocabfree.taxonomy.vectors import list_vectors

_ANIMAL = "a photo of a {}, a type of animal"
TEMPLATES = {
    "birds": "a photo of a {}, a type of bird",
    "mammals": _ANIMAL,
    "reptiles": _ANIMAL,
    "fish": "a photo of a {}, a type of fish",
    "invertebrates": _ANIMAL,
    "plants": "a photo of a {}, a type of plant",
    "fungi": "a photo of a {}, a type of fungus",
    "brands": "a photo of the {}",
    "landmarks": "a photo of {}",
    "signs": "a photo of a {} on the road",
    "products": "a photo of a {}",
    "places": "a photo of a {}",
}


class Row(NamedTuple):
    name: str
    parent: str  # a concept's id
    rarity: str
    scientific_name: str


def read_branch(branch: str) -> list[Row]:
    lines = (DATA / "tail" / f"{branch}.tsv").read_text(encoding="utf-8").splitlines()
    return [Row(*line.split("\t")) for line in lines[1:]]


def branch_ensembles(branch: str) -> list[Ensemble]:
    return [ensemble(row.name, [TEMPLATES[branch]]) for row in read_branch(branch)]


class Branch:
    """Arrays have a value for each name. Each name is a leaf under one of the taxonomy's concepts."""

    def __init__(self, encoder: Encoder, taxonomy: Taxonomy, branch: str) -> None:
        def build(folder: Path) -> None:
            names, parents, rarities, scientific = zip(*read_branch(branch), strict=True)
            columns = names, [taxonomy.by_id[each] for each in parents], list(map(int, rarities)), scientific
            (folder / "names.json").write_text(json.dumps(columns))
            QuantisedIndex.write(list_vectors(encoder, f"tail_{branch}", partial(branch_ensembles, branch)), folder)

        folder = cached_folder(f"{encoder.checkpoint.identity}/{branch}-index-{taxonomy.version}", build)
        names, parents, rarities, scientific = json.loads((folder / "names.json").read_bytes())
        self.names: Objects = np.array(names, object)
        self.parents: Indices = np.array(parents)
        self.rarities: Indices = np.array(rarities)
        self.scientific_names: list[str] = scientific
        self.vectors = QuantisedIndex(folder)
