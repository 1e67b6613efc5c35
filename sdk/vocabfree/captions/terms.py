"""A tagged caption as a row of terms, each with the part that it can play in a name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from vocabfree.captions.cleaning import is_code
from vocabfree.captions.language import lexicon
from vocabfree.captions.singular import singular
from vocabfree.captions.spelling import in_dictionary, singular_spelling, spelling
from vocabfree.captions.wordlists import DESCRIPTIVE, DESCRIPTIVE_NOUNS, VAGUE

if TYPE_CHECKING:
    from spacy.tokens import Span, Token

_GRAMMAR_TAGS = frozenset({"CC", "DT", "EX", "IN", "MD", "PDT", "POS", "PRP", "PRP$", "RP", "TO", "WDT", "WP", "WRB"})
FINITE_VERB_TAGS = frozenset({"VB", "VBD", "VBP", "VBZ"})
LONGEST_COMPOUND = 4
_BEFORE_NOUN_TAGS = frozenset({"DT", "JJ", "POS", "PRP$"})
# Adjectives that end so mostly say what kind a thing is ("hydraulic", "solar"), or how it looks ("rusty", "graceful").
_KIND_ENDINGS = ("ic", "lar", "near", "ary")
_LOOK_ENDINGS = ("y", "ed", "ing", "est", "ful", "ish", "less", "ous")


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
    def is_grammar(self) -> bool:
        """Whether it is an article, a preposition or the like. "Can" is also a thing, and is often mistagged."""
        return self.tag in _GRAMMAR_TAGS and self.key != "can"

    @property
    def has_capital(self) -> bool:
        return self.text != self.text.lower()


def find_terms(tokens: "Span", typed: str) -> list[Term]:
    """A term for each word. `typed` is the text that was tagged, with the capitals it had before `lower_headline`."""
    words = [_word(parts, typed, tokens) for parts in _join_parts(tokens)]
    return _as_bare_name([replace(word, role=_role_in_context(words, place)) for place, word in enumerate(words)])


def _join_parts(tokens: "Span") -> Iterator[list["Token"]]:
    parts: list[Token] = []
    for token in tokens:
        if parts and (parts[-1].whitespace_ or not _are_one_word(parts[-1].text, token.text)):
            yield parts
            parts = []
        parts.append(token)
    if parts:
        yield parts


def _are_one_word(left: str, right: str) -> bool:
    """The tokenizer splits "t-shirt", "10mm" and "can't"."""
    return (left[-1].isalnum() and right == "-") or ((left == "-" or left[-1].isalnum()) and right[0].isalnum())


def _word(parts: list["Token"], typed: str, caption: "Span") -> Term:
    last = parts[-1]
    start, end = parts[0].idx - caption.start_char, last.idx + len(last) - caption.start_char
    text = spelling(parts, typed[start:end], caption)
    is_contraction = len(parts) > 1 and last.text.isascii() and last.lower_ in {"n't", "nt", "d", "m", "s", "na", "ve"}
    role = Role.OTHER if is_contraction and parts[-2].is_alpha else _role(text, last)
    return Term(text, singular_spelling(text, last), last.tag_, role)


def _role(text: str, last: "Token") -> Role:
    if text.isdigit():
        return Role.NUMBER
    if not text[0].isalnum() or text.endswith(".") or not any(map(str.isalpha, text)) or set(text) & set("/@=|+*"):
        return Role.OTHER
    if text[0].isdigit():
        return Role.OTHER if text.endswith(("st", "nd", "rd", "th", "s")) or "-" in text else Role.MODIFIER
    if is_code(text) or any(map(str.isdigit, text)):
        return Role.NOUN
    if last.tag_ in _GRAMMAR_TAGS or last.like_num:
        return Role.OTHER
    if last.tag_.startswith("NN"):
        return Role.NOUN
    return Role.OTHER if last.is_stop else role_by_dictionary(text.lower(), last.tag_)


def role_by_dictionary(word: str, tag: str) -> Role:
    """The tagger guesses at rare words, so the dictionary overrules it: "geese" and "caliper" are no adjectives."""
    words, base = lexicon(), singular(word)
    is_adjective = word in words.adjectives
    if base in words.nouns and not is_adjective:
        is_comparative = word.endswith(("er", "est")) and not words.adjectives.isdisjoint({word[:-2], word[:-3]})
        if tag.startswith(("JJ", "RB", "FW")) and not is_comparative:
            return Role.NOUN
        if tag in {"VB", "VBP", "VBZ"} and base not in words.verbs:
            return Role.NOUN
    is_new = not is_adjective and "-" not in word and not word.endswith(_LOOK_ENDINGS)
    return Role.MODIFIER if tag == "JJ" and (is_new or word.endswith(_KIND_ENDINGS)) else Role.OTHER


def _role_in_context(words: list[Term], place: int) -> Role:
    word = words[place]
    before = words[place - 1] if place else None
    after = words[place + 1] if place + 1 < len(words) else None
    if word.key in DESCRIPTIVE and not word.is_plural:
        if word.has_capital and after is not None and after.has_capital:  # New York
            return word.role
        describes = after is not None and (after.role in {Role.NOUN, Role.MODIFIER} or after.tag in {"JJ", "CC"})
        if describes or word.key not in DESCRIPTIVE_NOUNS:
            return Role.OTHER
    if word.is_plural and word.key in lexicon().verbs and after is not None and _follows_singular(words[:place]):
        return Role.OTHER  # "a dog drinks water"
    is_noun = word.key in lexicon().nouns
    # What an article introduces is a noun: "a worn bearing", "the zorblax".
    introduced = before is not None and (before.tag in _BEFORE_NOUN_TAGS or before.key in DESCRIPTIVE)
    if introduced and (after is None or after.tag in {"IN", "."}) and not word.is_grammar and word.tag != "CD":
        may_be_adjective = word.key in lexicon().adjectives and before is not None and before.key not in {"a", "an"}
        if word.text.isalpha() and (not may_be_adjective if is_noun else not in_dictionary(word.key)):
            return Role.NOUN
    if is_noun and before is None and after is not None and (word.tag, after.tag) == ("VB", "IN"):
        return Role.NOUN  # "bear in a forest" is no order
    return word.role


def _follows_singular(words: list[Term]) -> bool:
    """Whether the words end in a phrase such as "a brown dog", which a plural noun cannot continue."""
    if not words or words[-1].role is not Role.NOUN or words[-1].key in VAGUE:
        return False
    opener = next((word for word in reversed(words) if not word.tag.startswith(("NN", "JJ"))), None)
    return opener is not None and opener.key in {"a", "an"}


def _as_bare_name(words: list[Term]) -> list[Term]:
    """A caption of a few words and no grammar is a name, whatever the tags: "watering can", "radial tyre"."""
    start = next((place for place, word in enumerate(words) if not _describes(word)), len(words))
    name = [word for word in words[start:] if word.tag != "."]
    if not 0 < len(name) <= LONGEST_COMPOUND or not all(word.text.replace("-", "").isalnum() for word in name):
        return words
    *modifiers, head = name
    if any(word.tag in _GRAMMAR_TAGS or word.tag.startswith(("VB", "RB", "CD")) for word in modifiers):
        return words
    is_lone_noun = not modifiers and head.key in lexicon().nouns and head.tag.startswith("JJ")  # dalmatian
    is_thing = head.role is Role.NOUN or head.key == "can" or is_lone_noun or not in_dictionary(head.key)
    if not is_thing or head.tag in {"CD", "UH"} or head.is_grammar:
        return words
    kept = [replace(word, role=Role.MODIFIER) if _may_classify(word) else word for word in modifiers]
    return [*words[:start], *kept, replace(head, role=Role.NOUN)]


def _describes(word: Term) -> bool:
    return word.role is Role.OTHER and (word.key in DESCRIPTIVE or word.key in {"a", "an", "the"})


def _may_classify(word: Term) -> bool:
    if word.role is not Role.OTHER or word.key in DESCRIPTIVE:
        return False
    return "-" in word.text or not word.key.endswith(_LOOK_ENDINGS)
