"""The pool of actors: how many there are, and the task object that each opens once."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio
import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, Dataset

from vocabfree.errors import SettingsError, StoreError
from vocabfree.stores.protocol import Store
from vocabfree.tables import PathLike
from vocabfree_adapters.ray.cluster import FIXED_SIZE

type StoreSource = PathLike | Callable[[], Store] | None
type Work = Callable[[Any, pa.Table], Awaitable[pa.Table]]  # takes the task object and a batch

_LOCAL_MODE = "qdrant+file://"


@dataclass(frozen=True)
class Workers:
    """`count` actors with `cpus` cores and `gpus` GPUs each. By default, as many as the cluster has room for.

    A pair for `count` is the fewest and the most, on a cluster that grows. The job waits for room for the fewest.
    """

    count: int | tuple[int, int] | None = None
    cpus: int = 1
    gpus: float = 0
    batch_size: int | None = None

    def __post_init__(self) -> None:
        counts = self.count if isinstance(self.count, tuple) else (self.count,)
        numbers = [self.cpus, *(each for each in (*counts, self.batch_size) if each is not None)]
        if not all(isinstance(each, int) and each >= 1 for each in numbers) or self.gpus < 0:
            raise SettingsError(f"{self} cannot be used: count, cpus and batch_size are whole numbers from 1.")
        if isinstance(self.count, tuple) and (len(self.count) != 2 or self.count[0] > self.count[1]):
            raise SettingsError(f"{self} cannot be used: give count as one number, or as (fewest, most).")

    def sizes(self, resources: dict[str, float]) -> tuple[int, int]:
        """The fewest and the most actors. One CPU stays free, or the tasks that read and write would wait for ever."""
        if isinstance(self.count, tuple) and FIXED_SIZE not in resources:
            return self.count  # an autoscaler adds nodes only once actors are waiting for them
        cpus, gpus = resources.get("CPU", 0), resources.get("GPU", 0)
        room = int((cpus - 1) // self.cpus)
        room = min(room, int(gpus / self.gpus)) if self.gpus else room
        fewest, most = self.count if isinstance(self.count, tuple) else (self.count or 1, self.count or room)
        if fewest > room:
            raise SettingsError(
                f"{self} does not fit a cluster of {cpus:g} CPUs and {gpus:g} GPUs, with one CPU kept for reading and "
                "writing. Ask for less, or on a cluster that grows, give count=(fewest, most)."
            )
        return fewest, most


@dataclass(frozen=True)
class Opener:
    """How to open a task object in another process."""

    open_task: Callable[..., Any]
    store: StoreSource
    folder: Path | None  # the store's, if it is not on a server
    options: dict[str, Any]

    @classmethod
    def checked(cls, open_task: Callable[..., Any], store: StoreSource, options: dict[str, Any]) -> "Opener":
        """Raises here what every actor would, and makes paths mean the same in any working directory."""
        folder = None
        if isinstance(store, str | os.PathLike):
            location = os.fspath(store).removeprefix(_LOCAL_MODE)
            open_task(store=store, **options)
            if "://" not in location:
                folder = Path(location).expanduser().resolve()
                store = f"{os.fspath(store).removesuffix(location)}{folder}"
        elif store is None or callable(store):
            open_task(store=store and store(), **options)
        else:
            raise SettingsError(
                "A store object cannot be sent to workers. Give a URL, a folder, or a function that makes the store, "
                "such as functools.partial(QdrantStore, url, shards=6)."
            )
        if "model" in options and Path(options["model"]).is_dir():
            options = options | {"model": Path(options["model"]).resolve()}
        return cls(open_task, store, folder, options)

    @property
    def admits_one_process(self) -> bool:
        return isinstance(self.store, str) and self.store.startswith(_LOCAL_MODE)

    def open(self) -> Any:
        if self.folder and not self.folder.is_dir():  # opening it would make an empty one, on this machine only
            raise StoreError(f"A worker finds no store at {self.folder}. Check the path, or use a Qdrant server.")
        return self.open_task(store=self.store() if callable(self.store) else self.store, **self.options)


class VocabfreeWorker:
    """The actor. Ray makes it again if it dies, and gives it the batches that were not finished."""

    def __init__(self, opener: Opener, work: Work, cpus: int) -> None:
        os.environ["VOCABFREE_THREADS"] = str(cpus)
        self._opener, self._work = opener, work
        self._task: Any = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        return anyio.run(self._run, batch)

    async def _run(self, batch: pa.Table) -> pa.Table:
        self._task = self._task or self._opener.open()
        try:
            return await self._work(self._task, batch)
        finally:
            if self._opener.admits_one_process:  # the job's driver may open it as soon as the last batch is in
                await self._task.aclose()


def map_on_workers(data: Dataset, opener: Opener, work: Work, workers: Workers, usual_batch_size: int) -> Dataset:
    fewest, most = workers.sizes(ray.cluster_resources())
    if opener.admits_one_process:
        if fewest > 1:
            raise SettingsError(f"{_LOCAL_MODE} admits one process. Use one worker, a folder or a Qdrant server.")
        most = 1
    if not workers.gpus:  # a GPU that Ray did not give to this actor is someone else's
        opener = replace(opener, options={"device": "cpu"} | opener.options)
    batch_size = workers.batch_size or usual_batch_size
    # A block goes to one actor and is redone whole, so one large file must not stay one block.
    return data.repartition(target_num_rows_per_block=batch_size).map_batches(
        VocabfreeWorker,
        fn_constructor_args=(opener, work, workers.cpus),
        compute=ActorPoolStrategy(min_size=fewest, max_size=most, initial_size=fewest if workers.count else most),
        batch_size=batch_size,
        batch_format="pyarrow",
        num_cpus=workers.cpus,
        num_gpus=workers.gpus,
    )
