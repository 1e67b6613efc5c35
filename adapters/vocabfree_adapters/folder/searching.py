"""Nearest records: candidates from memory, checked and scored against one snapshot of the database."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from sqlite3 import Connection

import numpy as np

from vocabfree.arrays import Floats, top_indices
from vocabfree.stores.checks import check_vectors
from vocabfree.stores.protocol import Hit, Partition
from vocabfree_adapters.faiss_library import load_faiss
from vocabfree_adapters.folder import tables
from vocabfree_adapters.folder.candidates import Candidates, CompressedRows, ExactRows, Selection
from vocabfree_adapters.folder.database import Database
from vocabfree_adapters.folder.indexing import Indexer
from vocabfree_adapters.folder.tables import LAST_SEQ, Ints, PartitionState
from vocabfree_adapters.folder.tuning import Tuning

_EXACT_BYTES_KEPT = 512 << 20
_SELECTIONS_KEPT = 8
_QUERIES_AT_ONCE = 64
_ROWS_A_READ = 4096
# A huge store gets slower, rather than less accurate. An image is far from all captions, so its nearest lie in many
# lists, and the share that is missed depends on the share that is scanned, whatever the size.
_LEAST_SHARE_SCANNED = 1 / 3
_RESCORED_FOR_A_HIT = 5
_SHORTLISTED_FOR_A_RESCORED = 3


class _View:
    """What this process has loaded of one partition. Snapshots begin under `lock`, so it is never ahead of one."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.token = b""
        self.segments: dict[str, CompressedRows] = {}
        # Under None, the records that no segment has. Under a set of domain ids, all the records of those domains.
        self.exact: dict[frozenset[int] | None, ExactRows] = {}

    def drop_stale(self, state: PartitionState | None) -> None:
        if state is None or state.token != self.token:
            self.token, self.segments, self.exact = state.token if state else b"", {}, {}
        else:
            self.segments = {e.file: self.segments[e.file] for e in state.segments if e.file in self.segments}

    def exact_rows(
        self,
        connection: Connection,
        state: PartitionState,
        selection: frozenset[int] | None,
        live: int,
        dimensions: int,
    ) -> ExactRows:
        after = state.indexed_up_to if selection is None else 0
        rows = self.exact.pop(selection, None)
        if rows is None or rows.after != after or rows.size > 1.5 * live + 64:
            rows = ExactRows(dimensions, after)
        seqs = tables.seqs_between(connection, state.id, selection, rows.last + 1, LAST_SEQ)
        for start in range(0, len(seqs), _ROWS_A_READ):
            rows.append(tables.rows_at(connection, seqs[start : start + _ROWS_A_READ], dimensions))
        if len(self.exact) == _SELECTIONS_KEPT:
            del self.exact[next(iter(self.exact))]
        self.exact[selection] = rows
        return rows

    def exact_bytes(self) -> int:
        return sum(rows.nbytes for rows in list(self.exact.values()))


class Searcher:
    def __init__(self, database: Database, indexer: Indexer, tuning: Tuning) -> None:
        self._database = database
        self._indexer = indexer
        self._tuning = tuning
        self._views: dict[Partition, _View] = {}
        self._lock = threading.Lock()

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        with self._lock:
            view = self._views[partition] = self._views.pop(partition, _View())  # The most recently used comes last.
        with view.lock:
            before = view.exact_bytes()
            batches = (queries[i : i + _QUERIES_AT_ONCE] for i in range(0, len(queries), _QUERIES_AT_ONCE))
            hits = [row for batch in batches for row in self._search_view(view, partition, batch, k, domains)]
            if not view.token:
                with self._lock:
                    self._views.pop(partition, None)
            elif view.exact_bytes() > before:
                self._drop_least_used()
        return hits

    def _search_view(
        self, view: _View, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None
    ) -> list[list[Hit]]:
        while True:
            with self._database.reading() as connection:
                dimensions = tables.space(connection).dimensions
                check_vectors(queries, (len(queries), dimensions))
                state = tables.state(connection, partition)
                view.drop_stale(state)
                if state is None or k < 1:
                    return [[] for _ in queries]
                total, domain_ids = state.size, None
                if domains is not None or (state.segments and total < self._tuning.exact_rows):
                    counts = tables.select(connection, state.id, domains)
                    total, domain_ids = sum(counts.values()), frozenset(counts)
                if not total:
                    return [[] for _ in queries]
                if state.segments and total < self._tuning.exact_rows:
                    exact = view.exact_rows(connection, state, domain_ids, total, dimensions)
                    return self._best(connection, exact, [], queries, k, total, domain_ids)
                missing = [entry for entry in state.segments if entry.file not in view.segments]
                if not missing:
                    exact = view.exact_rows(connection, state, None, state.unindexed, dimensions)
                    return self._best(connection, exact, list(view.segments.values()), queries, k, total, domain_ids)
            for entry in missing:  # This is slow, so it happens between snapshots.
                if segment := self._indexer.load(state.id, entry):
                    view.segments[entry.file] = CompressedRows(segment)

    def _best(
        self,
        connection: Connection,
        exact: ExactRows,
        segments: Sequence[CompressedRows],
        queries: Floats,
        k: int,
        total: int,
        domain_ids: Selection,
    ) -> list[list[Hit]]:
        k = min(k, total)
        share = max(self._tuning.scanned_rows / total, _LEAST_SHARE_SCANNED)
        # The more records, the more of them a rough estimate puts ahead of the true best.
        rescored = int(max(self._tuning.rescored_rows, _RESCORED_FOR_A_HIT * k) * len(segments) ** 0.5)
        surplus = 1
        while True:
            found = [exact.search(queries, k * surplus, domain_ids)]
            gone = np.empty(0, np.int64)
            if segments:
                estimates = _estimate(segments, queries, rescored * surplus, domain_ids, share)
                scored, gone = _rescore(connection, queries, estimates)
                found.append(scored)
            scores, seqs = _merge(found, k * surplus)
            proposed = np.unique(seqs[np.isfinite(scores)])
            records = tables.records_at(connection, proposed)
            if len(records) == len(proposed) and not len(gone) and surplus == 1:
                return [
                    [Hit(records[seq], score) for score, seq in zip(*row, strict=True) if score > -np.inf]
                    for row in zip(scores.tolist(), seqs.tolist(), strict=True)
                ]
            gone = np.concatenate([gone, np.setdiff1d(proposed, list(records))])
            exact.forget(gone)
            for segment in segments:
                segment.forget(gone)
            surplus = 4 * surplus if len(gone) > len(proposed) / 2 else 1  # Get through a mass of deletions quickly.

    def _drop_least_used(self) -> None:
        with self._lock:
            total = sum(view.exact_bytes() for view in self._views.values())
            for view in list(self._views.values())[:-1]:
                if total > _EXACT_BYTES_KEPT and view.lock.acquire(blocking=False):
                    total -= view.exact_bytes()
                    view.exact = {}
                    view.lock.release()


def _merge(found: Sequence[Candidates], k: int) -> Candidates:
    scores, seqs = (np.concatenate(column, axis=1) for column in zip(*found, strict=True))
    best = top_indices(scores, k)
    return Candidates(np.take_along_axis(scores, best, axis=1), np.take_along_axis(seqs, best, axis=1))


def _estimate(
    segments: Sequence[CompressedRows], queries: Floats, k: int, domain_ids: Selection, share: float
) -> Candidates:
    """FAISS gives a query one thread, so any threads to spare take other segments."""

    def search(segment: CompressedRows) -> Candidates:
        return segment.search(queries, _SHORTLISTED_FOR_A_RESCORED * k, domain_ids, share)

    threads = min(len(segments), load_faiss().omp_get_max_threads() // len(queries))
    if threads < 2:
        return _merge([search(segment) for segment in segments], k)
    with ThreadPoolExecutor(threads) as pool:
        return _merge(list(pool.map(search, segments)), k)


def _rescore(connection: Connection, queries: Floats, estimates: Candidates) -> tuple[Candidates, Ints]:
    """True scores for the candidates, and those among them that have been deleted."""
    result = Candidates(np.full(estimates.scores.shape, -np.inf, np.float32), np.zeros_like(estimates.seqs))
    gone = []
    for number, query in enumerate(queries):
        wanted = estimates.seqs[number][np.isfinite(estimates.scores[number])]
        rows = tables.rows_at(connection, wanted, len(query))
        result.scores[number, : len(rows.seqs)] = np.vecdot(rows.vectors.astype(np.float32), query)
        result.seqs[number, : len(rows.seqs)] = rows.seqs
        gone.append(np.setdiff1d(wanted, rows.seqs, assume_unique=True))
    return result, np.unique(np.concatenate(gone))
