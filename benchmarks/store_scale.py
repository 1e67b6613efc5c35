"""Recall, search time and memory of a folder store.

    python benchmarks/store_scale.py FOLDER --size 1000000
    python benchmarks/store_scale.py FOLDER --size 1000000 --captions captions.npy --images images.npy
    python benchmarks/store_scale.py FOLDER --captions captions.npy --images images.npy --share 1 0.5 0.33

The first form makes up all its vectors. The second grows synthetic captions from real ones and searches with real
images. The third stores the real captions alone, and also scans only some shares of them, down to a third.
store_vectors.py makes the two files.
A folder that an earlier run filled from the same vectors is filled further, to --size, and measured again. Delete it
afterwards: it takes about 2.5 kB a vector.
Memory is read from /proc, so this needs Linux.
"""

import argparse
import json
import math
import multiprocessing
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import anyio
import numpy as np

from vocabfree.arrays import Floats, top_indices, unit
from vocabfree.stores.protocol import Partition, Record, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

CAPTIONS = Partition("", "captions")
K = 10
BATCH = 20_000
TINY_DOMAIN_ROWS = 100
TRUTH = "truth.npz"


def made_up(count: int, query_count: int, dimensions: int = 768) -> tuple[Floats, Floats]:
    """Captions in topics of unequal size around a common direction, and images far from them all."""
    random = np.random.default_rng(0)
    spectrum = np.arange(10, dimensions + 10, dtype=np.float32) ** -0.6

    def directions(rows: int) -> Floats:
        return unit(random.standard_normal((rows, dimensions), np.float32) * spectrum)

    text_centre, image_centre = unit(random.standard_normal((2, dimensions), np.float32))
    topics = directions(2000)[(2000 * random.random(count) ** 2).astype(int)]
    meanings = unit(topics + directions(count))
    shown = meanings[random.integers(count, size=query_count)]
    images = unit(0.75 * image_centre + 0.22 * shown + 0.62 * directions(query_count))
    return unit(0.8 * text_centre + 0.6 * meanings), images


def grown(seeds: Floats, first: int, size: int) -> Iterator[Floats]:
    """Batches of vectors with the seeds' mean and spread. Each is mostly one seed, some of another, and noise."""
    mean = seeds.mean(axis=0)
    centred = seeds - mean
    noise = np.random.default_rng(1).multivariate_normal(0 * mean, np.cov(centred.T), BATCH, method="eigh")
    noise = noise.astype(np.float32)
    for start in range(first, size, BATCH):
        random = np.random.default_rng([1, start])
        main, other = random.integers(len(seeds), size=(2, BATCH))
        batch = mean + 0.8 * centred[main] + 0.4 * centred[other] + 0.45 * random.permutation(noise)
        yield unit(batch[: size - start])


async def fill(args: argparse.Namespace) -> bool:
    """Add what the store lacks, and keep the queries' true neighbours, by brute force. False if time ran out."""
    deadline = time.monotonic() + args.pause_after
    if args.captions:
        seeds, images = (unit(np.load(path).astype(np.float32)) for path in (args.captions, args.images))
    else:
        seeds, images = made_up(50_000, args.queries)
    queries = np.random.default_rng(2).permutation(images)[: args.queries]
    nothing = np.empty((len(queries), 0), int)
    truth = {"queries": queries, "size": 0, "scores": nothing, "all": nothing, "put_seconds": []}
    if (args.folder / TRUTH).exists():
        truth = dict(np.load(args.folder / TRUTH))
    size, start = args.size or len(seeds), int(truth["size"])
    store = FolderStore(args.folder / "store")
    await store.bind(VectorSpace("benchmark", seeds.shape[1], "benchmark"))
    batches = grown(seeds, start, size) if args.size else (seeds[i : i + BATCH] for i in range(start, size, BATCH))
    for vectors in batches:
        rows = np.arange(start, start + len(vectors))
        records = [
            Record(record_id(str(row)), vector, {"text": f"caption {row:<50}", "row": row}, domain(row))
            for row, vector in zip(rows.tolist(), vectors, strict=True)
        ]
        began = time.perf_counter()
        await store.put(CAPTIONS, records)
        truth["put_seconds"] = np.append(truth["put_seconds"], time.perf_counter() - began)
        scores = truth["queries"] @ vectors.T
        if not start:
            truth["tiny"] = top_indices(scores[:, :TINY_DOMAIN_ROWS], K)
        best = top_indices(scores, K)
        scores = np.hstack([truth["scores"], np.take_along_axis(scores, best, 1)])
        rows, best = np.hstack([truth["all"], rows[best]]), top_indices(scores, K)
        start += len(vectors)
        truth |= {"size": start, "scores": np.take_along_axis(scores, best, 1)}
        truth["all"] = np.take_along_axis(rows, best, 1)
        np.savez(args.folder / "draft.npz", **truth)
        (args.folder / "draft.npz").replace(args.folder / TRUTH)
        if time.monotonic() > deadline:
            break
    await store.aclose()
    report(
        filled=start,
        put_seconds=np.sum(truth["put_seconds"]),
        median_batch_seconds=np.median(truth["put_seconds"]),
        longest_batch_seconds=np.max(truth["put_seconds"]),
        text_text_cosine=(seeds.mean(axis=0) ** 2).sum(),
        image_neighbour_cosine=np.mean(truth["scores"]),
    )
    return start >= size


def domain(row: int) -> str:
    return "tiny" if row < TINY_DOMAIN_ROWS else ""


async def measure(folder: Path, shares: list[float]) -> None:
    truth = dict(np.load(folder / TRUTH))
    queries = truth["queries"]
    store = FolderStore(folder / "store")
    await store.bind(VectorSpace("benchmark", queries.shape[1], "benchmark"))
    size = sum((await store.counts(CAPTIONS)).values())

    async def search(store: FolderStore, name: str, **notes: float) -> None:
        matches = []

        async def one(number: int) -> None:
            [hits] = await store.search(CAPTIONS, queries[number][None], K, None if name == "all" else [name])
            matches.append(len({hit.record.payload["row"] for hit in hits} & set(truth[name][number].tolist())))

        first = await timed(one, 1)
        times = await timed(one, len(queries))
        report(domains=name, **notes, recall=np.mean(matches[1:]) / K, first_ms=first["mean_ms"], **times)

    before = anonymous_bytes()
    await search(store, "all")
    disk = sum(path.stat().st_size for path in store.path.rglob("*"))
    report(size=size, memory_bytes_each=(anonymous_bytes() - before) / size, disk_bytes_each=disk / size)
    await search(store, "tiny")
    for share in shares:
        await search(
            FolderStore(store.path, tuning=Tuning(exact_rows=1, scanned_rows=int(share * size))), "all", share=share
        )

    def put_one(number: int) -> Awaitable[None]:
        return store.put(CAPTIONS, [Record(record_id("extra", str(number)), queries[number], {}, "extra")])

    def search_eight(number: int) -> Awaitable[object]:
        return store.search(CAPTIONS, queries[8 * number : 8 * number + 8], K)

    report(call="search for 8 images", **await timed(search_eight, len(queries) // 8))
    report(call="put one caption", **await timed(put_one, len(queries)))
    await store.clear(CAPTIONS, ["extra"])
    await store.aclose()


async def timed(call: Callable[[int], Awaitable[object]], count: int) -> dict[str, float]:
    moments = [time.perf_counter()]
    for number in range(count):
        await call(number)
        moments.append(time.perf_counter())
    times = 1000 * np.diff(moments)
    return {"mean_ms": times.mean(), "median_ms": np.median(times), "p95_ms": np.percentile(times, 95)}


def anonymous_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


def report(**figures: object) -> None:
    rounded = {key: round(float(v), 3) if isinstance(v, float | np.floating) else v for key, v in figures.items()}
    print(json.dumps(rounded), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, help="the number of synthetic vectors")
    parser.add_argument("--captions", type=Path, help=".npy file of text vectors")
    parser.add_argument("--images", type=Path, help=".npy file of image vectors from the same encoder")
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--share", type=float, nargs="*", default=[], help="also scan only these shares of the store")
    parser.add_argument("--pause-after", type=float, default=math.inf, metavar="SECONDS", help="run again to go on")
    args = parser.parse_args()
    if bool(args.captions) != bool(args.images):
        parser.error("--captions and --images go together")
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # Memory freed here would hide what searching takes.
        filled = pool.apply(anyio.run, (fill, args))
    if filled:
        anyio.run(measure, args.folder, args.share)


if __name__ == "__main__":
    main()
