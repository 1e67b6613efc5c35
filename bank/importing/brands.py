"""Logos, from three lists of brands and a model-written list of the famous ones."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rows import BY_ID, Row, rarity
from sources import photographed, read, table, word_counts

_FAME_BARS = (math.inf, 3.2, 2.0)  # rarity 1 is for famous_brands.txt alone
# Sites, teams and newspapers have more Wikimedia pages than goods that are as well known.
_USUAL_SITELINKS = {"websites": 25, "newspapers": 16, "f1-teams": 20, "airlines": 14, "football-clubs": 16}
_NO_BRAND = re.compile(r".+ Wik[it]\w+|Wiki(?!pedia$)\w+.*|.*[(/].*|.{,1}|.{32,}")
_LEGAL_FORM = re.compile(
    r",? (?:Inc\.?|Corporation|Company|Group|Ltd\.?|plc|AG|S\.A\.|Motor Company|Motors|F\.?C\.?|CF|Club de Fútbol)$"
)


def brands(folder: Path) -> Iterator[Row]:
    """Best known first."""
    famous = {_key(name): (name, int(level)) for name, level in table("famous_brands").items()}
    names: dict[str, str] = {}
    evidence: dict[str, dict[str, float]] = defaultdict(dict)
    for source, name, fame in _mentions(folder):
        name = _LEGAL_FORM.sub("", name)
        if not _NO_BRAND.fullmatch(name) and (key := _key(name)):
            names.setdefault(key, name)
            evidence[key][source] = max(fame, evidence[key].get(source, 0))
    in_photos = {_key(name) for name in photographed(folder)}
    fames = {}
    for key, sources in evidence.items():
        # A brand that is also a plain word, such as "Spring", is in the other lists by chance.
        is_word = names[key].lower() in word_counts(folder)
        fames[key] = max(sources.values()) - 0.4 if is_word else sum(sources.values()) + 1.5 * (key in in_photos)
    logo = BY_ID["artwork/logo"]
    yield from (Row(f"{name} logo", logo, level) for name, level in famous.values())
    for key in sorted(fames, key=lambda key: -fames[key]):
        if key not in famous and fames[key] > 1:
            yield Row(f"{names[key]} logo", logo, rarity(fames[key], _FAME_BARS))


def _mentions(folder: Path) -> Iterator[tuple[str, str, float]]:
    for row in read(folder, "brands_wikidata"):
        pages = int(row["sitelinks"]) / _USUAL_SITELINKS.get(row["category"], 7)
        yield "wikidata", row["name"], min(3.3, math.log2(max(1, pages)))
    for row in read(folder, "brands_chains"):
        regions = row["regions"].split("|")
        reach = 0.8 if "001" in regions or len(regions) > 4 else 0.3 * bool({"us", "gb"} & set(regions))
        yield "chains", row["name"], reach + math.log10(max(1, int(row["mapped_outlets"] or 0) / 15))
    for row in read(folder, "brands_icons"):
        yield "icons", row["name"], 0.9  # too little alone: most are small software libraries


def _key(name: str) -> str:
    """The same for "Citroën" and "Citroen". It is empty for a name in another script."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name.casefold().removeprefix("the ")))
    return letters if letters.isascii() else ""
