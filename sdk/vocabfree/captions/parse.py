"""The names in captions."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from vocabfree.captions.cleaning import clean, lower_headline
from vocabfree.captions.known import join_known
from vocabfree.captions.language import in_parser, tag
from vocabfree.captions.names import find_names
from vocabfree.captions.terms import LONGEST_COMPOUND, find_terms

if TYPE_CHECKING:
    from spacy.tokens import Span

_BATCH = 256


def parse_names(texts: Sequence[str], *, known: Mapping[str, str] = MappingProxyType({})) -> list[tuple[str, ...]]:
    """The things that each text names, main subject first. Safe to call from several threads.

    `known` maps casefolded names to their spellings. They are matched whole, which is how "golden retriever" keeps its
    adjective and "cute retriever" does not.
    """
    return in_parser(_names, list(texts), dict(known))


def _names(texts: Sequence[str], known: Mapping[str, str]) -> list[tuple[str, ...]]:
    return [find_names(join_known(find_terms(tokens, text), known)) for tokens, text in tagged(texts)]


def tagged(texts: Sequence[str]) -> Iterator[tuple["Span", str]]:
    """For each text, its tokens with their parts of speech, and the cleaned text that they are of."""
    for start in range(0, len(texts), _BATCH):
        cleaned = [clean(text) for text in texts[start : start + _BATCH]]
        articles = [_article(text) for text in cleaned]
        docs = tag([article + lower_headline(text) for article, text in zip(articles, cleaned, strict=True)])
        for text, article, doc in zip(cleaned, articles, docs, strict=True):
            yield doc[1:] if article else doc[:], text


def _article(text: str) -> str:
    """Alone, "saw blade" and "leaves" are tagged as verbs; after "the", as nouns."""
    from spacy.lang.en.stop_words import STOP_WORDS

    words = text.lower().split()
    return "the " if 0 < len(words) <= LONGEST_COMPOUND and words[0] not in STOP_WORDS else ""
