"""An index folder made by clip-retrieval, as a read-only store."""

import os
import threading
import uuid
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread
import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.errors import IncompatibleStoreError, ReadOnlyStoreError, StoreError, require_extra
from vocabfree.runtime.process import once_per_process
from vocabfree.stores.checks import check_vectors
from vocabfree.stores.forwarding import ForwardingStore
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree_adapters.faiss_library import at_most_threads, load_faiss

INDEX_NAMES = ("text.index", "image.index")
_ID_BASE = uuid.UUID("c11b0000-0000-8000-8000-000000000000").int  # A record's id is this plus its row number.
_LEAST_PROBES = 64


class _Index:
    """The FAISS index and the captions. Row `n` of the metadata files, joined in order of path, has FAISS id `n`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._captions = _read_captions(folder / "metadata")
        self._starts = np.cumsum([0, *map(len, self._captions)])
        self._index = _read_index(next((folder / n for n in INDEX_NAMES if (folder / n).exists()), folder))
        self._lock = threading.Lock()
        self._reconstructs = False
        self._size: int = self._index.ntotal
        if self._size != self._starts[-1]:
            raise IncompatibleStoreError(
                f"{folder} has {self._size} vectors but {self._starts[-1]} rows of metadata, so captions cannot be "
                "matched to vectors. Check that the folder was copied whole."
            )
        self._count = self._size - sum(chunk.null_count for chunk in self._captions)
        self._lists = load_faiss().try_extract_index_ivf(self._index)
        if self._lists is not None:  # FAISS's default of one list misses most neighbours.
            self._lists.nprobe = max(self._lists.nprobe, min(_LEAST_PROBES, self._lists.nlist))

    def bind(self, space: VectorSpace) -> None:
        """The folder does not record its encoder, so only the size of the vectors can be checked."""
        if self._index.d != space.dimensions:
            raise IncompatibleStoreError(
                f"The index at {self._folder} holds vectors of {self._index.d} dimensions, and {space.model} makes "
                f"{space.dimensions}. Open it with the model that built it."
            )

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        rows = self._rows(partition)
        numbers = [uuid.UUID(wanted).int - _ID_BASE for wanted in ids] if rows else []
        return {record.id: record for record in self._records_at([row for row in numbers if row in rows])}

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        queries = np.asarray(queries, np.float32)
        check_vectors(queries, (len(queries), self._index.d))
        if not self._rows(partition, domains) or min(k, self._count, len(queries)) < 1:
            return [[] for _ in queries]
        wanted = min(k, self._size)
        while True:
            with at_most_threads(len(queries)):
                _, rows, vectors = self._index.search_and_reconstruct(queries, wanted)
            found = [self._records(*pair) for pair in zip(rows, vectors, strict=True)]
            lacks_captions = any(len(records) < k and ids[-1] >= 0 for records, ids in zip(found, rows, strict=True))
            if wanted == self._size or not lacks_captions:
                return [_ranked(records, query)[:k] for records, query in zip(found, queries, strict=True)]
            wanted = min(4 * wanted, self._size)

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        rows = self._rows(partition, domains)[int(cursor or 0) :]
        return Page(self._records_at(rows[:limit]), str(rows[limit]) if len(rows) > limit else None)

    def counts(self, partition: Partition) -> dict[str, int]:
        return {"": self._count} if self._rows(partition) and self._count else {}

    def shelves(self) -> list[Partition]:
        """The captions, under the namespace "" alone."""
        return [Partition("", "captions")] if self._count else []

    def _rows(self, partition: Partition, domains: Collection[str] | None = None) -> range:
        return range(self._size if partition.kind == "captions" and (domains is None or "" in domains) else 0)

    def _records_at(self, rows: Sequence[int]) -> list[Record]:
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


class ClipRetrievalStore(ForwardingStore):
    """Its rows are the captions of every namespace, in the domain "". Every other partition is empty."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._index = once_per_process(partial(_Index, self.path))

    def __repr__(self) -> str:
        return f"ClipRetrievalStore({str(self.path)!r})"

    async def space(self) -> VectorSpace | None:
        return None

    async def writable(self) -> bool:
        return False

    async def aclose(self) -> None:
        """The index stays loaded until this object is freed, since other tasks may share it."""

    async def _call(self, method: str, *arguments: object) -> Any:
        if method in ("put", "delete", "clear"):
            raise ReadOnlyStoreError(f"{self.path} is a clip-retrieval index, which is read-only. Use a new folder.")
        try:
            return await anyio.to_thread.run_sync(lambda: getattr(self._index(), method)(*arguments))
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"Cannot read the clip-retrieval index at {self.path}: {error}") from error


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
    require_extra("parquet", "pyarrow", "A clip-retrieval index")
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
