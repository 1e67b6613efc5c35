"""Candidate words by the recipe in appendix C of the CaSED paper: remove, standardise, filter."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vocabfree.captions.parse import tagged
from vocabfree.captions.singular import singular
from vocabfree.captions.terms import Role, role_by_dictionary
from vocabfree.captions.wordlists import PAPER_META

if TYPE_CHECKING:
    from spacy.tokens import Span

# Nouns, adjectives and participles. The paper does not list its tags; these are the ones its authors' code keeps.
_TAGS = frozenset({"NN", "NNS", "NNP", "NNPS", "JJ", "JJR", "JJS", "VBG", "VBN"})


def parse_words(texts: Sequence[str]) -> list[tuple[str, ...]]:
    return [find_words(tokens) for tokens, _ in tagged(texts)]


def find_words(tokens: "Span") -> tuple[str, ...]:
    """The words of a cleaned caption, with repeats: the occurrence filter needs all the captions retrieved."""
    words = (
        singular(part, tagged_plural=token.tag_ == "NNS")
        for token in tokens
        if token.tag_ in _TAGS or (not token.is_stop and role_by_dictionary(token.lower_, token.tag_) is Role.NOUN)
        for part in token.lower_.split("-")
        if len(part) >= 3 and part.isalpha()
    )
    return tuple(word for word in words if word not in PAPER_META)
