"""CaSED's scoring, equations 4 to 6 of "Vocabulary-free Image Classification and Semantic Segmentation"."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, softmax, unit
from vocabfree.naming.choose import CONFIDENT, Decision, Naming, describe
from vocabfree.naming.pool import SCALE, Name, Pool, Retrieved

CAPTIONS = 10
ALPHA = 0.7


def frequent_words(words_by_caption: Sequence[Sequence[str]]) -> set[str]:
    """The occurrence filter: words that the captions have more than once, or every word if that leaves none."""
    counts = Counter(word for words in words_by_caption for word in words)
    return {word for word, count in counts.items() if count > 1} or set(counts)


def multimodal_scores(image: Floats, captions: Floats, candidates: Floats) -> Floats:
    """Each candidate's likeness to the image and to the captions' centroid, mixed. They sum to 1."""
    visual, textual = candidates @ image, candidates @ unit(captions.mean(axis=0))
    return np.asarray(ALPHA * softmax(SCALE * visual) + (1 - ALPHA) * softmax(SCALE * textual), np.float32)


def paper_pool(image: Floats, retrieved: Sequence[Retrieved]) -> Pool:
    members: dict[str, tuple[Name, Floats]] = {}
    for caption in retrieved:
        for word, vector in zip(caption.names, caption.name_vectors, strict=True):
            members.setdefault(word, (Name(word, domain=caption.domain), vector))
    if not members:
        return Pool.empty(len(image))
    names, vectors = [name for name, _ in members.values()], np.stack([vector for _, vector in members.values()])
    scores = multimodal_scores(image, np.stack([caption.vector for caption in retrieved]), vectors)
    evidence = tuple(caption.evidence for caption in retrieved)
    return Pool(names, [-1] * len(names), vectors, np.log(np.maximum(scores, 1e-30)), evidence)


def describe_as_paper(pool: Pool) -> Naming:
    """The highest score wins, and is given as it is."""
    if not np.isfinite(pool.logits).any():
        return describe(Decision(pool, None), {})
    naming = describe(Decision(pool, int(pool.logits.argmax())), {})
    score = naming.candidates[0].score
    return naming._replace(score=score, confident=score >= CONFIDENT)
