"""The default method's pool: the bank's nearest concepts, and the names in the nearest captions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vocabfree.arrays import Floats, softmax, top_indices
from vocabfree.bank.load import Bank
from vocabfree.naming.pool import SCALE, Name, Pool, Retrieved
from vocabfree.results import Evidence

_CONCEPTS = 48
_EVIDENCE = 5

# Log priors, beside the bank's 0 for an everyday name.
_LABEL_PRIOR = 3.0
_PARSED_PRIOR = 2.5
# Past about this many captions a domain's names share that prior, or a web corpus's chance words would drown the bank.
_SMALL_DOMAIN, _MOST_DILUTION = 500, 5.5
_LATER_NAME_PRIOR = -1.5  # for each place that a name stands behind its caption's main subject
_CAPTION_WEIGHT = 0.5  # how far a caption that fits the image better than its subject's name lifts that name
_AGREEMENT_SCALE = 30


def gather(image: Floats, bank: Bank | None, similarities: Floats, retrieved: Sequence[Retrieved]) -> Pool:
    """`similarities` are the image's to the bank's rows or, with no bank, to the names for an image of nothing."""
    pool = _bank_pool(bank, similarities) if bank else Pool.empty(len(image))
    pool = _with_captions(pool, image, bank, retrieved) if retrieved else pool
    nothing = SCALE * similarities[bank.blanks] + bank.priors[bank.blanks] if bank else SCALE * similarities
    return replace(pool, clarity=float(pool.logits.max(initial=-np.inf) - nothing.max(initial=-1e4)))


def _bank_pool(bank: Bank, similarities: Floats) -> Pool:
    concepts, logits = bank.concepts, SCALE * similarities + bank.priors
    nearest = top_indices(logits, _CONCEPTS)
    members = list(dict.fromkeys(each for concept in bank.owners[nearest].tolist() for each in concepts.chain(concept)))
    choices = bank.rows[members]
    rows = choices[np.arange(len(members)), logits[choices].argmax(axis=1)]
    position = {concept: member for member, concept in enumerate(members)}
    evidence = {concepts.names[bank.owners[row]]: float(similarities[row]) for row in nearest[:_EVIDENCE][::-1]}
    return Pool(
        [Name(concepts.names[concept], concept) for concept in members],
        [position.get(concepts.parents[concept], -1) for concept in members],
        bank.vectors[rows],
        logits[rows],
        tuple(Evidence(text=text, similarity=similarity) for text, similarity in reversed(evidence.items())),
    )


def _with_captions(pool: Pool, image: Floats, bank: Bank | None, retrieved: Sequence[Retrieved]) -> Pool:
    """A taught name takes the place of the concept that it means, if that is in the pool, and otherwise joins it."""
    names, parents, vectors, logits = list(pool.names), list(pool.parents), list(pool.vectors), list(pool.logits)
    position = {name.concept: member for member, name in enumerate(names)}
    for name, vector, logit in _taught(image, retrieved):
        meanings = [position[each] for each in bank.concepts.find(name.text) if each in position] if bank else []
        member = max(meanings, key=logits.__getitem__, default=None)
        if member is None:
            names.append(name)
            parents.append(-1)
            vectors.append(vector)
            logits.append(logit)
        elif names[member].domain is not None:  # a synonym of a name that is already taught
            names.append(name._replace(concept=names[member].concept))
            parents.append(parents[member])
            vectors.append(vector)
            logits.append(logit)
        elif logit > logits[member] - _PARSED_PRIOR:
            names[member], logits[member] = name._replace(concept=names[member].concept), max(logit, logits[member])
    evidence = sorted([*pool.evidence, *(each.evidence for each in retrieved)], key=lambda each: -each.similarity)
    stacked = np.array(vectors, np.float32).reshape(len(names), len(image))
    return Pool(names, parents, stacked, np.array(logits, np.float32), tuple(evidence[: 2 * _EVIDENCE]))


def _taught(image: Floats, retrieved: Sequence[Retrieved]) -> list[tuple[Name, Floats, float]]:
    """Each name of the captions with its vector and its logit, best first.

    A parsed name has its whole prior only if the captions that fit the image agree on it. So one caption about a new
    thing wins, and a stray word in a big corpus does not.
    """
    shares = softmax(_AGREEMENT_SCALE * np.array([caption.similarity for caption in retrieved], np.float32))
    agreement: dict[str, float] = {}
    for caption, share in zip(retrieved, shares, strict=True):
        for name in caption.names:
            agreement[name] = agreement.get(name, 1e-9) + share
    found = []
    for caption in retrieved:
        for place, (text, vector) in enumerate(zip(caption.names, caption.name_vectors, strict=True)):
            own = float(vector @ image)
            lift = max(0.0, caption.similarity - own)
            if caption.is_labelled:
                logit = SCALE * caption.similarity + _LABEL_PRIOR
            else:
                dilution = min(np.log1p(caption.domain_size / _SMALL_DOMAIN), _MOST_DILUTION)
                prior = _PARSED_PRIOR - dilution + np.log(agreement[text]) + _LATER_NAME_PRIOR * place
                logit = SCALE * (own + (0 if place else _CAPTION_WEIGHT * lift * agreement[text])) + prior
            found.append(
                (Name(text, None, caption.domain, caption.added_at, caption.is_labelled), vector, float(logit))
            )
    best: dict[str, tuple[Name, Floats, float]] = {}
    for each in sorted(found, key=lambda each: -each[2]):
        best.setdefault(each[0].text, each)
    return list(best.values())
