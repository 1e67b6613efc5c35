"""Kill a process at random moments while it adds to a folder store, and check the store after each kill.

    python benchmarks/store_kills.py --kills 100

Every tenth writer starts a new store, so that some kills land in its creation. Segments are small, so that many land
in the building of an index. The exit status is 1 if anything acknowledged is lost. Needs POSIX.
"""

import argparse
import itertools
import json
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path

import anyio
import numpy as np

from vocabfree.arrays import Floats, unit
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

PARTITION = Partition("", "captions")
SPACE = VectorSpace("benchmark", 768, "benchmark")
TUNING = Tuning(exact_rows=1000, segment_rows=4000)
BATCH = 50
KILLS_A_STORE = 10


def vector(number: int) -> Floats:
    return unit(np.random.default_rng(number).standard_normal(SPACE.dimensions, np.float32))


async def write(folder: Path, start: int, acknowledgements: Connection) -> None:
    store = FolderStore(folder, tuning=TUNING)
    acknowledgements.send(start)
    await store.bind(SPACE)
    for first in itertools.count(start, BATCH):
        await store.put(
            PARTITION, [Record(record_id(str(n)), vector(n), {"n": n}) for n in range(first, first + BATCH)]
        )
        acknowledgements.send(first + BATCH)


def write_until_killed(folder: Path, start: int, seconds: float) -> int:
    """The number of records acknowledged, which are numbered from 0."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "faiss", "anyio._backends._asyncio"])
    receiver, sender = context.Pipe(duplex=False)
    writer = context.Process(target=anyio.run, args=(write, folder, start, sender))
    writer.start()
    sender.close()
    acknowledged: int = receiver.recv()
    time.sleep(seconds)
    if not writer.is_alive():
        sys.exit("The writer failed before it was killed.")
    writer.kill()
    writer.join()
    try:
        while True:
            acknowledged = receiver.recv()
    except EOFError:
        return acknowledged


async def check(folder: Path, acknowledged: int) -> Counter[str]:
    store = FolderStore(folder, tuning=TUNING)
    records = await store.get(PARTITION, [record_id(str(n)) for n in range(acknowledged)])
    count = sum((await store.counts(PARTITION)).values())
    faults = Counter(lost=acknowledged - len(records), half_written=int(count - acknowledged not in (0, BATCH)))
    for record in records.values():
        faults["altered"] += record.vector is None or int(
            np.abs(record.vector - vector(record.payload["n"])).max() > 1e-3
        )
    for number in range(acknowledged - 1, -1, -250):
        [hits] = await store.search(PARTITION, vector(number)[None], 1)
        faults["not_found_by_search"] += [hit.record.payload["n"] for hit in hits] != [number]
    await store.aclose()
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    chance = random.Random(0)
    faults: Counter[str] = Counter()
    total = indexed = 0
    for first in range(0, kills, KILLS_A_STORE):
        with tempfile.TemporaryDirectory() as name:
            folder, acknowledged = Path(name), 0
            for kill in range(min(KILLS_A_STORE, kills - first)):
                acknowledged = write_until_killed(folder, acknowledged, chance.uniform(0, 1 if kill else 0.03))
                faults.update(anyio.run(check, folder, acknowledged))
                indexed += any(folder.glob("indexes/*"))
            total += acknowledged
    print(json.dumps({"kills": kills, "kills_with_an_index": indexed, "acknowledged": total, **faults}))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
