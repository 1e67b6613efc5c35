"""The names and the words in captions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from vocabfree.captions.cleaning import clean, lower_headline
from vocabfree.captions.known import join_known
from vocabfree.captions.language import tag
from vocabfree.captions.names import find_names
from vocabfree.captions.terms import LONGEST_COMPOUND, find_terms
from vocabfree.captions.words import find_words

_BATCH = 256


@dataclass(frozen=True)
class Parsed:
    """`names` are the things a caption names, main subject first. `words` are the paper's candidates, with repeats."""

    names: tuple[str, ...]
    words: tuple[str, ...]


def parse_captions(texts: Sequence[str], *, known: Mapping[str, str] = MappingProxyType({})) -> list[Parsed]:
    """One result for each text. Safe to call from several threads.

    `known` maps casefolded names to their spellings. They are matched whole, which is how "golden retriever" keeps its
    adjective and "cute retriever" does not.
    """
    return [parsed for start in range(0, len(texts), _BATCH) for parsed in _parse(texts[start : start + _BATCH], known)]


def _parse(texts: Sequence[str], known: Mapping[str, str]) -> Iterator[Parsed]:
    cleaned = [clean(text) for text in texts]
    articles = [_article(text) for text in cleaned]
    docs = tag([article + lower_headline(text) for article, text in zip(articles, cleaned, strict=True)])
    for text, article, doc in zip(cleaned, articles, docs, strict=True):
        tokens = doc[1:] if article else doc[:]
        yield Parsed(find_names(join_known(find_terms(tokens, text), known)), find_words(tokens))


def _article(text: str) -> str:
    """Alone, "saw blade" and "leaves" are tagged as verbs; after "the", as nouns."""
    from spacy.lang.en.stop_words import STOP_WORDS

    words = text.lower().split()
    return "the " if 0 < len(words) <= LONGEST_COMPOUND and words[0] not in STOP_WORDS else ""
