"""Write lists/wordnet_*.txt: the visual nouns of WordNet 3.0 that the other lists lack, placed in their tree.

pip install wordfreq && python bank/import_wordnet.py /usr/share/wordnet
"""

import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from timm.data import ImageNetInfo
from wordfreq import zipf_frequency

from tree import LISTS, Concept, key, read_tree

VISUAL_FILES = {"05": "animals", "06": "objects", "13": "food", "17": "objects", "20": "plants"}
OTHER_VISUAL_FILES = {"10", "15", "21", "25", "27"}  # taken only where people have collected pictures of them
# The nearest of these above a synset gives its realm. A sense is `lemma` or `lemma.number`.
REALMS = {
    "animal": "animal",
    "plant": "plant.2 plant_part",
    "fungus": "fungus",
    "food": "food food.2 edible_fruit vegetable edible_nut",
    "drink": "beverage",
    "vehicle": "conveyance.3",
    "building": "building housing dwelling shelter building_complex place_of_business",
    "structure": "structure way.6 facility",
    "room": "room",
    "landscape": "geological_formation body_of_water land.4 geographical_area",
    "furniture": "furniture",
    "clothing": "clothing footwear.2",
    "accessory": "adornment bag.4 bag.6",
    "tool": "tool implement instrument",
    "machine": "machine",
    "electronics": "electronic_equipment electronic_device computer photographic_equipment",
    "appliance": "appliance.2",
    "musical instrument": "musical_instrument",
    "sports equipment": "sports_equipment game_equipment",
    "toy": "plaything",
    "container": "container",
    "kitchenware": "kitchen_utensil tableware",
    "household item": "furnishing.2 toiletry bedclothes",
    "weapon": "weapon weaponry",
    "artwork": "art",
    "material": "fabric building_material material",
    "object": "artifact natural_object",
}
LIVING_AND_EDIBLE = [{"animal"}, {"plant", "fungus"}, {"food", "drink"}]
LEFT_OUT = """person hominid taxonomic_group drug microorganism body_part chordate_genus animal_group
    instrument_of_torture contraceptive dildo prison_camp concentration_camp whorehouse"""
UNKIND_USES = "obscenity.2 ethnic_slur disparagement slang.2 colloquialism trade_name"
UNKIND_WORDS = re.compile(
    r"\b(ass|bitch|cock|coon|crap\w*|coolie|golliwog+|gypsy|gipsy|hottentot|jackass|jew|jew's|jews'|jewfish|kaf+ir|"
    r"nigger\w*|negro|piss\w*|pussy|shit\w*|squaw\w*|bastard|slave|chink|dyke|fag+ot|spic|redskin|queer|savage|pickaninny|"
    r"nipple|prick|eskimo|mongol|chinaman|idiot|madhouse|bedlam|loony|wog|harem|ghetto|gas chamber|sambo)\b|^tit$",
    re.IGNORECASE,
)
LARGEST_GROUP = 60  # a synset with more below it is a class such as "device", which nobody calls a photo
MOST_NAMES = 3


@dataclass(eq=False)
class Synset:
    id: str
    file: str
    names: list[str]
    hypernyms: list[str]
    uses: list[str]


def read_wordnet(folder: Path) -> tuple[dict[str, Synset], dict[str, list[str]]]:
    synsets, senses = {}, {}
    for line in (folder / "data.noun").read_text().splitlines():
        if not line.startswith(" "):
            fields = line.split(" | ")[0].split()
            end = 4 + 2 * int(fields[3], 16)
            pointers = list(zip(fields[end + 1 :: 4], fields[end + 2 :: 4], fields[end + 4 :: 4], strict=True))
            synsets[fields[0]] = Synset(
                fields[0],
                fields[1],
                [name.replace("_", " ") for name in fields[4:end:2]],
                [target for kind, target, _ in pointers if kind == "@"],
                [target for kind, target, words in pointers if kind == ";u" and words == "0000"],
            )
    for line in (folder / "index.noun").read_text().splitlines():
        if not line.startswith(" "):
            fields = line.split()
            senses[fields[0]] = fields[-int(fields[2]) :]
    return synsets, senses


class Importer:
    def __init__(self, folder: Path, listed: list[Concept]) -> None:
        self.synsets, self.senses = read_wordnet(folder)
        self.pictured = {name[1:] for name in ImageNetInfo("imagenet-22k").label_names()}
        self.realms = {sense: realm for realm, senses in REALMS.items() for sense in self.look_up(senses)}
        self.left_out, self.unkind = self.look_up(LEFT_OUT), self.look_up(UNKIND_USES)
        self.genera = {s.names[0].split()[-1] for s in self.synsets.values() if "genus" in " ".join(s.names)}
        self.above = cache(self._above)
        self.sizes = Counter(above.id for synset in self.synsets.values() for above in self.above(synset)[1:])
        self.listed = defaultdict(list)
        for concept in listed:
            for name in concept.names:
                self.listed[key(name)].append(concept)

    def look_up(self, senses: str) -> set[str]:
        pairs = (sense.partition(".") for sense in senses.split())
        return {self.senses[lemma][int(number or 1) - 1] for lemma, _, number in pairs if lemma in self.senses}

    def _above(self, synset: Synset) -> list[Synset]:
        """The synset and its hypernyms, nearest first."""
        found = [synset]
        for step in found:
            found += [self.synsets[other] for other in step.hypernyms if self.synsets[other] not in found]
        return found

    def realm(self, synset: Synset) -> str | None:
        return next((self.realms[above.id] for above in self.above(synset) if above.id in self.realms), None)

    def sense_rank(self, synset: Synset, name: str) -> int:
        """How many visual senses of the name are commoner than this one."""
        senses = self.senses[name.lower().replace(" ", "_")]
        return sum(self.synsets[other].file in VISUAL_FILES for other in senses[: senses.index(synset.id)])

    def match(self, synset: Synset) -> Concept | None:
        """The listed concept that this synset is."""
        realm = self.realm(synset)
        for name in synset.names:
            for concept in self.listed.get(key(name), []):
                other = concept.chain[-1].names[0]
                is_kin = all((realm in kin) == (other in kin) for kin in LIVING_AND_EDIBLE)
                is_main = name == synset.names[0]
                if is_kin and ((is_main and other == realm) or not self.sense_rank(synset, name)):
                    return concept
        return None

    def names(self, synset: Synset) -> list[str]:
        """Its names as people say them: no Latin, nothing unkind, and no word that usually means something else."""
        usable = [
            name
            for name in synset.names
            if not (
                synset.file in ("05", "20")
                and " " in name
                and name.split()[0] in self.genera
                and name.islower() is False
                and name.split()[1].islower()
                and zipf_frequency(name.split()[0], "en") < 3
            )
            and not UNKIND_WORDS.search(name)
            and len(name) > 2
            and key(name) not in self.listed
            and (name == synset.names[0] or not self.sense_rank(synset, name))
        ]
        return [name for name in usable[:MOST_NAMES] if name == usable[0] or zipf_frequency(name, "en") > 1.5]

    def is_wanted(self, synset: Synset) -> bool:
        if any(above.id in self.left_out for above in self.above(synset)) or self.unkind.intersection(synset.uses):
            return False
        if not (self.realm(synset) and self.names(synset)) or self.sizes[synset.id] > LARGEST_GROUP:
            return False
        if synset.id in self.pictured:
            return synset.file in VISUAL_FILES or synset.file in OTHER_VISUAL_FILES
        name = self.names(synset)[0]
        return synset.file in VISUAL_FILES and zipf_frequency(name, "en") > 2 and not self.sense_rank(synset, name)

    def mark(self, synset: Synset) -> str:
        name = self.names(synset)[0]
        return "??" if synset.id in self.pictured and zipf_frequency(name, "en") > 2 else "???"

    def write(self) -> None:
        matches = {synset: self.match(synset) for synset in self.synsets.values() if self.realm(synset)}
        wanted: dict[str, Synset] = {}
        for synset in sorted(matches, key=lambda synset: synset.id not in self.pictured):
            if not matches[synset] and self.is_wanted(synset):
                first = wanted.setdefault(key(self.names(synset)[0]), synset)
                ranks = [self.sense_rank(each, self.names(each)[0]) for each in (synset, first)]
                if ranks[0] < ranks[1] and (synset.id in self.pictured or first.id not in self.pictured):
                    wanted[key(self.names(synset)[0])] = synset
        kept = set(wanted.values())

        def path(synset: Synset) -> tuple[str, ...]:
            line = f"{' | '.join(self.names(synset))} {self.mark(synset)}"
            for above in self.above(synset)[1:]:
                if concept := matches.get(above):
                    if self.sizes[above.id] <= LARGEST_GROUP or concept.chain[-1].names[0] == self.realm(synset):
                        return *dict.fromkeys(c.names[0] for c in (concept.chain[-1], concept)), line
                elif above in kept:
                    return *path(above), line
            return self.realm(synset), line

        paths = defaultdict(set)
        for steps in map(path, kept):
            group = next((name for name, realms in GROUPS.items() if steps[0] in realms), "objects")
            paths[group].update(steps[:end] for end in range(1, len(steps) + 1))
        for group, lines in paths.items():
            text = "".join(f"{'  ' * (len(steps) - 1)}{steps[-1]}\n" for steps in sorted(lines))
            header = "# From WordNet 3.0 (see ../NOTICE), written by ../import_wordnet.py.\n"
            (LISTS / f"wordnet_{group}.txt").write_text(header + text, encoding="utf-8")


GROUPS = dict(zip(("animals", "plants", "food"), LIVING_AND_EDIBLE, strict=True))

if __name__ == "__main__":
    lists = sorted(path for path in LISTS.glob("*.txt") if not path.stem.startswith("wordnet"))
    Importer(Path(sys.argv[1]), read_tree(lists)).write()
