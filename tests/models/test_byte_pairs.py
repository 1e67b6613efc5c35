"""The tokenizers give the tokens of the libraries' own."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.load import load_encoder
from vocabfree.models.owl import load_owl_texts
from vocabfree.models.tokenizer import SiglipTokenizer
from vocabfree.taxonomy.concepts import load_taxonomy

SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # how the vocabulary spells one


@pytest.fixture(scope="module")
def both():
    return load_encoder(DEFAULT.name, "cpu")._text_tower()[0], SiglipTokenizer(DEFAULT.folder(), 64)


@settings(max_examples=300)
@given(st.text() | st.text(f"aben 1{SPACE}é猫", max_size=300))
@example("caf\udce9 <eos> a\0b 🐕‍🦺")
@example(f"a{SPACE * 40} {SPACE}b")
@example("x" * 5000)
def test_any_text(both, text):
    own, library = both
    assert own([text]).tolist() == library([text]).tolist()


def test_the_banks_names(both):
    own, library = both
    names = [f"a photo of a {name}" for name in load_taxonomy().names[::20]]
    assert (own(names) == library(names)).all()


def test_the_detectors_tokens_are_clips():
    from open_clip import tokenize

    texts = ["", "A Hot-Dog, 12 it's 猫 🐕", "crème brûlée", "word " * 50, *load_taxonomy().names[::200]]
    assert load_owl_texts()._tokenizer(texts).tolist() == tokenize(texts, 16).tolist()
