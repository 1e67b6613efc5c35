"""The names that an image's regions may have when none are given."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.bank.concepts import name_key
from vocabfree.bank.load import Bank
from vocabfree.encoder.base import Encoder
from vocabfree.naming.pool import Pool
from vocabfree.runtime.process import once_per_process
from vocabfree.segmentation.everyday import Entry, load_everyday

# These realms describe a whole scene, or what a region is made of. The everyday list has their regions.
_SCENES = {"activity", "room", "landscape", "sky", "building", "structure", "texture", "material", "no subject"}
_WHOLES = {"clothing": "person", "body part": "person", "part": "vehicle"}  # between realms
_COMMON_PRIOR = -1.0  # until the classifier sees it too
_LEAST_MASS = 0.3  # of a view's evidence, for a name to be proposed
_LEAST_SHARE_UNBANKED = 0.01


class Vocabulary(NamedTuple):
    entries: list[Entry]
    taught: list[Entry]  # those of the entries that captions taught, likeliest first


@once_per_process
def standing_entries(encoder: Encoder, bank: Bank) -> list[Entry]:
    """What is looked for in every image: the everyday list, and the bank's commonest other things."""
    entries, concepts = load_everyday(encoder), bank.concepts
    known = {name_key(name) for entry in entries for name in (*entry.looks, *entry.parts)}
    common = {}
    for concept in np.flatnonzero(concepts.rarities == 0).tolist():
        name, realm = concepts.names[concept], concepts.realm(concept)
        if len(concepts.chain(concept)) == 2 and name_key(name) not in known and realm not in {*_SCENES, *_WHOLES}:
            common[name] = Entry(name, realm, {name: bank.vectors[bank.rows[concept, 0]]}, prior=_COMMON_PRIOR)
    return [*entries, *common.values()]


def vocabulary_of(standing: Sequence[Entry], pools: Sequence[Pool], excluded: Collection[str]) -> Vocabulary:
    """Adds what the classifier sees in the image's views, which brings in the whole bank and the captions."""
    entries = {entry.name: entry for entry in standing}
    owners = {look: entry.name for entry in standing for look in entry.looks} | {name: name for name in entries}
    taught = []
    for pool in pools:
        is_seen = pool.masses >= _LEAST_MASS if standing else pool.shares >= _LEAST_SHARE_UNBANKED
        for member in np.flatnonzero(is_seen).tolist():
            chain, name = pool.chain(member), pool.names[member]
            coarse, is_new = pool.names[chain[-1]].text, name.concept is None
            if not (name.is_label or is_new or (len(chain) == 2 and coarse not in _SCENES)):
                continue
            best = np.where(pool.steps[member] >= 0, pool.logits, -np.inf).argmax()
            owner = name.text if name.is_label else owners.get(name.text, name.text)
            entry = entries.get(owner, Entry(owner, coarse, {}))
            if not entry.looks or entry.prior < 0:
                looks = entry.looks | {pool.names[best].text: pool.vectors[best]}
                entries[owner] = entry._replace(looks=looks, prior=0)
            if standing and (name.is_label or is_new):
                taught.append(owner)
    allowed = {name: entry for name, entry in entries.items() if name_key(name) not in excluded}
    return Vocabulary(list(allowed.values()), [allowed[name] for name in dict.fromkeys(taught) if name in allowed])


def with_parts_in_wholes(chosen: Sequence[Entry]) -> list[Entry]:
    """A coat is a region of its own only if nobody wears it, and a mudguard only if there is no vehicle."""
    present = {entry.coarse for entry in chosen}
    parts = [entry for entry in chosen if _WHOLES.get(entry.coarse) in present]

    def with_parts(whole: Entry) -> Entry:
        own = [part for part in parts if _WHOLES[part.coarse] == whole.coarse]
        return whole._replace(parts=whole.parts | {name: vector for part in own for name, vector in part.looks.items()})

    return [with_parts(entry) for entry in chosen if _WHOLES.get(entry.coarse) not in present]
