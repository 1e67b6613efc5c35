"""A tagged caption as a row of terms: words, or known names of several words, each with the part it can play."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from vocabfree.captions.cleaning import is_code
from vocabfree.captions.language import lexicon
from vocabfree.captions.singular import singular
from vocabfree.captions.wordlists import COLOURS, DESCRIPTIVE, SET_PHRASES

if TYPE_CHECKING:
    from spacy.tokens import Span, Token

_LONGEST_KNOWN = 6
_GRAMMAR_TAGS = frozenset({"CC", "DT", "EX", "IN", "MD", "PDT", "POS", "PRP", "PRP$", "RP", "TO", "WDT", "WP", "WRB"})
_FINITE_VERB_TAGS = frozenset({"VB", "VBD", "VBP", "VBZ"})
_BEFORE_NOUN_TAGS = frozenset({"DT", "JJ", "POS", "PRP$"})


class Role(Enum):
    NOUN = auto()
    KNOWN = auto()  # several words that are one known name
    MODIFIER = auto()  # part of a name only before a noun: "hydraulic", "10mm"
    NUMBER = auto()  # part of a name only after a proper noun: "Boeing 747"
    OTHER = auto()


@dataclass(frozen=True)
class Term:
    text: str  # as it is spelt inside a name
    head: str  # as it is spelt at the end of a name, in the singular
    tag: str
    role: Role

    @property
    def key(self) -> str:
        return self.head.casefold()

    @property
    def is_plural(self) -> bool:
        return self.text.casefold() != self.key

    @property
    def has_capital(self) -> bool:
        return self.text != self.text.lower()


def find_terms(tokens: "Span", typed: str, known: Mapping[str, str]) -> list[Term]:
    """`typed` is the text that was tagged, with the capitals it had before `lower_headline`."""
    words = [_word(parts, typed, tokens) for parts in _join_hyphenated(tokens)]
    words = [_in_context(words, place) for place in range(len(words))]
    terms, start = [], 0
    while start < len(words):
        length, term = _longest_known(words[start : start + _LONGEST_KNOWN], known)
        terms.append(term)
        start += length
    return terms


def _join_hyphenated(tokens: "Span") -> Iterator[list["Token"]]:
    parts: list[Token] = []
    for token in tokens:
        if parts and (parts[-1].whitespace_ or not _are_one_word(parts[-1].text, token.text)):
            yield parts
            parts = []
        parts.append(token)
    if parts:
        yield parts


def _are_one_word(left: str, right: str) -> bool:
    """The tokenizer splits "t-shirt" at the hyphen and "10mm" at the unit."""
    return (left[-1].isalnum() and right == "-") or ((left == "-" or left.isdigit()) and right[0].isalnum())


def _word(parts: list["Token"], typed: str, caption: "Span") -> Term:
    if len(parts) > 1 and parts[-1].text == "-":
        parts = parts[:-1]
    last = parts[-1]
    start, end = parts[0].idx - caption.start_char, last.idx + len(last) - caption.start_char
    text = _spelling(parts, typed[start:end], caption)
    ending = last.lower_
    base = singular(ending, tagged_plural=last.tag_ == "NNS")
    # "Paris" and "Texas" are not plurals, and a capital on a real plural is only emphasis: "two Dogs".
    if base == ending or (text != text.lower() and last.tag_ == "NNP"):
        head = text
    else:
        head = text[: -len(ending)] + base
    if is_code(text) and text.endswith("s") and text[:-1].isupper():
        head = text[:-1]
    return Term(text, head, last.tag_, _role(text, last))


def _spelling(parts: list["Token"], typed: str, caption: "Span") -> str:
    """Lower case, except for codes and proper nouns."""
    first, lower = parts[0], typed.lower()
    if typed == lower:
        return lower
    tagged = "".join(part.text for part in parts)
    in_dictionary = all(_in_dictionary(part.lower_) or part.is_stop or part.is_punct for part in parts)
    if is_code(typed):
        shouted = typed.isalpha() and typed.isupper() and in_dictionary and (len(typed) > 3 or tagged != typed)
        return lower if shouted else typed
    if not in_dictionary:
        return typed
    if tagged != typed:  # a headline's capital
        return lower
    if first.i == caption.start or first.nbor(-1).text in {".", "!", "?", ":", '"'}:
        following = parts[-1].nbor() if parts[-1].i + 1 < caption.end else None
        return typed if following is not None and following.is_title and first.tag_ == "NNP" else lower
    return typed if first.pos_ == "PROPN" or len(typed) == 1 else lower


def _in_dictionary(word: str) -> bool:
    words = lexicon()
    stems = {word.removesuffix(ending) + rest for ending in ("ing", "ed", "s") for rest in ("", "e")}
    return singular(word) in words.nouns or word in words.adjectives or not words.verbs.isdisjoint(stems)


def _role(text: str, token: "Token") -> Role:
    lower, tag, words = text.lower(), token.tag_, lexicon()
    if text.isdigit():
        return Role.NUMBER
    if not all(letter.isalnum() or letter in "-'&." for letter in text) or not any(map(str.isalpha, text)):
        return Role.OTHER
    if text[0].isdigit():
        return Role.OTHER if lower.endswith(("st", "nd", "rd", "th", "s")) or "-" in text else Role.MODIFIER
    if is_code(text) or any(map(str.isdigit, text)):
        return Role.NOUN
    if tag in _GRAMMAR_TAGS or token.like_num or "'" in text[:2]:
        return Role.OTHER
    if tag.startswith("NN"):
        return Role.NOUN
    if token.is_stop or "-" in text:
        return Role.NOUN if lower in words.nouns and lower not in words.adjectives and "-" in text else Role.OTHER
    # The tagger guesses at rare words, so the dictionary overrules it: "geese" and "caliper" are no adjectives.
    is_noun, is_adjective = singular(lower) in words.nouns, lower in words.adjectives
    if is_noun and not is_adjective and tag.startswith(("JJ", "RB", "FW")) and not lower.endswith("est"):
        return Role.OTHER if _is_comparative(lower) else Role.NOUN
    if is_noun and tag.startswith("VB") and tag not in {"VBG", "VBN", "VBD"} and singular(lower) not in words.verbs:
        return Role.OTHER if is_adjective else Role.NOUN
    if tag == "JJ" and (lower.endswith("ic") or not (is_adjective or lower.endswith(("ed", "ing", "y", "ish")))):
        return Role.MODIFIER
    return Role.OTHER


def _is_comparative(word: str) -> bool:
    return word.endswith("er") and not lexicon().adjectives.isdisjoint({word[:-1], word[:-2], word[:-3]})


def _in_context(words: list[Term], place: int) -> Term:
    """The word with its role corrected by its neighbours."""
    word = words[place]
    before = words[place - 1] if place else None
    after = words[place + 1] if place + 1 < len(words) else None
    before_noun = after is not None and after.role in {Role.NOUN, Role.MODIFIER}
    if word.key in DESCRIPTIVE and not word.is_plural:
        if word.has_capital and after is not None and after.has_capital:  # New York
            return word
        describes = before_noun or word.key in COLOURS or (after is not None and after.tag in {"JJ", "CC", "HYPH"})
        if describes or word.key not in {"orange", "antique", "giant"}:
            return replace(word, role=Role.OTHER)
    # What an article introduces is a noun: "a worn bearing", "the zorblax".
    introduced = before is not None and (before.tag in _BEFORE_NOUN_TAGS or before.key in DESCRIPTIVE)
    ends_phrase = after is None or after.tag in {"IN", "."}
    if introduced and ends_phrase and word.role is not Role.NOUN and word.text.isalpha():
        is_noun = word.key in lexicon().nouns and word.key not in lexicon().adjectives
        if word.tag not in _GRAMMAR_TAGS and word.tag != "CD" and (is_noun or word.role is Role.MODIFIER):
            return replace(word, role=Role.NOUN)
    return word


def _longest_known(words: list[Term], known: Mapping[str, str]) -> tuple[int, Term]:
    """The term that `words` begin with, and how many of them it takes."""
    first = words[0]
    if first.tag in _GRAMMAR_TAGS or not first.text[0].isalnum():
        return 1, first
    for length in range(len(words), 1, -1):
        last = words[length - 1]
        if last.tag in _GRAMMAR_TAGS:
            continue
        start = " ".join(word.text for word in words[: length - 1]).replace(" 's", "'s")
        typed = f"{start} {last.text}"
        if name := _look_up(typed, known):
            return length, Term(name, name, last.tag, Role.KNOWN)
        # "A man rides" is not the plural of a "man ride".
        if last.is_plural and last.tag not in _FINITE_VERB_TAGS and (name := _look_up(f"{start} {last.head}", known)):
            return length, Term(typed, name, last.tag, Role.KNOWN)
    return 1, _respelt(first, known)


def _look_up(phrase: str, known: Mapping[str, str]) -> str | None:
    key = phrase.casefold().replace(" & ", " and ")
    return known.get(key) or known.get(key.replace("-", " ")) or (key if key in SET_PHRASES else None)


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
