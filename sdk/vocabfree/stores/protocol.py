"""What the SDK asks of a store: partitions of records, found by id or by nearest vector.

A store knows nothing of what captions or memories mean. One store object is used from several threads and event
loops (asyncio and trio) at once, and never blocks a loop. Every failure is a `StoreError`.
"""

import json
import uuid
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from vocabfree.arrays import Floats
from vocabfree.arrays import VectorSpace as VectorSpace
from vocabfree.errors import ReadOnlyStoreError

type Kind = Literal[
    "captions", "examples", "names", "memories", "corrections", "pins", "revisions", "images", "digests", "labels"
]
SEARCHED_KINDS: frozenset[Kind] = frozenset({"captions", "examples", "memories", "corrections", "images"})
# An image's answer waits while these are written, and they can be computed again: so a write of them gives up early.
DISPENSABLE_KINDS: frozenset[Kind] = frozenset({"memories", "names"})

_ID_SPACE = uuid.UUID("6f0c1b1e-5d0a-4c57-9a53-0b6f3f1d7c42")


def record_id(*parts: str) -> str:
    """A UUID derived from content, so that writing the same thing twice changes nothing."""
    return str(uuid.uuid5(_ID_SPACE, json.dumps(parts)))


class Partition(NamedTuple):
    """One tenant's records of one kind. No call ever sees or changes another partition, even under equal ids."""

    namespace: str
    kind: Kind


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """`id` is a UUID, `payload` is JSON, and `vector` has length 1 and may come back at half precision.

    Records of the `SEARCHED_KINDS` always have a vector.
    """

    id: str
    vector: Floats | None = None
    payload: Mapping[str, Any] = field(default_factory=dict)
    domain: str = ""


class Hit(NamedTuple):
    record: Record
    similarity: float


class Page(NamedTuple):
    records: list[Record]
    cursor: str | None  # None after the last page


@runtime_checkable
class Store(Protocol):
    """`domains=None` means every domain, and an empty collection means none.

    A write that has returned is durable, and every later call sees it, from any process that shares the store.
    """

    async def bind(self, space: VectorSpace) -> None:
        """Make a new store for this encoder, or raise `IncompatibleStoreError` if it holds another's vectors."""

    async def space(self) -> VectorSpace | None:
        """The encoder that the store records, or None. An existing store can be read and deleted from unbound."""

    async def writable(self) -> bool:
        """False if writes would raise `ReadOnlyStoreError`."""

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        """Add records, replacing those of the same id."""

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        """Those of the records that exist, by id."""

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        """For each row of `queries`, the `k` records of highest inner product, best first, with their vectors."""

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        """One page of records with their vectors, in an order of the store's choosing."""

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        """Remove records by id, and return how many there were."""

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        """Remove whole domains, and return how many records they had."""

    async def counts(self, partition: Partition) -> dict[str, int]:
        """The number of records in each domain that has any."""

    async def shelves(self) -> list[Partition]:
        """Every partition that has records."""

    async def aclose(self) -> None:
        """Let go of files and connections. A later call opens them again."""


async def check_writable(store: Store) -> None:
    if not await store.writable():
        raise ReadOnlyStoreError("This store is read-only. Copy it with `vocabfree store copy`, and use that.")


async def scan_all(
    store: Store, partition: Partition, domains: Collection[str] | None = None
) -> AsyncIterator[list[Record]]:
    """Every record of a partition, a page at a time."""
    page = await store.scan(partition, domains)
    yield page.records
    while page.cursor is not None:
        page = await store.scan(partition, domains, page.cursor)
        yield page.records
