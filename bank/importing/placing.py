"""Where each species hangs in the bank, and where the bank disagrees with the reference lists."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rows import BANK, BY_ID, Row, endings, find, rarity
from sources import table
from species import Species

from vocabfree.taxonomy.concepts import name_key

_FAME_BARS = (5.5, 3.7, 2.2)
_NO_HEADS = {f"animal/{name}" for name in ("cat", "dog", "horse", "cow", "pig", "chicken", "nymph")}  # of no wild kind
_HOMES = {
    **{f"animal/{name}": ("birds",) for name in ("bird", "duck", "chicken")},
    **{f"animal/{name}": ("fish",) for name in ("fish", "shark")},
    **{f"animal/{name}": ("reptiles",) for name in ("snake", "lizard", "turtle", "frog", "salamander")},
    **{f"animal/{name}": ("invertebrates",) for name in ("insect", "butterfly", "moth", "beetle", "spider", "worm")},
    **{BANK.id_of(concept): ("mammals",) for concept, _ in BANK.shards["mammals"] if BANK.depths[concept] == 1},
    **{f"animal/{name}": ("mammals",) for name in ("dog", "cat", "horse")},
}
_OTHER_SPECIES = {"Ranoidea chloris"}  # its title is what people call another frog


class Placing:
    def __init__(self, species: list[Species]) -> None:
        self.species = species
        claims = defaultdict(list)
        for each in species:
            realm = BY_ID[table("groups")[each.taxa[-1]]]
            each.concepts = list(dict.fromkeys(concept for name in each.names for concept in find(name, realm)))
            for concept in each.concepts:
                claims[concept].append(each)
        self.bearers = Counter(key for each in species for key in set(map(_letters, each.names)))
        # For each concept, the families of the species that are named after it, as "bald eagle" is after "eagle".
        self.namesakes: dict[int, Counter[str]] = defaultdict(Counter)
        for each in species:
            for concept in self._heads(each):
                self.namesakes[concept][each.taxa[1]] += 1
        self.matches = {concept: rivals[0] for concept, rivals in claims.items() if self._is_match(concept, rivals)}
        self.members: dict[int, set[str]] = defaultdict(set)  # the families that the bank has below each concept
        for concept, each in self.matches.items():
            for above in BANK.chain(concept)[1:]:
                self.members[above].add(each.taxa[1])

    def rows(self, branch: str) -> Iterator[Row]:
        """Best known first."""
        species = [each for each in self.species if each.branch == branch]
        by_name = {each: self._parent_by_name(each) for each in species}
        relatives = defaultdict(list)
        for each in species:
            relatives[each.taxa[0]].append(by_name[each])
        known_genera = {each.taxa[0] for each in self.matches.values()}
        fame = {each: each.fame + 0.5 * (each.taxa[0] in known_genera) for each in species}
        for each in sorted(species, key=lambda each: -fame[each]):
            if any(_fits(concept, each) for concept in each.concepts):
                continue
            parent = by_name[each]
            if parent is None:
                usual, count = Counter(relatives[each.taxa[0]]).most_common(1)[0]
                is_clear = usual is not None and usual not in self.matches and count > len(relatives[each.taxa[0]]) / 2
                parent = usual if is_clear else _groups(each)[0]
            name, group = each.names[0], BANK.names[_groups(each)[0]]
            if group in ("butterfly", "moth") and not name.endswith(("butterfly", "moth", "worm")):
                name += f" {group}"  # "satellite" and "large copper" do not stand alone
            elif BANK.find(name):
                continue
            yield Row(name, parent, rarity(fame[each], _FAME_BARS), each.scientific_name)

    def scientific_names(self) -> list[str]:
        agreed = {concept: each for concept, each in self.matches.items() if _fits(concept, each)}
        agreed = {concept: each for concept, each in agreed.items() if each.scientific_name not in _OTHER_SPECIES}
        return sorted(f"{BANK.id_of(concept)}\t{each.scientific_name}" for concept, each in agreed.items())

    def print_disagreements(self) -> None:
        written = {concept for shard, rows in BANK.shards.items() if "wordnet" not in shard for concept, _ in rows}
        checked = sorted(written & self.matches.keys())
        print(f"Checked {len(checked)} species of the model-written lists. Look at these:")
        for concept in checked:
            each, parent = self.matches[concept], BANK.parents[concept]
            peers = self.namesakes[parent] + Counter(
                self.matches[other].taxa[1] for other in checked if other != concept and BANK.parents[other] == parent
            )
            is_odd = peers.total() > 2 and each.taxa[1] not in peers and max(peers.values()) > 0.6 * peers.total()
            group = _groups(each)[0]
            is_outside = BANK.realm(group) == "animal" and group not in BANK.chain(concept)
            if is_odd or is_outside or not _fits(concept, each):
                print(f"  {' < '.join(BANK.names[BANK.chain(concept)])}, but it is in {' '.join(each.taxa[1:4])}")

    def _is_match(self, concept: int, rivals: list[Species]) -> bool:
        """One species has the concept's own name, and that is no word for a group, as "wren" is."""
        is_own = any(BANK.find(name)[:1] == [concept] and name == BANK.names[concept] for name in rivals[0].names)
        is_alone = len(rivals) == 1 and self.bearers[_letters(BANK.names[concept])] == 1
        return is_alone and is_own and self.namesakes[concept].total() < 3

    def _heads(self, species: Species) -> list[int]:
        # The bank sets some names apart from their other senses, as "crane bird" and "bass fish".
        suffix = " tree" if species.habit == "Tree" else {"birds": " bird", "fish": " fish"}.get(species.branch, "")
        realm = _groups(species)[-1]
        heads = [
            concept for end in endings(species.names[0]) for concept in find(end, realm) or find(end + suffix, realm)
        ]
        return [concept for concept in heads if _fits(concept, species) and BANK.id_of(concept) not in _NO_HEADS]

    def _parent_by_name(self, species: Species) -> int | None:
        genus, family = species.taxa[:2]
        for concept in self._heads(species):
            namesakes = self.namesakes[concept]
            if concept in self.matches:
                agrees = self.matches[concept].taxa[0] == genus
            else:
                is_usual = namesakes[family] >= max(2, namesakes.total() / 5)
                agrees = is_usual or family in self.members[concept]
            if agrees and concept not in _groups(species)[1:]:
                return concept
        return None


def _letters(name: str) -> str:
    """The same for "tree frog" and "treefrog"."""
    return name_key(name).replace(" ", "")


def _groups(species: Species) -> list[int]:
    """The concepts that groups.txt gives for it, narrowest first and its realm last."""
    taxa = [*species.taxa[:-1], species.habit, species.taxa[-1]]
    return [BY_ID[table("groups")[taxon]] for taxon in taxa if taxon in table("groups")]


def _fits(concept: int, species: Species) -> bool:
    """False if the concept lies in a group of another branch, as a bird does for a butterfly called "peacock"."""
    chain = {BANK.id_of(each) for each in BANK.chain(concept)}
    if species.branch == "birds":
        return bool(chain & {"animal/bird", "animal/duck", "animal/chicken"})
    return all(species.branch in branches for group, branches in _HOMES.items() if group in chain)
