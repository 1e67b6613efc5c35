"""Groups of indexed images that are the same, or nearly."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from vocabfree.images.fingerprint import are_copies
from vocabfree.index.records import ImageRecords, walking_order
from vocabfree.index.results import Duplicates
from vocabfree.models.profile import Profile
from vocabfree.runtime.workers import in_thread

_NEIGHBOURS = 8  # a larger group hangs together through its members' neighbours
_AT_ONCE = 64

_Link = tuple[str, str]


async def find_duplicates(
    records: ImageRecords, profile: Profile, folders: list[str] | None, similar: bool, advance: Callable[[int], None]
) -> list[Duplicates]:
    """Each image is linked to those of its nearest that are its copies or its twins. Groups are what is connected."""
    copies, twins, digests = list[_Link](), list[_Link](), dict[str, str]()
    async for page in records.scan(folders):
        for start in range(0, len(page), _AT_ONCE):
            some = page[start : start + _AT_ONCE]
            found = await records.search(np.stack([each.vector for each in some]), _NEIGHBOURS, folders)
            for entry, near in zip(some, found, strict=True):
                for other, cosine in near:
                    is_copy = cosine > profile.unlike and are_copies(entry.fingerprint, other.fingerprint)
                    if other.source != entry.source and (is_copy or (similar and cosine >= profile.twin)):
                        (copies if is_copy else twins).append((entry.source, other.source))
                        digests |= {entry.source: entry.digest, other.source: other.digest}
            advance(len(some))
    return await in_thread("naming", _grouped, copies, twins, digests)


def _grouped(copies: list[_Link], twins: list[_Link], digests: dict[str, str]) -> list[Duplicates]:
    from scipy.cluster.hierarchy import DisjointSet  # scipy is slow to import

    sets = DisjointSet(digests)
    for link in copies:
        sets.merge(*link)
    pictures = {source: sets[source] for source in digests}
    for link in twins:
        sets.merge(*link)
    groups = defaultdict(list)
    for source in sorted(digests, key=walking_order):
        groups[sets[source]].append(source)
    return [
        Duplicates(
            sources=tuple(group),
            kind="identical"
            if len({digests[each] or each for each in group}) == 1
            else "copies"
            if len({pictures[each] for each in group}) == 1
            else "similar",
        )
        for group in groups.values()
    ]
