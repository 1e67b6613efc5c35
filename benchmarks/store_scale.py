"""Recall, search time and memory of a folder store.

    python benchmarks/store_scale.py FOLDER --size 1000000
    python benchmarks/store_scale.py FOLDER --size 1000000 --captions captions.npy --images images.npy
    python benchmarks/store_scale.py FOLDER --captions captions.npy --images images.npy --share 1 0.5 0.1

The first form makes up all its vectors. The second grows synthetic captions from real ones and searches with real
images. The third stores the real captions alone, and scans the share of them that a much larger store would.
store_vectors.py makes the two files.
A folder that an earlier run filled is measured again. Delete it afterwards: it takes about 2.4 kB a vector.
Memory is read from /proc, so this needs Linux.
"""

import argparse
import json
import multiprocessing
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import anyio
import numpy as np

from vocabfree.arrays import Floats, top_indices, unit
from vocabfree.stores.protocol import Record, Shelf, VectorSpace, record_id
from vocabfree_adapters.folder import FolderStore
from vocabfree_adapters.folder.tuning import Tuning

CAPTIONS = Shelf("", "captions")
K = 10
BATCH = 20_000
TINY_DOMAIN_ROWS = 100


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


def grown(seeds: Floats, size: int) -> Iterator[Floats]:
    """Batches of vectors with the seeds' mean and spread. Each is mostly one seed, some of another, and noise."""
    random = np.random.default_rng(1)
    mean = seeds.mean(axis=0)
    centred = seeds - mean
    noise = random.multivariate_normal(0 * mean, np.cov(centred.T), 50_000, method="eigh").astype(np.float32)
    for start in range(0, size, BATCH):
        count = min(BATCH, size - start)
        main, other = random.integers(len(seeds), size=(2, count))
        yield unit(
            mean + 0.8 * centred[main] + 0.4 * centred[other] + 0.45 * noise[random.integers(50_000, size=count)]
        )


async def fill(args: argparse.Namespace) -> None:
    """Fill the store, and save the queries with their true neighbours, found by brute force at full precision."""
    if args.captions:
        seeds, images = (unit(np.load(path).astype(np.float32)) for path in (args.captions, args.images))
    else:
        seeds, images = made_up(50_000, args.queries)
    queries = np.random.default_rng(2).permutation(images)[: args.queries]
    size = args.size or len(seeds)
    store = FolderStore(args.folder / "store", tuning=Tuning(exact_rows=min(Tuning.exact_rows, size)))
    await store.bind(VectorSpace("benchmark", seeds.shape[1], "benchmark"))
    best_scores, best_rows = np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), int)
    tiny_scores, step, start, seconds = [], max(1, size // TINY_DOMAIN_ROWS), 0, []
    for vectors in grown(seeds, size) if args.size else [seeds]:
        rows = np.arange(start, start + len(vectors))
        records = [
            Record(
                record_id(str(row)), vector, {"text": f"caption {row:<50}", "row": row}, "" if row % step else "tiny"
            )
            for row, vector in zip(rows.tolist(), vectors, strict=True)
        ]
        began = time.perf_counter()
        await store.put(CAPTIONS, records)
        seconds.append(time.perf_counter() - began)
        scores = queries @ vectors.T
        tiny_scores.append(scores[:, rows % step == 0])
        best_rows = np.hstack([best_rows, np.broadcast_to(rows, scores.shape)])
        scores = np.hstack([best_scores, scores])
        best = top_indices(scores, K)
        best_scores, best_rows = np.take_along_axis(scores, best, 1), np.take_along_axis(best_rows, best, 1)
        start += len(vectors)
    await store.aclose()
    np.savez(
        args.folder / "truth.npz", queries=queries, all=best_rows, tiny=step * top_indices(np.hstack(tiny_scores), K)
    )
    report(
        put_seconds=sum(seconds),
        median_batch_seconds=np.median(seconds),
        longest_batch_seconds=max(seconds),
        text_text_cosine=(vectors * np.roll(vectors, len(vectors) // 2, axis=0)).sum(axis=1).mean(),
        image_neighbour_cosine=best_scores.mean(),
    )


async def measure(folder: Path, shares: list[float]) -> None:
    truth = dict(np.load(folder / "truth.npz"))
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
            FolderStore(store.path, tuning=Tuning(exact_rows=1, scanned_rows=int(share**2 * size))), "all", share=share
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
    parser.add_argument("--fill-only", action="store_true")
    args = parser.parse_args()
    if bool(args.captions) != bool(args.images):
        parser.error("--captions and --images go together")
    if not (args.folder / "truth.npz").exists():
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # Memory freed here would hide what searching takes.
            pool.apply(anyio.run, (fill, args))
    if not args.fill_only:
        anyio.run(measure, args.folder, args.share)


if __name__ == "__main__":
    main()
