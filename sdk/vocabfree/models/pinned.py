"""A model at one revision of the hub, which runs on the CPU from graphs that are built once."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vocabfree.errors import ModelError
from vocabfree.models.checkpoint import fetch_file
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import in_child

WEIGHTS = "model.safetensors"


class Pinned(NamedTuple):
    repository: str
    revision: str
    graph_version: int  # part of the cache key: raise it when a graph changes

    @property
    def cache_name(self) -> str:
        return f"{self.repository.partition('/')[2]}-{self.revision[:8]}-{self.graph_version}"

    def fetch(self, name: str) -> Path:
        if path := fetch_file(self.repository, name, self.revision):
            return path
        raise ModelError(f"{self.repository} has no {name}. Check HF_ENDPOINT, if it is set.")

    def built(self, name: str, write: Callable[..., None], *others: str) -> Path:
        """The cache's folder of graphs. `write` is given it, the weights and the repository's `others`, in a child."""

        def build(folder: Path) -> None:
            in_child(write, folder, *map(self.fetch, (WEIGHTS, *others)))

        return cached_folder(f"{self.cache_name}/{name}", build)
