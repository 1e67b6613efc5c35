"""The FAISS module, which is optional and slow to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from vocabfree.errors import missing_extra


def require_faiss() -> None:
    """Without importing it: a small store never needs to, and on macOS its OpenMP can clash with torch's."""
    found = find_spec("faiss")
    if found is None or found.origin is None:  # Removing one of two FAISS wheels leaves an empty package.
        raise missing_extra("A store in a folder needs FAISS (the extra for CUDA is gpu, in place of cpu)", "cpu")


def load_faiss() -> Any:
    require_faiss()
    import faiss

    return faiss


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Limit FAISS's OpenMP threads, since idle ones spin. The setting is the calling thread's alone."""
    faiss = load_faiss()
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(max(1, min(before, count)))
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
