"""Kill a process at random moments while it adds a folder to an index, and check the index after each kill.

    PYTHONPATH=tests python benchmarks/index_kills.py --kills 100

Before each run, files are added, changed and moved. An image is acknowledged once `on_progress` has counted it. The
encoder is the tests' stand-in, writes are made frequent and segments small, so that kills land in the store's work.
The exit status is 1 if anything acknowledged is lost. Needs POSIX.
"""

import argparse
import json
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from unittest import mock

import anyio
import numpy as np
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import ImageIndex
from vocabfree.index import adding
from vocabfree.index.files import digest_of
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

TUNING = Tuning(exact_rows=200, segment_rows=800)
KILLS_A_STORE, UNSTORED, DISTURBED = 10, 150, 5


async def add(work: Path, model: str, acknowledgements: Connection | None = None) -> ImageIndex:
    index = ImageIndex.open(store=FolderStore(work / "store", tuning=TUNING), model=model)
    with mock.patch.object(adding, "_WRITTEN_AT_ONCE", 4):
        await index.add(work / "photos", on_progress=acknowledgements and acknowledgements.send)
    return index


def write(work: Path, acknowledgements: Connection) -> None:
    with standing_in() as encoder:
        acknowledgements.send(0)
        anyio.run(add, work, encoder.name, acknowledgements)


def add_until_killed(work: Path, enough: int, seconds: float) -> tuple[int, bool]:
    """The kill comes `seconds` after `enough` images. Returns how many were acknowledged, and if it came in time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "faiss", "anyio._backends._asyncio", "PIL.PngImagePlugin"])
    receiver, sender = context.Pipe(duplex=False)
    writer = context.Process(target=write, args=(work, sender))
    writer.start()
    sender.close()
    acknowledged = receiver.recv()
    while acknowledged < enough:
        acknowledged += receiver.recv()
    time.sleep(seconds)
    writer.kill()
    writer.join()
    try:
        while True:
            acknowledged += receiver.recv()
    except EOFError:
        return acknowledged, writer.exitcode != 0


def disturb(photos: Path, stored: set[str], chance: random.Random) -> None:
    def new_name() -> Path:
        return photos / f"{chance.getrandbits(64):016x}.png"

    chosen = [Path(each) for each in chance.sample(sorted(stored), min(2 * DISTURBED, len(stored)))]
    for path in chosen[:DISTURBED]:
        path.rename(new_name())
    for path in chosen[DISTURBED:] + [new_name() for _ in range(UNSTORED + len(stored) - len(list(photos.iterdir())))]:
        Image.fromarray(picture(chance.getrandbits(32))).save(path)


async def current(work: Path) -> tuple[set[str], set[str]]:
    """The files whose entries are up to date, and the content of every entry."""
    async with ImageIndex.open(store=FolderStore(work / "store", tuning=TUNING)) as index:
        entries = [each async for page in index._records.scan() for each in page]
    return {each.source for each in entries if each.digest == digest_of(each.source)}, {each.digest for each in entries}


async def wrong_after_finishing(work: Path) -> int:
    """The files that lack their own vector, and the entries that lack a file, once an add has run to its end."""
    with standing_in() as encoder:
        async with await add(work, encoder.name) as index:
            await index.prune()
            stored = {each.source: each.vector async for page in index._records.scan() for each in page}
            true = [each async for each in index.embed_stream(work / "photos")]
    return sum(not np.allclose(stored.pop(each.source, 0), each.vector, atol=1e-3) for each in true) + len(stored)


def main(kills: int) -> None:
    chance, faults, totals = random.Random(0), Counter[str](), Counter[str]()
    while totals["kills"] < kills:
        with tempfile.TemporaryDirectory() as name:
            work, stored = Path(name).resolve(), set[str]()
            (work / "photos").mkdir()
            for kill in range(min(KILLS_A_STORE, kills - totals["kills"])):
                before = set(map(digest_of, stored))
                disturb(work / "photos", stored, chance)
                owed = before & set(map(digest_of, (work / "photos").iterdir()))
                enough = len(stored) + chance.randrange(1, UNSTORED // 2) if kill else 0  # the first meets a new store
                acknowledged, was_killed = add_until_killed(work, enough, chance.uniform(0, 0.03))
                stored, digests = anyio.run(current, work)
                faults.update(lost=max(acknowledged - len(stored), 0) + len(owed - digests))
                totals.update(kills=was_killed, kills_with_an_index=any(work.glob("store/indexes/*")))
            totals.update(acknowledged=acknowledged)
            faults.update(wrong_at_the_end=anyio.run(wrong_after_finishing, work))
    print(json.dumps({**totals, **faults}))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    main(parser.parse_args().kills)
