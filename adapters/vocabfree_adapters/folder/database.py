"""Transactions on a store's SQLite file, from any thread."""

import logging
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

from vocabfree.errors import ReadOnlyStoreError, StoreError
from vocabfree.runtime.files import is_there
from vocabfree.stores.protocol import VectorSpace
from vocabfree_adapters.folder import layout
from vocabfree_adapters.folder.forking import GATE

_LOG_BYTES_KEPT = 16 << 20
_CHECKPOINT_SECONDS = 0.5  # A checkpoint keeps every writer out while it waits for readers.
_NO_ROOM_TO_OPEN = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)

_log = logging.getLogger("vocabfree.stores")


class BusyError(StoreError):
    """Another thread or process kept the write lock for too long."""


class _Access(NamedTuple):
    """How to open the file. A connection is used again only while this stays the same."""

    mode: str
    inode: int
    modified: int = 0


_Idle = list[tuple[_Access, sqlite3.Connection]]


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / layout.DATABASE
        self._wal = folder / f"{layout.DATABASE}-wal"
        self._idle: _Idle = []
        self._writer = threading.Lock()  # SQLite's own waiting sleeps and polls.
        weakref.finalize(self, _close_all, self._idle)

    def exists(self) -> bool:
        """Whether the store has been made. Raises if something else is in its place."""
        if is_there(self._file):
            return True
        layout.refuse_foreign(self.folder)
        return False

    def writable(self) -> bool:
        if self._file.exists():
            return _may_write(self._file) and _may_write(self.folder)
        return _may_write(next(path for path in (self.folder, *self.folder.parents) if path.exists()))

    def create_if_absent(self, space: VectorSpace) -> None:
        if not self.exists():
            self.require_writable()
            with GATE.no_fork():
                layout.create(self.folder, space)

    def require_writable(self) -> None:
        if not self.writable():
            raise ReadOnlyStoreError(f"{self.folder} is read-only. Allow writing to it, or choose another folder.")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent snapshot, which never waits for a writer."""
        with self._connection(reading=True) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self, flush: bool = True, wait: float = layout.WAIT_SECONDS) -> Iterator[sqlite3.Connection]:
        """All or nothing. Without `flush` the commit survives the process's death, but maybe not a power cut."""
        self.require_writable()
        with self._sole_writer(wait) as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def empty_log(self) -> None:
        """Cut the write-ahead log to nothing, since it holds old copies of what was deleted."""
        with suppress(BusyError), self._sole_writer(_CHECKPOINT_SECONDS) as connection:
            busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                return
        _log.warning("%s is in use, so deleted text stays on disk until the next deletion or its close", self.folder)

    def close(self) -> None:
        _close_all(self._idle)

    @contextmanager
    def _sole_writer(self, wait: float) -> Iterator[sqlite3.Connection]:
        """Waits up to `wait` seconds for other threads, and the connection as long for other processes."""
        busy = BusyError(f"Something else is writing to the store at {self.folder}. Try again when it is done.")
        with self._connection(reading=False) as connection:
            if not self._writer.acquire(timeout=wait):
                raise busy
            try:
                connection.execute(f"PRAGMA busy_timeout = {1000 * wait:.0f}")
                yield connection
                connection.execute(f"PRAGMA busy_timeout = {1000 * layout.WAIT_SECONDS}")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                    raise busy from error
                raise
            finally:
                self._writer.release()

    @contextmanager
    def _connection(self, reading: bool) -> Iterator[sqlite3.Connection]:
        with GATE.no_fork():
            access = self._access()
            try:
                connection = self._take_idle(access) or self._connect(access)
            except sqlite3.OperationalError as error:
                # A full disk has no room for SQLite's shared memory. With an empty log, the file is the whole store.
                if not reading or error.sqlite_errorcode not in _NO_ROOM_TO_OPEN or self._has_log():
                    raise
                access = self._unchanging()
                connection = self._connect(access)
            try:
                yield connection
                connection.rollback()
            except BaseException:
                connection.close()
                raise
            self._idle.append((access, connection))

    def _access(self) -> _Access:
        status = self._file.stat()
        if _may_write(self._file) and _may_write(self.folder):
            return _Access("mode=rw", status.st_ino)
        with suppress(FileNotFoundError):
            return _Access("mode=ro", status.st_ino, self._wal.stat().st_ino)
        return self._unchanging()

    def _unchanging(self) -> _Access:
        """No writer has the store open. SQLite cannot make its lock file, so it must be told that nothing changes."""
        status = self._file.stat()
        return _Access("immutable=1", status.st_ino, status.st_mtime_ns)

    def _has_log(self) -> bool:
        with suppress(FileNotFoundError):
            return self._wal.stat().st_size > 0
        return False

    def _take_idle(self, access: _Access) -> sqlite3.Connection | None:
        with suppress(IndexError):
            while True:
                opened_as, connection = self._idle.pop()
                if opened_as == access:
                    return connection
                connection.close()
        return None

    def _connect(self, access: _Access) -> sqlite3.Connection:
        GATE.close_before_fork(self)
        connection = sqlite3.connect(
            f"{sqlite_uri(self._file)}?{access.mode}",
            uri=True,
            timeout=layout.WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            layout.check_format(connection, self.folder)
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES_KEPT}")
        except BaseException:
            connection.close()
            raise
        return connection


def sqlite_uri(file: PurePath) -> str:
    """`Path.as_uri` makes the server of a UNC path the URI's authority, which SQLite refuses."""
    return f"file:{quote(os.fsencode(file), safe='')}"


def _may_write(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def _close_all(idle: _Idle) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[1].close()
