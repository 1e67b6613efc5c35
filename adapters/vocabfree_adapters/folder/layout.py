"""What a store's folder holds, and how one is made and recognised."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from vocabfree.errors import IncompatibleStoreError
from vocabfree.stores.protocol import VectorSpace

FORMAT_VERSION = 1
DATABASE = "store.sqlite"
LOCK = "store.lock"
INDEXES = "indexes"
WAIT_SECONDS = 60

_DRAFT = "store.draft"
_APPLICATION_ID = int.from_bytes(b"vcfr")
_LITTER = {LOCK, _DRAFT, "lost+found", ".DS_Store", ".gitkeep", ".gitignore", "Thumbs.db", "desktop.ini"}

# A record's `seq` only grows and is never reused, and a changed record gets a new one. An index therefore stays true
# for its range of `seq`, except that some of its rows may be gone.
#
# When SQLite moves rows between pages it can leave copies behind, which `secure_delete` never finds. So payloads lie in
# slots that are only appended, or overwritten at the same size, and never move.
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE space (identity TEXT NOT NULL, dimensions INTEGER NOT NULL, model TEXT NOT NULL);
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, kind TEXT NOT NULL,
    token BLOB NOT NULL DEFAULT (randomblob(16)), UNIQUE (namespace, kind)
);
CREATE TABLE domains (
    id INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER NOT NULL, name TEXT NOT NULL,
    live INTEGER NOT NULL DEFAULT 0, UNIQUE (shelf, name)
);
CREATE TABLE records (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, shelf INTEGER NOT NULL, domain INTEGER NOT NULL, id TEXT NOT NULL,
    slot INTEGER NOT NULL, vector BLOB, UNIQUE (shelf, id)
);
CREATE TABLE payloads (slot INTEGER PRIMARY KEY, json BLOB NOT NULL);
CREATE TABLE free_slots (size INTEGER NOT NULL, slot INTEGER NOT NULL, PRIMARY KEY (size, slot)) WITHOUT ROWID;
CREATE INDEX records_by_shelf ON records (shelf);
CREATE INDEX records_by_domain ON records (domain);
CREATE TABLE segments (
    shelf INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, file TEXT NOT NULL,
    size INTEGER NOT NULL, trained INTEGER NOT NULL, live INTEGER NOT NULL, PRIMARY KEY (shelf, first)
) WITHOUT ROWID;
CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    UPDATE domains SET live = live + 1 WHERE id = new.domain;
END;
CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    UPDATE domains SET live = live - 1 WHERE id = old.domain;
    UPDATE segments SET live = live - 1 WHERE shelf = old.shelf AND old.seq BETWEEN first AND last;
    UPDATE payloads SET json = zeroblob(length(json)) WHERE slot = old.slot;
    INSERT INTO free_slots SELECT length(json), slot FROM payloads WHERE slot = old.slot;
END;
COMMIT;
"""


def refuse_foreign(folder: Path) -> None:
    """Raise unless the path is a store, or free to become one."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise IncompatibleStoreError(f"{folder} is a file, and a store is a folder. Choose a new or empty folder.")
    names = {entry.name for entry in folder.iterdir()} - _LITTER
    if names and not (folder / DATABASE).exists():
        raise IncompatibleStoreError(
            f"{folder} is not a vocabfree store, and holds other files, such as {min(names)!r}. "
            "Choose a new or empty folder."
        )


def check_format(connection: sqlite3.Connection, folder: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise IncompatibleStoreError(f"{folder / DATABASE} is not a vocabfree store. Choose a new or empty folder.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise IncompatibleStoreError(
            f"The store at {folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade vocabfree."
        )


def create(folder: Path, space: VectorSpace) -> None:
    """Make the store unless another process does first. It appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK, timeout=WAIT_SECONDS):
        if (folder / DATABASE).exists():
            return
        draft = folder / _DRAFT
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO space VALUES (?, ?, ?)", space)
            connection.execute("PRAGMA journal_mode = WAL")
        draft.rename(folder / DATABASE)
        _sync(folder)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    if os.name == "posix" and os.access(folder, os.R_OK):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
