"""The sizes that decide when a partition is indexed and how hard it is searched."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The defaults suit every size of store. Tests and benchmarks shrink them to reach the index with few records."""

    exact_rows: int = 20_000
    """Fewer records than this, in a partition or in the domains asked for, are searched exactly."""

    segment_rows: int = 1_280_000
    """The most records in one index file, which bounds the work that one write can set off."""

    scanned_rows: int = 320_000
    """About how many compressed vectors a query is compared with, until that is under a third of them."""

    rescored_rows: int = 80
    """How many of the best of those are read from disk and scored exactly, at least. Four segments double it."""
