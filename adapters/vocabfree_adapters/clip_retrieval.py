"""An index folder made by clip-retrieval, as a read-only store."""

import os
import threading
import uuid
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import anyio.to_thread
import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.errors import IncompatibleStoreError, ReadOnlyStoreError, StoreError
from vocabfree.stores.checks import check_limit, check_vectors
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree_adapters.folder import layout
from vocabfree_adapters.folder.library import at_most_threads, load_faiss

T = TypeVar("T")

_INDEX_NAMES = ("text.index", "image.index")
_ID_BASE = uuid.UUID("c11b0000-0000-8000-8000-000000000000").int  # A record's id is this plus its row number.
_LEAST_PROBES = 64


def is_clip_retrieval(folder: Path) -> bool:
    # `os.path.exists` does not raise for a folder that may not be read, which the store then reports.
    found = {name for name in (*_INDEX_NAMES, layout.DATABASE) if os.path.exists(folder / name)}  # noqa: PTH110
    return bool(found) and layout.DATABASE not in found


class _Contents:
    """The FAISS index and the captions. Row `n` of the metadata files, joined in order of path, has FAISS id `n`."""

    def __init__(self, folder: Path) -> None:
        self._captions = _read_captions(folder / "metadata")
        self._starts = np.cumsum([0, *map(len, self._captions)])
        self._index = _read_index(next((folder / n for n in _INDEX_NAMES if (folder / n).exists()), folder))
        self._lock = threading.Lock()
        self._reconstructs = False
        self.dimensions: int = self._index.d
        self.size: int = self._index.ntotal
        if self.size != self._starts[-1]:
            raise IncompatibleStoreError(
                f"{folder} has {self.size} vectors but {self._starts[-1]} rows of metadata, so captions cannot be "
                "matched to vectors. Check that the folder was copied whole."
            )
        self.count = self.size - sum(chunk.null_count for chunk in self._captions)
        self._lists = load_faiss().try_extract_index_ivf(self._index)
        if self._lists is not None:  # FAISS's default of one list misses most neighbours.
            self._lists.nprobe = max(self._lists.nprobe, min(_LEAST_PROBES, self._lists.nlist))

    def search(self, queries: Floats, k: int) -> list[list[Hit]]:
        check_vectors(queries, (len(queries), self.dimensions))
        if min(k, self.count, len(queries)) < 1:
            return [[] for _ in queries]
        wanted = min(k, self.size)
        while True:
            with at_most_threads(len(queries)):
                _, rows, vectors = self._index.search_and_reconstruct(queries, wanted)
            found = [self._records(*pair) for pair in zip(rows, vectors, strict=True)]
            lacks_captions = any(len(records) < k and ids[-1] >= 0 for records, ids in zip(found, rows, strict=True))
            if wanted == self.size or not lacks_captions:
                return [_ranked(records, query)[:k] for records, query in zip(found, queries, strict=True)]
            wanted = min(4 * wanted, self.size)

    def records_at(self, rows: Sequence[int]) -> list[Record]:
        if not rows:
            return []
        with self._lock:
            if self._lists is not None and not self._reconstructs:
                self._lists.make_direct_map()  # It reads every list, so searching alone does without.
                self._reconstructs = True
        return self._records(rows, self._index.reconstruct_batch(np.array(rows, np.int64)))

    def _records(self, rows: Sequence[int], vectors: Floats) -> list[Record]:
        """Compressed vectors are scaled back to length 1. Rows without a caption are left out."""
        return [
            Record(str(uuid.UUID(int=_ID_BASE + int(row))), unit(vector), {"text": caption})
            for row, vector in zip(rows, vectors, strict=True)
            if row >= 0 and (caption := self._caption(row)) is not None
        ]

    def _caption(self, row: int) -> str | None:
        chunk = int(np.searchsorted(self._starts, row, side="right")) - 1
        caption: str | bytes | None = self._captions[chunk][int(row - self._starts[chunk])].as_py()
        return caption.decode(errors="replace") if isinstance(caption, bytes) else caption


class ClipRetrievalStore:
    """Its rows are the captions of every namespace, in the domain "". Every other partition is empty."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._contents: _Contents | None = None
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def __repr__(self) -> str:
        return f"ClipRetrievalStore({str(self.path)!r})"

    async def bind(self, space: VectorSpace) -> None:
        """The folder does not record its encoder, so only the size of the vectors can be checked."""
        dimensions = await self._run(lambda contents: contents.dimensions)
        if dimensions != space.dimensions:
            raise IncompatibleStoreError(
                f"The index at {self.path} holds vectors of {dimensions} dimensions, and {space.model} makes "
                f"{space.dimensions}. Open it with the model that built it."
            )

    async def space(self) -> VectorSpace | None:
        return None

    async def writable(self) -> bool:
        return False

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        self._refuse()

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        def get(contents: _Contents) -> dict[str, Record]:
            rows = [uuid.UUID(wanted).int - _ID_BASE for wanted in ids]
            return {r.id: r for r in contents.records_at([row for row in rows if 0 <= row < contents.size])}

        return await self._run(get) if _has_rows(partition, None) else {}

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        if not _has_rows(partition, domains):
            return [[] for _ in queries]
        return await self._run(lambda contents: contents.search(np.asarray(queries, np.float32), k))

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        check_limit(limit)

        def scan(contents: _Contents) -> Page:
            rows = range(contents.size)[int(cursor or 0) :][:limit]
            return Page(contents.records_at(rows), str(rows.stop) if rows.stop < contents.size else None)

        return await self._run(scan) if _has_rows(partition, domains) else Page([], None)

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        self._refuse()

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        self._refuse()

    async def counts(self, partition: Partition) -> dict[str, int]:
        count = await self._run(lambda contents: contents.count) if _has_rows(partition, None) else 0
        return {"": count} if count else {}

    async def shelves(self) -> list[Partition]:
        """The captions, under the namespace "" alone."""
        partition = Partition("", "captions")
        return [partition] if await self.counts(partition) else []

    async def aclose(self) -> None:
        """The index stays loaded until this object is freed, since other tasks may share it."""

    def _refuse(self) -> NoReturn:
        raise ReadOnlyStoreError(f"{self.path} is a clip-retrieval index, which is read-only. Use a new folder.")

    async def _run(self, work: Callable[[_Contents], T]) -> T:
        if self._pid != os.getpid():  # The parent's threads may have held locks.
            self._contents, self._lock, self._pid = None, threading.Lock(), os.getpid()

        def run() -> T:
            with self._lock:
                contents = self._contents = self._contents or _Contents(self.path)
            return work(contents)

        try:
            return await anyio.to_thread.run_sync(run)
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"Cannot read the clip-retrieval index at {self.path}: {error}") from error


def _has_rows(partition: Partition, domains: Collection[str] | None) -> bool:
    return partition.kind == "captions" and (domains is None or "" in domains)


def _ranked(records: list[Record], query: Floats) -> list[Hit]:
    hits = [Hit(record, float(np.dot(record.vector, query))) for record in records if record.vector is not None]
    return sorted(hits, key=lambda hit: -hit.similarity)


def _read_index(path: Path) -> Any:
    faiss = load_faiss()
    if path.is_dir():
        return faiss.read_index(str(path / "populated.index"), faiss.IO_FLAG_ONDISK_SAME_DIR | faiss.IO_FLAG_READ_ONLY)
    return faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY)


def _read_captions(folder: Path) -> list[Any]:
    """The caption column as Arrow arrays. Arrow files are mapped, and Parquet files are read into memory."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith((".", "_")))
    if not files:
        raise IncompatibleStoreError(f"{folder} has no Parquet or Arrow files, so the index has no captions.")
    chunks = []
    for path in files:
        source = pa.memory_map(str(path))
        magic = source.read(6)
        if magic.startswith(b"PAR1"):
            table = pq.ParquetFile(source).read(columns=["caption"])
        elif magic == b"ARROW1":
            table = pa.ipc.open_file(source).read_all()
        else:
            raise IncompatibleStoreError(
                f"{path} is neither Parquet nor Arrow. Convert it, or move it out of {folder}."
            )
        if "caption" not in table.column_names:
            raise IncompatibleStoreError(f"{path} has no 'caption' column. Use an index that was built with captions.")
        chunks += table["caption"].chunks
    return chunks
