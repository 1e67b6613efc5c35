"""A store in a Qdrant collection, on a server or in the client's local mode."""

from vocabfree_adapters.qdrant.store import QdrantStore, open_url

__all__ = ["QdrantStore", "open_url"]
