"""A store in a folder: SQLite holds the records, and FAISS indexes are derived from them."""

from pathlib import Path

from vocabfree.stores.protocol import Store
from vocabfree_adapters.folder.store import FolderStore

__all__ = ["FolderStore", "open_folder"]


def open_folder(location: str) -> Store:
    """The store at a path: a clip-retrieval index if one is there, otherwise a `FolderStore`. Writes nothing."""
    from vocabfree_adapters.clip_retrieval import ClipRetrievalStore, is_clip_retrieval  # It imports this package.

    path = Path(location).expanduser()
    return ClipRetrievalStore(path) if is_clip_retrieval(path) else FolderStore(path)
