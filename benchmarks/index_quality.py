"""How often a search's first hit is right, and how often it says that nothing fits.

    python benchmarks/index_quality.py STORE --data ../shared/data/search/flickr8k --languages en de fr

A query that gets no hit counts as wrong. index_absent_queries.txt has model-written queries for things that such photos
of people and dogs do not show. Neither they nor these photos had a part in fitting the profile. The photos stay in
STORE, so a second run encodes only the queries. --sizes repeats the figures for the first so many photos.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean

import anyio

from store_scale import report
from vocabfree import ImageIndex

ABSENT = Path(__file__).with_name("index_absent_queries.txt").read_text().splitlines()


class Caching(ImageIndex):
    vectors = {}  # noqa: RUF012

    async def embed(self, text=None, *, image=None):
        if text not in self.vectors:
            self.vectors[text] = await super().embed(text)
        return self.vectors[text]


async def main(args: argparse.Namespace, rows: list[dict[str, str]]) -> None:
    files = list(dict.fromkeys(row["file"] for row in rows))
    for size in args.sizes:
        async with Caching.open(store=args.store, namespace=str(size)) as index:
            await index.add({name: args.data / name for name in files[:size]})
            for language in args.languages:
                own = [row for row in rows if row["lang"] == language and row["file"] in files[:size]]
                found = [await index.search(row["caption"], limit=1) for row in own]
                right = [[hit.source for hit in hits] == [row["file"]] for hits, row in zip(found, own, strict=True)]
                report(photos=size, queries=language, first_is_right=fmean(right), nothing_fits=_empty(found))
            found = [await index.search(text, limit=1) for text in ABSENT]
            short = [hits for hits, text in zip(found, ABSENT, strict=True) if len(text.split()) <= 2]
            report(photos=size, queries="absent", nothing_fits=_empty(found), of_one_or_two_words=_empty(short))


def _empty(found: list[list[object]]) -> float:
    return fmean(not hits for hits in found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/search/flickr8k"))
    parser.add_argument("--languages", nargs="+", default=["en", "de", "fr"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 500])
    arguments = parser.parse_args()
    with (arguments.data / "queries.csv").open(encoding="utf-8") as table:
        anyio.run(main, arguments, list(csv.DictReader(table)))
