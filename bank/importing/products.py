"""Products, from Shopify's categories: those that are a kind of something the bank knows."""

import re
from collections.abc import Iterator
from pathlib import Path

from rows import BANK, Row, endings
from sources import photographed, read, table
from spelling import singular

from vocabfree.taxonomy.concepts import name_key

_NOT_ONE_THING = re.compile(
    r"[&,/(\d]|\b(?:and|for|with|other|replacement|\w+ and)\b"
    r"|\b(?:accessories|supplies|parts|kits|sets|systems|equipment|products|components|tools|care|units|devices|gear|hardware)$"
)


def products(folder: Path) -> Iterator[Row]:
    """Best known first."""
    categories = {row["id"]: row for row in read(folder, "products")}
    found = []
    for row in categories.values():
        realms = table("product_realms").get(row["id"][:2], "").split(", ")
        words = (word if word[:2].isupper() and word[1:2] != "-" else word.lower() for word in row["en"].split())
        plural = " ".join(words)
        name = singular(plural)
        if _NOT_ONE_THING.search(plural) or BANK.find(name) or BANK.find(plural):
            continue
        above = singular(categories[row["parent_id"]]["en"].lower()) if row["parent_id"] else ""
        is_photographed = name_key(name) in photographed(folder)
        head = next((each for end in endings(name) for each in _known(end, realms)), None)
        # A word has many senses, so a head is surer if Shopify files the name under that word too.
        is_sure = head is not None and name.split()[-1] in above.split()[-1:]
        if not is_sure and (head is None or not name.endswith(BANK.names[head]) or BANK.rarities[head] > 1):
            head = next(iter(_known(above, realms)), None) if is_photographed else None
        if head is not None:
            level = 2 if is_photographed else 3 if is_sure and len(name.split()) == 2 else 4
            found.append((level, not is_sure, len(name.split()), int(row["depth"]), name, head))
    for level, *_, name, parent in sorted(found):
        yield Row(name, parent, level)


def _known(name: str, realms: list[str]) -> list[int]:
    found = (each for each in BANK.find(name) if BANK.realm(each) in realms)
    return [each for each in found if BANK.rarities[each] < 3 and BANK.depths[each] > 0]
