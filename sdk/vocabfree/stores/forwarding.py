"""The store protocol written out once, for stores that hand every call to a backend."""

# mypy: disable-error-code="no-any-return"

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

from vocabfree.arrays import Floats
from vocabfree.errors import StoreError
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace


class ForwardingStore(ABC):
    """A subclass says how to reach its backend, which has a method for each of these, with the same arguments."""

    @abstractmethod
    async def _call(self, method: str, *arguments: object) -> Any:
        """What the backend's method of this name returns."""

    async def bind(self, space: VectorSpace) -> None:
        await self._call("bind", space)

    async def space(self) -> VectorSpace | None:
        return await self._call("space")

    async def writable(self) -> bool:
        return await self._call("writable")

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        await self._call("put", partition, records)

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return await self._call("get", partition, ids)

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        return await self._call("search", partition, queries, k, domains)

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        if limit < 1:
            raise StoreError(f"A page needs a limit of at least 1, not {limit}.")
        return await self._call("scan", partition, domains, cursor, limit)

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return await self._call("delete", partition, ids)

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        return await self._call("clear", partition, domains)

    async def counts(self, partition: Partition) -> dict[str, int]:
        return await self._call("counts", partition)

    async def shelves(self) -> list[Partition]:
        return await self._call("shelves")
