"""Keeps a partition's segments up to date after writes. Searches are right whether or not this has run.

New records are searched exactly until there are enough to compress. They then join the last segment, whose codebook is
trained again each time it has grown fourfold, until it is full and the next one starts.
"""

import logging
import sqlite3
import uuid
from contextlib import suppress
from pathlib import Path

import filelock

from vocabfree.stores.protocol import Partition
from vocabfree_adapters.folder import layout, tables
from vocabfree_adapters.folder.database import Database
from vocabfree_adapters.folder.segment import Segment
from vocabfree_adapters.folder.tables import LAST_SEQ, Ints, PartitionState, SegmentEntry
from vocabfree_adapters.folder.tuning import Tuning

_GROWTH = 4
_LIVE_SHARE = 0.75

_log = logging.getLogger("vocabfree.stores")


class Indexer:
    def __init__(self, database: Database, tuning: Tuning) -> None:
        self._database = database
        self._tuning = tuning
        self._folder = database.folder / layout.INDEXES

    def is_due(self, state: PartitionState | None) -> bool:
        return state is not None and (self._has_backlog(state) or _depleted(state) is not None)

    def update(self, partition: Partition) -> None:
        """Never fails for want of disk, since the write that led here has succeeded. The next write tries again."""
        try:
            with suppress(filelock.Timeout), filelock.FileLock(self._database.folder / layout.LOCK, blocking=False):
                try:
                    while self._step(partition):
                        self._remove_unlisted_files()
                finally:
                    self._remove_unlisted_files()
        except (OSError, sqlite3.OperationalError) as error:
            _log.warning("Could not index %s, so searches may be slower: %s", self._database.folder, error)

    def load(self, partition_id: int, entry: SegmentEntry) -> Segment | None:
        """The segment, rebuilt if its file is lost or damaged. None if it is no longer the partition's."""
        if segment := Segment.load(self._path(entry)):
            return segment
        with self._database.reading() as connection:
            if entry.file not in tables.segment_files(connection):
                return None
        _log.warning("Rebuilding %s, which is missing or damaged", self._path(entry))
        if segment := Segment.build(self._database, self._seqs(partition_id, entry.first, entry.last)):
            with suppress(OSError):  # On a full or read-only disk it serves this process alone.
                segment.save(self._path(entry))
        return segment

    def _step(self, partition: Partition) -> bool:
        with self._database.reading() as connection:
            state = tables.state(connection, partition)
        if state is None or not self.is_due(state):
            return False
        if entry := _depleted(state):
            segment = self.load(state.id, entry)
            live = self._seqs(state.id, entry.first, entry.last)
            self._publish(state.id, entry, segment and segment.keeping(live))
        else:
            self._index_backlog(state)
        return True

    def _index_backlog(self, state: PartitionState) -> None:
        most = self._tuning.segment_rows
        start = state.indexed_up_to + 1
        has_room = state.segments and state.segments[-1].size < most
        entry = state.segments[-1] if has_room else SegmentEntry(start, start, "", size=0, trained=0, live=0)
        added = self._seqs(state.id, start, LAST_SEQ, most - entry.size)
        if not len(added):
            return
        grown = entry._replace(last=int(added[-1]))
        if entry.size + len(added) < _GROWTH * entry.trained:
            segment = self.load(state.id, entry)
            self._publish(state.id, grown, segment and segment.extended(self._database, added))
        else:
            seqs = self._seqs(state.id, grown.first, grown.last)
            self._publish(state.id, grown._replace(trained=len(seqs)), Segment.build(self._database, seqs))

    def _publish(self, partition_id: int, entry: SegmentEntry, segment: Segment | None) -> None:
        if segment is not None:
            entry = entry._replace(file=f"{uuid.uuid4().hex}.npz", size=len(segment.rows.seqs))
            segment.save(self._path(entry))
            with self._database.writing() as connection:
                tables.register_segment(connection, partition_id, entry)

    def _has_backlog(self, state: PartitionState) -> bool:
        # Once there is an index, every query pays for the backlog on top of it, so it is kept shorter.
        return state.unindexed >= self._tuning.exact_rows / (_GROWTH if state.segments else 1)

    def _seqs(self, partition_id: int, first: int, last: int, limit: int = -1) -> Ints:
        with self._database.reading() as connection:
            return tables.seqs_between(connection, partition_id, None, first, last, limit)

    def _remove_unlisted_files(self) -> None:
        with self._database.reading() as connection:
            listed = tables.segment_files(connection)
        for path in self._folder.glob("*.npz"):
            if path.name not in listed:
                path.unlink(missing_ok=True)

    def _path(self, entry: SegmentEntry) -> Path:
        return self._folder / Path(entry.file).name


def _depleted(state: PartitionState) -> SegmentEntry | None:
    return next((entry for entry in state.segments if entry.live < _LIVE_SHARE * entry.size), None)
