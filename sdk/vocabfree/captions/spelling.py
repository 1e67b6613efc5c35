"""How a word is spelt in a name: in lower case, unless it is a code or a proper noun."""

from typing import TYPE_CHECKING

from vocabfree.captions.cleaning import is_code, lower_case
from vocabfree.captions.language import lexicon
from vocabfree.captions.singular import singular

if TYPE_CHECKING:
    from spacy.tokens import Span, Token


def spelling(parts: list["Token"], typed: str, caption: "Span") -> str:
    """`parts` are the tokens of one word, and `typed` is that word with the capitals that its writer gave it."""
    first, lower = parts[0], lower_case(typed)
    if typed == lower:
        return lower
    tagged = "".join(part.text for part in parts)
    is_ordinary = all(in_dictionary(part.lower_) or part.is_stop or part.is_punct for part in parts)
    if is_code(typed):
        shouted = typed.isalpha() and typed.isupper() and is_ordinary and (len(typed) > 3 or tagged != typed)
        return lower if shouted else typed
    if not is_ordinary:
        return typed
    if tagged != typed:  # a headline's capital
        return lower
    if first.i == caption.start or first.nbor(-1).text in {".", "!", "?", ":", '"'}:
        following = parts[-1].nbor() if parts[-1].i + 1 < caption.end else None
        return typed if following is not None and following.is_title and first.tag_ == "NNP" else lower
    return typed if first.pos_ == "PROPN" or len(typed) == 1 or first.nbor(-1).is_digit else lower


def in_dictionary(word: str) -> bool:
    words = lexicon()
    stems = {word.removesuffix(ending) + rest for ending in ("ing", "ed", "s") for rest in ("", "e")}
    return singular(word) in words.nouns or word in words.adjectives or not words.verbs.isdisjoint(stems)


def singular_spelling(text: str, last: "Token") -> str:
    """`text`, which ends with the token `last`, in the singular."""
    if text.endswith("s") and len(text) > 2 and text[:-1].isupper():  # LEDs
        return text[:-1]
    if text != text.lower() and last.tag_ == "NNP":  # Adidas
        return text
    base = singular(last.lower_, tagged_plural=last.tag_ == "NNS")
    return text if base == last.lower_ else text[: -len(last)] + base
