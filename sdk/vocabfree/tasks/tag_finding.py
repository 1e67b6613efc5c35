"""Tags for an image with no labels given, from the bank, the captions and the label memory."""

from collections.abc import Sequence

import numpy as np

from vocabfree.encoder.base import ImageVectors
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.tagging.finding import Proposal, allowed, different_things, load_finder
from vocabfree.tagging.results import PRESENT, Tag, Tags, probabilities
from vocabfree.tasks.namer import Namer

_SCORED = 20
_SURE_OF_A_SNIPPET = 0.75
_TAUGHT_SHARE = 0.1
_DEPTHS = {"coarse": 0, "basic": 1}


async def find_tags(namer: Namer, vectors: ImageVectors, grids: Sequence[int]) -> Tags:
    settings, finder = namer.settings, await loaded(load_finder, namer.engine.encoder)
    found = await in_thread("tagging", finder.find, vectors, grids, await _proposals(namer, vectors), settings.bank)
    found = list(allowed(found, await namer.excluded(), _DEPTHS.get(settings.granularity)))
    pins = await namer.pins({name for each in found for name in each.chain})
    found = [each._replace(chain=tuple(dict.fromkeys(pins.get(name, name) for name in each.chain))) for each in found]
    found = different_things(found)[:_SCORED]
    scores = probabilities([each.logit for each in found]).tolist()
    tags = [Tag(label=each.chain[0], score=p, broader=each.chain[1:]) for each, p in zip(found, scores, strict=True)]
    return Tags(tuple(tag for tag in tags if tag.score >= PRESENT), {tag.label: tag.score for tag in tags})


async def _proposals(namer: Namer, vectors: ImageVectors) -> list[Proposal]:
    """The classifier's confident name for each snippet, and the captions' names that came near to winning."""
    decisions = await namer.decide(vectors.pooled, await namer.pools(vectors.pooled), remember=False)
    proposals = []
    for view, (decision, naming) in enumerate(zip(decisions, await namer.describe(decisions), strict=True)):
        pool, is_sure = decision.pool, naming.score >= (_SURE_OF_A_SNIPPET if view else PRESENT)
        for member in np.flatnonzero((pool.shares >= _TAUGHT_SHARE) | (np.arange(len(pool.names)) == decision.member)):
            name, is_answer = pool.names[member], is_sure and member == decision.member
            is_taught = name.domain is not None or (is_answer and decision.memory == "corrected")
            if is_answer or is_taught:
                confidence, is_subject = naming.score * is_answer, is_answer and view == 0
                proposals.append(
                    Proposal(name.text, name.concept, pool.vectors[member], is_taught, confidence, is_subject)
                )
    return proposals
