import numpy as np

from scoring.pools import PROFILE, pool
from stand_in import picture
from vocabfree.images.fingerprint import fingerprint
from vocabfree.scoring.candidates import Origin
from vocabfree.scoring.memory import Memory, is_copy, memory_of, recall

TORN = pool(beagle=3, basset=2.5)
OWN, OTHER = (fingerprint(picture(number)) for number in range(2))


def memory(name, similarity, shares=None, time=1.0, instead_of=None, domain="", is_copy=False):
    shares = shares or {"basset": 0.7, "beagle": 0.3}
    return similarity, Memory(name, time, shares, instead_of, OWN if is_copy else OTHER, domain)


def said(pool, memories=(), granularity="auto"):
    (candidates, [column], _, [recalled]), _ = recall(pool, [list(memories)], [OWN], PROFILE, granularity)
    return candidates.names[0, column], recalled


def test_a_similar_image_settles_a_close_call():
    assert said(TORN) == ("beagle", None)
    assert said(TORN, [memory("basset", 0.84)]) == ("basset", "remembered")


def test_a_different_image_has_no_say():
    assert said(TORN, [memory("basset", 0.7)]) == ("beagle", None)


def test_a_look_alike_with_other_names_in_mind_has_no_say():
    assert said(TORN, [memory("car", 0.95, {"car": 1.0})]) == ("beagle", None)


def test_only_a_copy_overrules_clear_evidence():
    clear = pool(beagle=6, basset=2)
    assert said(clear, [memory("basset", 0.84)])[0] == "beagle"
    assert said(clear, [memory("basset", 0.95)])[0] == "beagle"
    assert said(clear, [memory("basset", 0.95, is_copy=True)])[0] == "basset"


def test_a_twin_takes_its_originals_broader_name():
    assert said(pool(beagle=6, dog=2), [memory("dog", 0.96)]) == ("dog", "remembered")
    assert said(pool(beagle=6, dog=2), [memory("dog", 0.9)]) == ("beagle", None)


def test_a_copy_does_not_take_a_name_that_is_ruled_out():
    without_basset = TORN.without(TORN.names == "basset")
    assert said(without_basset, [memory("basset", 0.99, is_copy=True)])[0] == "beagle"


def test_a_caption_outranks_memories_that_did_not_weigh_it():
    pets = Origin("pets", time=2.0, is_label=True)
    taught, both = pool(("Rex", 4, pets), ("Fido", 3, pets), basset=3), {"Fido": 0.6, "Rex": 0.4}
    assert said(taught, [memory("Fido", 0.99, both, time=1.0, domain="pets", is_copy=True)])[0] == "Rex"
    assert said(taught, [memory("basset", 0.99, time=3.0, is_copy=True)])[0] == "Rex"
    assert said(taught, [memory("Fido", 0.99, both, time=3.0, domain="pets", is_copy=True)])[0] == "Fido"


def test_a_name_that_nothing_teaches_any_more_cannot_come_back():
    assert said(TORN, [memory("Rex", 0.99, {"Rex": 1.0}, is_copy=True)])[0] == "beagle"


def test_a_memory_holds_no_other_domains_names():
    mixed = pool(("Rex", 4, Origin("pets", 0, False)), ("prototype X", 3, Origin("secret", 0, False)), beagle=3)
    kept = memory_of(mixed, 0, np.argmax(mixed.logits), None).shares
    assert {"Rex", "beagle"} <= set(kept)
    assert "prototype X" not in kept


def test_a_file_that_the_release_stored_is_still_its_own_copy():
    assert [is_copy(0.98, None, OWN), is_copy(0.96, None, OWN), is_copy(0.98, OWN, None)] == [True, False, False]
