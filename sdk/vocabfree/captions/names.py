"""The things that a caption names."""

import re
from collections.abc import Iterator, Sequence

from vocabfree.captions.terms import LONGEST_COMPOUND, Role, Term
from vocabfree.captions.wordlists import META, QUANTITIES, VAGUE

_LONGEST_PROPER_NAME = 6
_LONGEST_NAME_IN_CHARACTERS = 80
_MODEL_NUMBER = re.compile(r"(?!(?:1[5-9]|20)\d\d)\d{1,4}")  # not a year


def find_names(terms: Sequence[Term]) -> tuple[str, ...]:
    """The names, main subject first, without repeats."""
    subjects: list[str] = []
    others: list[str] = []
    # Neither an opening phrase ("In the park, a dog") nor an owner ("my dog's bowl") is the subject.
    opening = _opening_phrase_length(terms)
    for run, end in _compounds(terms):
        following = terms[end] if end < len(terms) else None
        is_aside = end <= opening or (following is not None and following.tag == "POS")
        before_of = run[-1].key if following is not None and following.key == "of" else None
        if before_of == "glasses":
            subjects.append("glass")
        elif before_of not in QUANTITIES or len(run) > 1:
            (others if is_aside else subjects).extend(_names_in(run))
    names: dict[str, str] = {}
    for name in [*subjects, *others]:
        if 1 < len(name) <= _LONGEST_NAME_IN_CHARACTERS:
            names.setdefault(name.casefold(), name)
    return tuple(names.values())


def _opening_phrase_length(terms: Sequence[Term]) -> int:
    if not terms or terms[0].tag != "IN":
        return 0
    return next((place for place, term in enumerate(terms) if term.text == ","), 0)


def _compounds(terms: Sequence[Term]) -> Iterator[tuple[list[Term], int]]:
    """Each run of terms that may be one name, with the position just after it."""
    run: list[Term] = []
    for place, term in enumerate(terms):
        if run and not _continues(run, term):
            yield run, place
            run = []
        if run or (term.role in {Role.NOUN, Role.KNOWN, Role.MODIFIER} and term.key not in META):
            run.append(term)
    if run:
        yield run, len(terms)


def _continues(run: list[Term], term: Term) -> bool:
    last = run[-1]
    if term.role is Role.NUMBER:
        return last.has_capital and bool(_MODEL_NUMBER.fullmatch(term.text))
    if term.role is Role.OTHER or term.key in META:
        return False
    if term.role is Role.MODIFIER:
        return last.role is Role.MODIFIER or last.has_capital
    return not last.is_plural or last.text == "sports"


def _names_in(run: list[Term]) -> list[str]:
    while run and not _can_end_name(run):
        run = run[:-1]
    longest = _LONGEST_PROPER_NAME if any(term.has_capital for term in run) else LONGEST_COMPOUND
    if len(run) > longest:  # a list of keywords
        return [term.head for term in run if _can_end_name([term])]
    if not run:
        return []
    whole = " ".join([*(term.text for term in run[:-1]), run[-1].head])
    return [whole, *(term.head for term in run if term.role is Role.KNOWN)]


def _can_end_name(run: list[Term]) -> bool:
    last = run[-1]
    if len(run) > 1 and run[-2].has_capital and (last.has_capital or last.text[0].isdigit()):
        return True
    return last.role in {Role.NOUN, Role.KNOWN} and last.key not in VAGUE
