"""A segment: the compressed vectors of one range of a partition's records, in a file that never changes."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vocabfree_adapters.folder import tables
from vocabfree_adapters.folder.codebook import TRAINING_ROWS, Bytes, Codebook, Halves, Lists
from vocabfree_adapters.folder.database import Database
from vocabfree_adapters.folder.tables import Ints, Rows

_ROWS_A_READ = 8192


class Codes(NamedTuple):
    seqs: Ints
    domains: Ints
    lists: Lists
    codes: Bytes
    signs: Bytes
    sizes: Halves


class Segment(NamedTuple):
    codebook: Codebook
    rows: Codes

    @classmethod
    def build(cls, database: Database, seqs: Ints) -> "Segment | None":
        """Train on the records and compress them. None if they have been deleted meanwhile."""
        sample = np.sort(np.random.default_rng(0).permutation(seqs)[:TRAINING_ROWS])
        vectors = [rows.vectors for rows in _read(database, sample)]
        if not vectors:
            return None
        codebook = Codebook.train(np.concatenate(vectors, dtype=np.float32))
        pieces = _encoded(codebook, database, seqs)
        return cls(codebook, _joined(pieces)) if pieces else None

    @classmethod
    def load(cls, path: Path) -> "Segment | None":
        """None if the file is missing, or fails the checksums of its ZIP container."""
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(Codebook(*(arrays[n] for n in Codebook._fields)), Codes(*(arrays[n] for n in Codes._fields)))
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, path: Path) -> None:
        """No flush and no rename: a file that a crash has damaged is found out on loading, and rebuilt."""
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **self.codebook._asdict(), **self.rows._asdict())

    def extended(self, database: Database, seqs: Ints) -> "Segment":
        return Segment(self.codebook, _joined([self.rows, *_encoded(self.codebook, database, seqs)]))

    def keeping(self, seqs: Ints) -> "Segment":
        kept = np.isin(self.rows.seqs, seqs)
        return Segment(self.codebook, Codes._make(column[kept] for column in self.rows))


def _encoded(codebook: Codebook, database: Database, seqs: Ints) -> list[Codes]:
    return [
        Codes(rows.seqs, rows.domains, *codebook.encode(rows.vectors.astype(np.float32)))
        for rows in _read(database, seqs)
    ]


def _joined(pieces: list[Codes]) -> Codes:
    return Codes(*map(np.concatenate, zip(*pieces, strict=True)))


def _read(database: Database, seqs: Ints) -> Iterator[Rows]:
    """In short transactions, because a long one would hold up forks and the emptying of the log."""
    for start in range(0, len(seqs), _ROWS_A_READ):
        with database.reading() as connection:
            rows = tables.rows_at(connection, seqs[start : start + _ROWS_A_READ], tables.space(connection).dimensions)
        if len(rows.seqs):
            yield rows
