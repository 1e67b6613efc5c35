"""Finds the caller's known names in a row of terms, before any word of them is dropped or made singular."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vocabfree.captions.language import lexicon
from vocabfree.captions.terms import FINITE_VERB_TAGS, Role, Term
from vocabfree.captions.wordlists import COLOURS, DESCRIPTIVE, QUANTITIES, SET_PHRASES

_LONGEST = 6


def join_known(words: Sequence[Term], known: Mapping[str, str]) -> list[Term]:
    """The terms with each known name as one term, spelt as it is known."""
    terms, start = [], 0
    while start < len(words):
        length, term = _longest(words[start : start + _LONGEST], known)
        if length > 1 and _only_describes(words[start:], length, known):
            length, term = 1, words[start]
        elif length == 1 and not _in_proper_name(words, start):
            term = _respelt(term, known)
        terms.append(term)
        start += length
    return terms


def _longest(words: Sequence[Term], known: Mapping[str, str]) -> tuple[int, Term]:
    """The term that `words` begin with, and how many of them it takes."""
    first = words[0]
    is_quantity = len(words) > 1 and first.key in QUANTITIES and words[1].key == "of"
    if first.is_grammar or not first.text[0].isalnum() or is_quantity:
        return 1, first
    for length in range(len(words), 1, -1):
        last = words[length - 1]
        if last.is_grammar or (first.key in COLOURS and last.key in COLOURS):
            continue
        start = " ".join(word.text for word in words[: length - 1]).replace(" 's", "'s")
        typed = f"{start} {last.text}"
        if name := _look_up(typed, known):
            return length, Term(name, name, last.tag, Role.KNOWN)
        # "The dog walks" is not the plural of a "dog walk".
        if last.is_plural and last.tag not in FINITE_VERB_TAGS and (name := _look_up(f"{start} {last.head}", known)):
            return length, Term(typed, name, last.tag, Role.KNOWN)
    return 1, first


def _only_describes(words: Sequence[Term], length: int, known: Mapping[str, str]) -> bool:
    """Whether a match is an accident, as "red fire" is in "red fire truck" and "small white" in "small white dog"."""
    if words[0].key not in DESCRIPTIVE:
        return False
    before_noun = length < len(words) and words[length].role is Role.NOUN
    return (words[length - 1].key in DESCRIPTIVE and before_noun) or _longest(words[1:][:_LONGEST], known)[0] >= length


def _in_proper_name(words: Sequence[Term], place: int) -> bool:
    """Whether the word and a neighbour both have capitals, as in Heathrow Airport."""
    return words[place].has_capital and sum(word.has_capital for word in words[max(place - 1, 0) : place + 2]) > 1


def _look_up(phrase: str, known: Mapping[str, str]) -> str | None:
    key = phrase.casefold().replace(" & ", " and ")
    name = known.get(key) or known.get(key.replace("-", " ")) or known.get(key.replace(" ", "-"))
    return name or (key if key in SET_PHRASES else None)


def _respelt(word: Term, known: Mapping[str, str]) -> Term:
    """A single word as the known names spell it."""
    if word.role is not Role.NOUN:
        return word
    if name := _look_up(word.head, known):
        # An everyday word in lower case is not the brand or the place that shares its letters.
        if name != name.lower() and not word.has_capital and word.key in lexicon().nouns:
            return word
        return replace(word, text=word.text if word.is_plural else name, head=name)
    name = _look_up(word.text, known)
    if name and (name == name.lower() or word.key not in lexicon().nouns):
        return replace(word, text=name, head=name)
    return word
