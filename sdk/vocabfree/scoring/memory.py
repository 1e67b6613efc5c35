"""What earlier images say about new ones."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.images.fingerprint import are_copies
from vocabfree.models.profile import Profile
from vocabfree.runtime.products import inner_products
from vocabfree.scoring.candidates import Candidates, Origin
from vocabfree.scoring.decision import Decisions, choose, decided, expected_credit, refined
from vocabfree.settings import Granularity

NEIGHBOURS = 16

# Cosines between vectors of one file: from one device, from two, and from today's graph and release 0.1.0's.
_SAME_VECTOR, _SAME_FILE, _SAME_FILE_AS_RELEASED = 0.999, 0.99, 0.975
_KEPT_NAMES = 8


class Memory(NamedTuple):
    """An earlier image: remembered, or corrected."""

    name: str
    time: float
    shares: Mapping[str, float]  # of its likeliest names, before memory had a say
    instead_of: str | None = None  # for a correction, the name that was wrong
    fingerprint: str | None = None
    domain: str = ""  # that taught its name
    scope: str = ""  # of the call that named it: see `Settings.scope`
    id: str = ""  # in the store


type Near = list[tuple[float, Memory]]  # those with a cosine above `unlike` to one image, nearest first


class Recalled(NamedTuple):
    decisions: Decisions
    to_remember: dict[int, Memory]  # by image


def is_copy(cosine: float, stored: str | None, given: str | None) -> bool:
    """Without both fingerprints, only the same file can be told from a look-alike. Release 0.1.0 stored none."""
    if given is None:
        return cosine >= _SAME_FILE
    return cosine >= _SAME_FILE_AS_RELEASED if stored is None else are_copies(stored, given)


def recall(
    candidates: Candidates,
    stored: Sequence[Near],
    fingerprints: Sequence[str | None],
    profile: Profile,
    granularity: Granularity,
    images: Floats | None = None,
) -> Recalled:
    """Similar images vote, and a copy takes its original's name. Given `images`, each hears those before it too."""
    unaided = choose(candidates, profile)
    own = [memory_of(candidates, *pair, fingerprints[pair[0]]) for pair in enumerate(unaided.tolist())]
    heard = list(stored) if images is None else _with_earlier(stored, images, own, profile.unlike)
    heard = [_still_valid(near, candidates, image, unaided[image]) for image, near in enumerate(heard)]
    boosts = np.log1p(_votes(candidates, heard, profile))
    columns = _overruling(candidates, boosts, unaided, profile)
    final, to_remember = dict[int, Memory](), {}  # `final` has what each of `own` came to be, by its identity
    for image, near in enumerate(heard):
        settled = [(cosine, final.get(id(each), each)) for cosine, each in near]
        columns[image] = _as_its_original(candidates, image, columns[image], settled, fingerprints[image], profile.twin)
        memory = (
            own[image]
            if columns[image] == unaided[image]
            else memory_of(candidates, image, columns[image], fingerprints[image])
        )
        final[id(own[image])] = memory
        if columns[image] >= 0 and not (near and near[0][0] >= _SAME_VECTOR):
            to_remember[image] = replacing_twin(memory, stored[image])
    if granularity != "auto":
        favoured = candidates.with_logits(candidates.logits + boosts)
        columns, unaided = choose(favoured, profile, granularity), choose(candidates, profile, granularity)
    decisions = decided(candidates, columns, profile)
    decisions.recalls[:] = ["remembered" if changed else None for changed in columns != unaided]
    return Recalled(decisions, to_remember)


def _as_its_original(
    candidates: Candidates, image: int, column: int, near: Near, fingerprint: str | None, twin: float
) -> int:
    """A crop has another fingerprint, so it takes its original's name only if that is of a kind with its own."""
    copies = [each for cosine, each in near if is_copy(cosine, each.fingerprint, fingerprint)]
    twins = [each for cosine, each in near[:1] if cosine >= twin and candidates.is_of_a_kind(image, column, each.name)]
    theirs = candidates.columns[image].get((copies or twins)[0].name) if copies or twins else None
    return theirs if theirs is not None and np.isfinite(candidates.logits[image, theirs]) else column


def _overruling(candidates: Candidates, boosts: Floats, unaided: Indices, profile: Profile) -> Indices:
    """Memory changes a name only for a clearly better one, or labels would hang on the order of the images."""
    credit, each = expected_credit(candidates, profile, boosts), np.arange(len(unaided))
    credit[each, expected_credit(candidates, profile).argmax(axis=1)] *= 1 + profile.memory_margin
    columns = refined(candidates.with_logits(candidates.logits + boosts), credit.argmax(axis=1))
    return np.where(unaided >= 0, columns, -1)


def memory_of(candidates: Candidates, image: int, column: int, fingerprint: str | None) -> Memory:
    """A memory goes when its name's domain does, so it may hold no other domain's names."""
    origin = candidates.origins[image, column]
    domain = origin.domain if origin else ""
    shares = {name: round(share, 4) for name, share in candidates.likeliest(image, _KEPT_NAMES, [domain]).items()}
    return Memory(candidates.names[image, column], time.time(), shares, None, fingerprint, domain)


def replacing_twin(memory: Memory, stored: Near) -> Memory:
    """An image that is seen again replaces its memory, rather than adding one."""
    return memory._replace(id=stored[0][1].id) if stored and stored[0][0] >= _SAME_VECTOR else memory


def _with_earlier(stored: Sequence[Near], images: Floats, own: Sequence[Memory], least: float) -> list[Near]:
    """As if each image of the batch had been remembered before the next came."""
    heard, kept = [], list[int]()
    for image, cosines in enumerate(inner_products(images, images).tolist()):
        near = sorted(
            [*stored[image], *((cosines[each], own[each]) for each in kept if cosines[each] > least)],
            key=lambda pair: -pair[0],
        )
        heard.append(near[:NEIGHBOURS])
        if not near or near[0][0] < _SAME_VECTOR:
            kept.append(image)
    return heard


def _still_valid(near: Near, candidates: Candidates, image: int, unaided: int) -> Near:
    """A taught name outranks the images that were named without it, and a name that is no longer taught has no say."""
    best: Origin | None = candidates.origins[image, unaided]
    name, columns = candidates.names[image, unaided], candidates.columns[image]

    def is_taught(memory: Memory) -> bool:
        origin = candidates.origins[image, columns[memory.name]] if memory.name in columns else None
        return origin is not None and origin.domain == memory.domain

    return [
        (cosine, each)
        for cosine, each in near
        if (best is None or (each.time >= best.time and name in (each.name, *each.shares)))
        and (not each.domain or is_taught(each))
    ]


def _votes(candidates: Candidates, heard: Sequence[Near], profile: Profile) -> Floats:
    """(images, columns): memory_weight * the sum over earlier images of likeness * agreement ** 2 * their shares.

    Likeness rises from 0 to 1 between the cosines `unlike` and `alike`. Agreement is the Bhattacharyya coefficient of
    the two images' shares, so looking alike is not enough: they must have had the same candidates.
    """
    theirs = np.zeros((len(heard), NEIGHBOURS, candidates.logits.shape[1] + 1), np.float32)
    cosines = np.zeros(theirs.shape[:2])
    for image, (near, columns) in enumerate(zip(heard, candidates.columns, strict=True)):
        for place, (cosine, memory) in enumerate(near):
            cosines[image, place] = cosine
            theirs[image, place, [columns.get(name, -1) for name in memory.shares]] = list(memory.shares.values())
    theirs = theirs[..., :-1]
    agreement = np.vecdot(np.sqrt(theirs), np.sqrt(candidates.shares)[:, None])
    say = agreement**2 * np.interp(cosines, (profile.unlike, profile.alike), (0, 1))
    return np.asarray(profile.memory_weight * (say[..., None] * theirs).sum(axis=1), np.float32)
