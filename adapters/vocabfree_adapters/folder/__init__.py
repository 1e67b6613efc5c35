"""A store in a folder: SQLite holds the records, and FAISS indexes are derived from them."""

from pathlib import Path

from vocabfree.stores.protocol import Store
from vocabfree_adapters.clip_retrieval import INDEX_NAMES, ClipRetrievalStore
from vocabfree_adapters.folder.layout import DATABASE
from vocabfree_adapters.folder.store import FolderStore

__all__ = ["FolderStore", "open_folder"]


def open_folder(location: str) -> Store:
    """The store at a path: a clip-retrieval index if one is there, otherwise a `FolderStore`. Writes nothing."""
    path = Path(location).expanduser()
    found = {name for name in (*INDEX_NAMES, DATABASE) if (path / name).exists()}
    return ClipRetrievalStore(path) if found and DATABASE not in found else FolderStore(path)
