"""The descriptions of each label, as vectors: from templates, the bank and a language model."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from vocabfree.arrays import Floats, top_indices, unit
from vocabfree.models.base import Encoder
from vocabfree.tagging.questions import TOPICS, LanguageModel, Topic, ask
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import fill
from vocabfree.taxonomy.vectors import name_cache

type Kind = Literal["synonyms", "attributes", "subclasses", "superclasses", "scenes", "captions"]

TEMPLATES = ("a photo of a {}", "there is a {} in the scene")

# The weight of all the descriptions of one kind together, beside the templates' 1.
_SYNONYMS_WEIGHT, _TOPIC_WEIGHT = 0.5, 0.25
_FROM_THE_BANK = 2  # items of each topic
_REALMS: dict[Topic, tuple[str, ...]] = {"attributes": ("material",), "scenes": ("room", "landscape")}
_QUESTIONS_AT_ONCE = 4


class Descriptions(NamedTuple):
    vectors: Floats
    weights: Floats


@dataclass(frozen=True)
class Sources:
    """Where descriptions come from. Equal sources give equal descriptions, so this can be a cache's key."""

    templates: tuple[str, ...]
    kinds: frozenset[Kind]
    bank_topics: frozenset[Topic]
    llm_identity: str = ""
    llm: LanguageModel | None = field(default=None, compare=False)


def plain(label: str) -> str:
    return " ".join(label.replace("_", " ").split())


def sentence(label: str, topic: Topic, item: str) -> str:
    """In the paper's forms."""
    name = fill("a {}", plain(label))
    match topic:
        case "attributes":
            return f"{name}, which {'is' if item.lower().startswith(('a ', 'an ')) else 'has'} {item}"
        case "subclasses":
            return f"{fill('a {}', item)}, which is {name}"
        case "superclasses":
            return f"{name}, which is {fill('a {}', item)}"
        case "scenes":
            return f"{name}, which appears together with the {item}"


def describe(
    encoder: Encoder, labels: Sequence[str], meanings: Sequence[int | None], sources: Sources
) -> Iterator[Descriptions]:
    """`meanings` are the labels' concepts in the bank."""
    templated = _encode(encoder, [[fill(each, plain(label)) for each in sources.templates] for label in labels])
    items = _ask(labels, sources)
    for label, meaning, own in zip(labels, meanings, templated, strict=True):
        for topic in sources.bank_topics:
            items[label, topic] = items.get((label, topic)) or _from_bank(encoder, meaning, own[0], topic)
    texts = [[sentence(*key, item) for item in items.get(key, ())] for key in product(labels, TOPICS)]
    topical = iter(_encode(encoder, texts))
    known = [each for each in meanings if each is not None and "synonyms" in sources.kinds]
    synonyms = dict(zip(known, load_bank(encoder).of(known), strict=True))
    for meaning, own in zip(meanings, templated, strict=True):
        parts: list[tuple[Sequence[Floats], float]] = [
            (own, 1),
            ([synonyms[meaning]] if meaning in synonyms else [], _SYNONYMS_WEIGHT),
            *((next(topical), _TOPIC_WEIGHT) for _ in TOPICS),
        ]
        vectors, weights = zip(*((each, weight / len(part)) for part, weight in parts for each in part), strict=True)
        yield Descriptions(np.stack(vectors), np.array(weights, np.float32))


def _encode(encoder: Encoder, groups: list[list[str]]) -> list[list[Floats]]:
    texts = [text for group in groups for text in group]
    vectors = iter(name_cache(encoder).embed(texts, ("{}",)))
    return [[next(vectors) for _ in group] for group in groups]


def _ask(labels: Sequence[str], sources: Sources) -> dict[tuple[str, Topic], Sequence[str]]:
    if sources.llm is None:
        return {}
    questions = list(product(labels, [topic for topic in TOPICS if topic in sources.kinds]))
    asked = partial(ask, sources.llm)
    with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
        return dict(zip(questions, pool.map(lambda each: asked(plain(each[0]), each[1]), questions), strict=True))


def _from_bank(encoder: Encoder, meaning: int | None, vector: Floats, topic: Topic) -> Sequence[str]:
    """The bank has a tree but no attributes or scenes, so those are the materials and places nearest the label."""
    bank, taxonomy = load_bank(encoder), load_bank(encoder).taxonomy
    if topic == "superclasses":
        return () if meaning is None else taxonomy.broader(meaning)[:_FROM_THE_BANK]
    above = [meaning] if topic == "subclasses" else [each for name in _REALMS[topic] for each in taxonomy.find(name)]
    if not (members := [kind for each in above if each is not None for kind in taxonomy.everyday_kinds.get(each, [])]):
        return ()
    rows = bank.of(members)
    likeness = unit(rows - rows.mean(axis=0)) @ (vector - bank.of(taxonomy.background).mean(axis=0))
    return [taxonomy.names[members[each]] for each in top_indices(likeness, _FROM_THE_BANK)]
