"""The bank's spelling of a name that its source writes in title case or in the plural."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from rows import BANK
from sources import read, word_counts

_BEFORE_A_PLACE = {"new", "north", "south", "east", "west", "cape", "saint", "san", "mount", "lake", "el", "la"}
_AFTER_A_PLACE = {"island", "islands", "river", "sea", "valley", "coast", "canyon"}
_UNCHANGED = r"(?:ss|us|is|ics|pants|shorts|jeans|glasses|goggles|scissors|shears|pliers|tongs|leggings|tights|series)$"
_PLURALS = (
    (r"(kni|wi)ves$", r"\1fe"),
    (r"(shel|scar|lea|loa|hal)ves$", r"\1f"),
    (r"\b(cookie|pie|tie|brownie|hoodie|beanie|smoothie|movie|bootie|axe|mousse|quiche)s$", r"\1"),
    (r"ies$", "y"),
    (r"(ss|x|ch|sh|tato|mato|lens|bus)es$", r"\1"),
    (r"\bmice$", "mouse"),
    (r"\bfeet$", "foot"),
    (r"s$", ""),
)


def singular(name: str) -> str:
    if not re.search(_UNCHANGED, name):
        for ending, replacement in _PLURALS:
            if re.search(ending, name):
                return re.sub(ending, replacement, name)
    return name


def lower_case(name: str, folder: Path) -> str:
    """Only proper nouns keep their capitals."""
    words = name.split()
    proper = [*(_is_proper(word, folder) for word in words[:-1]), False]
    for place, word in enumerate(words[:-1]):
        proper[place] |= word.lower() in _BEFORE_A_PLACE and proper[place + 1]
        proper[place] |= word.lower() in _AFTER_A_PLACE and place > 0 and proper[place - 1]
    return " ".join(word if keeps else word.lower() for word, keeps in zip(words, proper, strict=True))


def _is_proper(word: str, folder: Path) -> bool:
    lower, seen = word.lower(), _spellings(folder)
    if word == lower or re.search(r"-[a-z]|...(?:ed|ous)$", word):
        return False
    if seen[word] or seen[lower]:
        return seen[word] > 2 * seen[lower]
    return lower not in word_counts(folder) or lower.endswith(("an", "ese", "a", "i", "o", "u"))


@cache
def _spellings(folder: Path) -> Counter[str]:
    """How often each word occurs in the lists that give capitals to proper nouns only."""
    names = [name for concept, name in enumerate(BANK.names) if BANK.realm(concept) in ("animal", "plant")]
    names += [row["name"] for row in read(folder, "species_plants_usda")]
    names += [row["ncbi_name"] for row in read(folder, "species_ncbi")]
    names += [row["wikidata_title"].partition(" ")[2] for row in read(folder, "species_ncbi")]
    return Counter(word for name in names for word in name.split())
