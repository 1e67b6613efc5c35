"""One record for each species of the three lists, with its branch and a measure of how well known it is."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from sources import photographed, read, word_counts
from spelling import lower_case

from vocabfree.taxonomy.concepts import name_key

_RANKS = ("genus", "family", "order", "class", "phylum", "kingdom")
_BRANCHES = {
    "Aves": "birds",
    "Mammalia": "mammals",
    **dict.fromkeys(("Lepidosauria", "Testudines", "Crocodylia", "Amphibia"), "reptiles"),
    "Chordata": "fish",
    "Animalia": "invertebrates",
    "Plantae": "plants",
    "Fungi": "fungi",
}
_UNSEEN = {"Homo", "Nematoda", "Platyhelminthes", "Chlorophyta", "Saccharomycetes", "Microsporidia", "Ascidiacea"}
_UNSEEN |= {"Pucciniomycetes", "Dothideomycetes", "Sordariomycetes", "Leotiomycetes", "Taphrinomycetes"}  # blights
_HEAD_STARTS = {"mammals": 1.2, "plants": 0.7, "fish": 0.5}  # the lists name even the obscure ones of these
_WIDESPREAD = re.compile(r"(common|american|eurasian|european|northern|eastern|western|great|greater) ")


@dataclass(eq=False)
class Species:
    scientific_name: str
    names: list[str]  # the first is the one to give
    taxa: list[str]  # in the order of _RANKS
    habit: str = ""
    fame: float = 0
    concepts: list[int] = field(default_factory=list)  # those of the bank that have one of its names

    @property
    def branch(self) -> str:
        return next(_BRANCHES[taxon] for taxon in self.taxa if taxon in _BRANCHES)


def read_species(folder: Path) -> list[Species]:
    ncbi = {row["scientific_name"]: row for row in read(folder, "species_ncbi") if row["rank"] == "species"}
    found = {
        name: Species(name, [row["wikidata_title"], row["ncbi_name"]], [row[rank] for rank in _RANKS])
        for name, row in ncbi.items()
        if row["class"] != "Aves"
    }
    for row in read(folder, "species_birds"):
        if not row["extinct"]:
            taxa = [row["genus"], row["family"], row["order"], "Aves", "Chordata", "Animalia"]
            names = [row["name"], *row["other_names"].split("|")]
            found[row["scientific_name"]] = Species(row["scientific_name"], names, taxa)
    for row in read(folder, "species_plants_usda"):
        if row["rank"] == "species" and row["group"] != "Lichen":
            taxa = [row["genus"], row["family"], row["order"], "", "", "Plantae"]
            plant = found.setdefault(row["scientific_name"], Species(row["scientific_name"], [], taxa))
            plant.names.insert(1, row["name"])  # ahead of NCBI's, which is often not English
            plant.habit = row["growth_habit"].split(",")[0]
            plant.fame = 0.5 + min(int(row["us_states"] or 0), 45) / 20
    # AviList has moved many birds to another genus since NCBI named them.
    by_title = {name_key(row["wikidata_title"]): row for row in ncbi.values() if row["wikidata_title"]}
    for each in found.values():
        plain = [name for name in each.names if re.fullmatch(r"[^\d(),/]+", name)]
        each.names = [lower_case(name, folder) for name in plain if name.split()[0] != each.taxa[0] or " " not in name]
        each.names.sort(key=lambda name: each.branch != "birds" and name_key(name) not in photographed(folder))
        if each.names:
            each.fame += _fame(each, ncbi.get(each.scientific_name) or by_title.get(name_key(each.names[0])), folder)
    return [each for each in found.values() if each.names and _UNSEEN.isdisjoint(each.taxa)]


def _fame(species: Species, ncbi: dict[str, str] | None, folder: Path) -> float:
    name = name_key(species.names[0])
    keys = {name_key(each) for each in (*species.names, species.scientific_name)}
    fame = 3.0 * bool(keys & photographed(folder)) + 0.7 * bool(_WIDESPREAD.match(name))
    fame += 0.5 * all(word in word_counts(folder) for word in name.split())
    fame -= _HEAD_STARTS.get(species.branch, 0)
    if ncbi:
        fame += bool(ncbi["ncbi_name"]) + 0.5 * bool(ncbi["wikidata_title"])
        # Both databases numbered the best-known species first.
        fame += _earliness(ncbi["ncbi_id"], 500_000, 1.5) + 1.5 * _earliness(ncbi["wikidata_id"], 1_500_000, 1.8)
    return fame


def _earliness(identifier: str, late: int, most: float) -> float:
    return min(most, max(0, math.log10(late / int(identifier.lstrip("Q") or late))))
