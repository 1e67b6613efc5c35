"""The SQL for partitions, records and segments. Every function runs inside the caller's transaction."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.stores.protocol import Page, Partition, Record, VectorSpace

Ints = NDArray[np.int64]
HALF = np.dtype("<f2")
LAST_SEQ = 2**63 - 1

_LISTED = "(SELECT value FROM json_each(?))"
_RECORDS = (
    "SELECT seq, id, vector, (SELECT json FROM payloads WHERE slot = records.slot), "
    "(SELECT name FROM domains WHERE id = domain) FROM records"
)


class NewRow(NamedTuple):
    id: str
    domain: str
    payload: str
    vector: bytes | None


class Rows(NamedTuple):
    """What searching needs to know of some records, in order of `seq`."""

    seqs: Ints
    domains: Ints
    vectors: NDArray[np.float16]


class SegmentEntry(NamedTuple):
    """An index of the `size` records that were in a range of `seq`, of which `live` remain."""

    first: int
    last: int
    file: str
    size: int
    trained: int  # The size when its codebook was trained.
    live: int


class PartitionState(NamedTuple):
    id: int
    token: bytes  # Unlike the id, it differs between a deleted store and a new one at the same path.
    size: int
    segments: list[SegmentEntry]

    @property
    def indexed_up_to(self) -> int:
        return self.segments[-1].last if self.segments else 0

    @property
    def unindexed(self) -> int:
        return self.size - sum(entry.live for entry in self.segments)


def space(connection: Connection) -> VectorSpace:
    return VectorSpace(*connection.execute("SELECT identity, dimensions, model FROM space").fetchone())


def partitions(connection: Connection) -> list[Partition]:
    return [Partition(*row) for row in connection.execute("SELECT namespace, kind FROM shelves ORDER BY id")]


def state(connection: Connection, partition: Partition) -> PartitionState | None:
    """None if the partition is empty."""
    found = connection.execute("SELECT id, token FROM shelves WHERE namespace = ? AND kind = ?", partition).fetchone()
    if found is None:
        return None
    partition_id, token = found
    (size,) = connection.execute("SELECT sum(live) FROM domains WHERE shelf = ?", [partition_id]).fetchone()
    segments = connection.execute(
        "SELECT first, last, file, size, trained, live FROM segments WHERE shelf = ? ORDER BY first", [partition_id]
    )
    return PartitionState(partition_id, token, size or 0, [SegmentEntry(*row) for row in segments])


def counts(connection: Connection, partition: Partition) -> dict[str, int]:
    query = "SELECT name, live FROM domains WHERE shelf = (SELECT id FROM shelves WHERE namespace = ? AND kind = ?)"
    return dict(connection.execute(query, partition))


def select(connection: Connection, partition_id: int, domains: Collection[str] | None) -> dict[int, int]:
    """The number of records by domain id, for those of the domains that exist."""
    rows = connection.execute("SELECT name, id, live FROM domains WHERE shelf = ?", [partition_id])
    wanted = None if domains is None else set(domains)
    return {domain_id: live for name, domain_id, live in rows if wanted is None or name in wanted}


def put(connection: Connection, partition: Partition, rows: Sequence[NewRow]) -> None:
    """A record that is already there unchanged is left alone."""
    partition_id = _find_or_add(connection, "shelves", "namespace", "kind", partition)
    names = dict.fromkeys(row.domain for row in rows)
    domain_ids = {name: _find_or_add(connection, "domains", "shelf", "name", (partition_id, name)) for name in names}
    replaced = False
    for row in rows:
        padded = row.payload.encode().ljust(1 << (len(row.payload) | 63).bit_length())
        content = (domain_ids[row.domain], padded, row.vector)
        query = "SELECT domain, json, vector FROM records JOIN payloads USING (slot) WHERE shelf = ? AND id = ?"
        held = connection.execute(query, [partition_id, row.id]).fetchone()
        if held == content:
            continue
        if held:
            connection.execute("DELETE FROM records WHERE shelf = ? AND id = ?", [partition_id, row.id])
            replaced = True
        connection.execute(
            "INSERT INTO records (shelf, id, domain, slot, vector) VALUES (?, ?, ?, ?, ?)",
            [partition_id, row.id, domain_ids[row.domain], _fill_slot(connection, padded), row.vector],
        )
    if replaced:
        _drop_empty(connection, partition_id)


def get(connection: Connection, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
    query = f"{_RECORDS} WHERE shelf = (SELECT id FROM shelves WHERE namespace = ? AND kind = ?) AND id IN {_LISTED}"
    return {row[1]: _record(row) for row in connection.execute(query, [*partition, json.dumps(list(ids))])}


def records_at(connection: Connection, seqs: Ints) -> dict[int, Record]:
    query = f"{_RECORDS} WHERE seq IN {_LISTED}"
    return {row[0]: _record(row) for row in connection.execute(query, [json.dumps(seqs.tolist())])}


def scan(connection: Connection, partition: Partition, domains: Collection[str] | None, after: int, limit: int) -> Page:
    if (held := state(connection, partition)) is None:
        return Page([], None)
    scope, value = _scope(held.id, None if domains is None else select(connection, held.id, domains))
    query = f"{_RECORDS} WHERE {scope} AND seq > ? ORDER BY seq LIMIT ?"
    found = connection.execute(query, [value, after, min(limit + 1, LAST_SEQ)]).fetchall()
    return Page([_record(row) for row in found[:limit]], str(found[limit - 1][0]) if len(found) > limit else None)


def seqs_between(
    connection: Connection,
    partition_id: int,
    domain_ids: Collection[int] | None,
    first: int,
    last: int,
    limit: int = -1,
) -> Ints:
    scope, value = _scope(partition_id, domain_ids)
    query = f"SELECT seq FROM records WHERE {scope} AND seq BETWEEN ? AND ? ORDER BY seq LIMIT ?"
    return np.fromiter((seq for (seq,) in connection.execute(query, [value, first, last, limit])), np.int64)


def rows_at(connection: Connection, seqs: Ints, dimensions: int) -> Rows:
    """Those of the records that still exist."""
    query = f"SELECT seq, domain, vector FROM records WHERE seq IN {_LISTED} ORDER BY seq"
    found = connection.execute(query, [json.dumps(seqs.tolist())]).fetchall()
    found_seqs, domains, vectors = zip(*found, strict=True) if found else ((), (), ())
    matrix = np.frombuffer(b"".join(vectors), HALF).reshape(len(found), dimensions)
    return Rows(np.array(found_seqs, np.int64), np.array(domains, np.int64), matrix)


def delete(connection: Connection, partition_id: int, ids: Sequence[str]) -> int:
    query = f"DELETE FROM records WHERE shelf = ? AND id IN {_LISTED}"
    count = connection.execute(query, [partition_id, json.dumps(list(ids))]).rowcount
    _drop_empty(connection, partition_id)
    return count


def delete_some(connection: Connection, partition_id: int, domain_ids: Collection[int], limit: int) -> int:
    query = f"DELETE FROM records WHERE seq IN (SELECT seq FROM records WHERE domain IN {_LISTED} LIMIT ?)"
    count = connection.execute(query, [json.dumps(list(domain_ids)), limit]).rowcount
    _drop_empty(connection, partition_id)
    return count


def register_segment(connection: Connection, partition_id: int, entry: SegmentEntry) -> None:
    """Replace the segment that starts at the same place. Records may have gone since `entry` was built."""
    connection.execute(
        "INSERT OR REPLACE INTO segments SELECT :shelf, :first, :last, :file, :size, :trained, count(*) "
        "FROM records WHERE shelf = :shelf AND seq BETWEEN :first AND :last",
        {"shelf": partition_id, **entry._asdict()},
    )
    _drop_empty(connection, partition_id)


def segment_files(connection: Connection) -> set[str]:
    return {file for (file,) in connection.execute("SELECT file FROM segments")}


def _scope(partition_id: int, domain_ids: Collection[int] | None) -> tuple[str, int | str]:
    return ("shelf = ?", partition_id) if domain_ids is None else (f"domain IN {_LISTED}", json.dumps(list(domain_ids)))


def _find_or_add(connection: Connection, table: str, first: str, second: str, values: Sequence[object]) -> int:
    found = connection.execute(f"SELECT id FROM {table} WHERE {first} = ? AND {second} = ?", values).fetchone()
    insert = f"INSERT INTO {table} ({first}, {second}) VALUES (?, ?)"
    return int(found[0] if found else connection.execute(insert, values).lastrowid or 0)


def _fill_slot(connection: Connection, padded: bytes) -> int:
    free = connection.execute("SELECT size, slot FROM free_slots WHERE size = ? LIMIT 1", [len(padded)]).fetchone()
    if free is None:
        return connection.execute("INSERT INTO payloads (json) VALUES (?)", [padded]).lastrowid or 0
    connection.execute("DELETE FROM free_slots WHERE size = ? AND slot = ?", free)
    connection.execute("UPDATE payloads SET json = ? WHERE slot = ?", [padded, free[1]])
    return int(free[1])


def _drop_empty(connection: Connection, partition_id: int) -> None:
    connection.execute("DELETE FROM domains WHERE shelf = ? AND live = 0", [partition_id])
    connection.execute("DELETE FROM segments WHERE shelf = ? AND live = 0", [partition_id])
    connection.execute("DELETE FROM shelves WHERE id = ? AND id NOT IN (SELECT shelf FROM domains)", [partition_id])


def _record(row: tuple[Any, ...]) -> Record:
    _, record_id, blob, payload, domain = row
    vector = None if blob is None else np.frombuffer(blob, HALF).astype(np.float32)
    return Record(record_id, vector, json.loads(payload), domain)
