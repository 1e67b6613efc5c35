"""Landmarks, road signs and kinds of place."""

import re
from collections.abc import Iterator
from pathlib import Path

from rows import BANK, BY_ID, Row, endings, find, rarity
from sources import photographed, read, table

from vocabfree.taxonomy.concepts import name_key

_SITELINK_BARS = (75, 48, 32)
_SMALL_WORDS = {"the", "of", "de", "del", "di", "st", "saint", "great", "national", "royal", "queen", "building"}
_PLAIN_KINDS = ("stadiums", "sculptures")  # whose names may hold any word
_NO_LANDMARK = re.compile(r"[(,/]|University|College|^\W*\w+$")  # one word, such as "David", means other things too
_UNSAID_SIGN = re.compile(r"\b(led|dual|triple|texts?|except|advisory|permitted|first)\b")
_PLACE_GROUPS = {"shop": "room/store", "building": "building"}
_SEEN_GROUPS = ("amenity", "leisure", "man_made", "natural", "tourism", "historic", "barrier", "playground", "railway")


def landmarks(folder: Path) -> Iterator[Row]:
    """Best known first."""
    kinds, found = table("landmark_kinds"), []
    known = [BY_ID[each] for each in landmark_ids()]
    cores = {_core(name) for each in known for name in (BANK.names[each], *BANK.synonyms[each])}
    for row in read(folder, "landmarks"):
        name, key = row["name"], name_key(row["name"])
        words = [] if row["kind"] in _PLAIN_KINDS else key.split(" of ")[0].split()[::-1]
        parent = next((kinds[word] for word in (*words, row["kind"]) if word in kinds), None)
        if parent and not _NO_LANDMARK.search(name) and not BANK.find(name) and _core(name) not in cores:
            # Every football ground has pages in many languages, and few people could tell one from another.
            fame = int(row["sitelinks"] or 0) * (0.55 if row["kind"] == "stadiums" else 1)
            found.append((fame + 20 * (key in photographed(folder)), name, BY_ID[parent]))
    for fame, name, parent in sorted(found, reverse=True):
        yield Row(name, parent, rarity(fame, _SITELINK_BARS))


def _core(name: str) -> frozenset[str]:
    """The same for "Louvre" and "The Louvre Museum"."""
    return frozenset(re.findall(r"\w\w+", name_key(name))).difference(_SMALL_WORDS, table("landmark_kinds"))


def landmark_ids() -> list[str]:
    """The bank's concepts that are the proper name of one place, building or artwork."""
    sites = {concept for concept, template in BANK.shards["landmarks"] if template == "a photo of {}"}
    media = {BY_ID[f"artwork/{name}"] for name in ("painting", "drawing", "art print", "sculpture", "ancient artifact")}
    art = {concept for concept, _ in BANK.shards["documents"] if media & set(BANK.chain(concept))}
    works = {concept for concept in art if BANK.names[concept].split()[-1][0].isupper()}
    return sorted(BANK.id_of(concept) for concept in sites | works)


def signs(folder: Path) -> Iterator[Row]:
    """A sign that has many regional designs is a common one."""
    traffic_sign, said = BY_ID["structure/traffic sign"], table("sign_names")
    theirs = re.compile(rf"\b(?:{'|'.join(said)})\b")
    for row in sorted(read(folder, "road_signs"), key=lambda row: -int(row["designs"])):
        name = theirs.sub(lambda match: said[match[0]], row["name"])
        is_plate = row["category"] == "complementary" and not name.startswith("chevron")
        is_variant = name[-1].isdigit() and not name.startswith("speed limit")
        is_wordy = row["designs"] == "1" and len(name.split()) > 4
        if not (is_plate or is_variant or is_wordy or _UNSAID_SIGN.search(name)):
            words = name.split()
            starts = (" ".join(words[:end]) for end in range(len(words) - 1, 0, -1))
            parent = next((each for start in starts for each in find(f"{start} sign", traffic_sign)), traffic_sign)
            is_limit = re.fullmatch(r"speed limit \d+[05]", name)
            level = 1 if is_limit else rarity(int(row["designs"]), (4, 3, 2))
            kind = "warning sign" if row["category"] == "warning" and len(words) == 1 else "sign"
            yield Row(f"{name} {kind}", parent, level)


def places(folder: Path) -> Iterator[Row]:
    realms = [BY_ID[realm] for realm in ("building", "structure", "room", "landscape")]
    for row in read(folder, "places_osm"):
        name, group = row["en"].split("|")[0].lower(), row["id"].split("/")[0]
        if row["kind"] != "place" or not re.fullmatch(r"[a-z -]+", name) or BANK.find(name):
            continue
        if row["parent_id"].endswith(("restaurant", "fast_food", "place_of_worship")):  # a cuisine or a faith
            continue
        heads = [each for end in endings(name) for each in BANK.find(end)[:1] if BANK.chain(each)[-1] in realms]
        heads = [each for each in heads if BANK.rarities[each] < 3 and BANK.depths[each] > 0]
        level = 2 if name_key(name) in photographed(folder) else 3 + (row["id"].count("/") > 1)
        if group in _PLACE_GROUPS and name.endswith((" store", " shop", " building")):
            yield Row(name, BY_ID[_PLACE_GROUPS[group]], level)
        elif heads and group in _SEEN_GROUPS:
            yield Row(name, heads[0], level)
