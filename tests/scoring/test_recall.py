from naming.pools import pool

from vocabfree.scoring.candidates import Name
from vocabfree.scoring.memory import Memory, decide, shares_to_keep

TORN = pool(beagle=3, basset=2.5)


def memory(name, similarity, shares=None, time=1.0, instead_of=None):
    return Memory(
        "id", similarity, name, time, instead_of, shares or {"basset": 0.7, "beagle": 0.3}, is_copy=similarity > 0.98
    )


def said(pool, memories=(), corrections=(), granularity="auto"):
    decision, _ = decide(pool, memories, corrections, granularity)
    return decision.pool.names[decision.member].text, decision.memory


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
    assert said(clear, [memory("basset", 0.95)])[0] == "basset"


def test_a_caption_outranks_memories_that_did_not_weigh_it():
    rex, fido = (Name(text, domain="pets", taught_at=2.0, is_label=True) for text in ("Rex", "Fido"))
    taught, both = pool((rex, 4), (fido, 3), basset=3), {"Fido": 0.6, "Rex": 0.4}
    assert said(taught, [memory("Fido", 0.99, both, time=1.0)])[0] == "Rex"
    assert said(taught, [memory("basset", 0.99, time=3.0)])[0] == "Rex"
    assert said(taught, [memory("Fido", 0.99, both, time=3.0)])[0] == "Fido"


def test_a_name_that_nothing_teaches_any_more_cannot_come_back():
    assert said(TORN, [memory("Rex", 0.99, {"Rex": 1.0})])[0] == "beagle"


def test_a_correction_reaches_similar_images_only_if_they_have_the_same_fault():
    assert said(TORN, corrections=[memory("Rex", 0.96, instead_of="beagle")]) == ("Rex", "corrected")
    assert said(TORN, corrections=[memory("Rex", 0.96, instead_of="pug")])[0] == "beagle"
    assert said(TORN, corrections=[memory("Rex", 0.99, instead_of="pug")])[0] == "Rex"


def test_a_correction_keeps_to_the_granularity():
    assert said(TORN, corrections=[memory("cat", 0.99)], granularity="coarse")[0] == "animal"


def test_a_memory_holds_no_other_domains_names():
    mine, other = Name("Rex", domain="pets"), Name("prototype X", domain="secret")
    assert {"Rex", "beagle"} <= set(kept := shares_to_keep(pool((mine, 4), (other, 3), beagle=3), mine))
    assert "prototype X" not in kept
