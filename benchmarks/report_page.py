"""The size of a report of many photos, the time to write it, and how it responds in Chromium.

    python benchmarks/report_page.py PHOTOS

The photos are repeated to make up the number, with made-up labels, so no model runs.
"""

import shutil
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import anyio
import typer
from playwright.sync_api import sync_playwright

from vocabfree import Candidate, Classification, Evidence, write_report
from vocabfree.images.sources import find_images

_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def made_up(number: int, photo: Path) -> Classification:
    names = [f"kind {int(1000 ** ((number + step) * 0.618034 % 1))}" for step in range(5)]
    return Classification(
        source=str(photo),
        label=names[0],
        score=0.8,
        confident=True,
        candidates=tuple(Candidate(label=name, score=0.1) for name in names),
        evidence=tuple(Evidence(text=f"a photo of a {name} on a table", similarity=0.1) for name in names),
    )


def main(photos: Path, images: int = 10_000) -> None:
    results = (made_up(*pair) for pair in enumerate(islice(cycle(find_images(photos)), images)))
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "report.html"), time.perf_counter()
        anyio.run(partial(write_report, results, html=path))
        print(f"{path.stat().st_size / 1e6:.0f} MB, {(time.perf_counter() - start) / images * 1000:.1f} ms an image")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
            )
            page = browser.new_page()
            for name, action in {
                "open": lambda: page.goto(path.as_uri()),
                "filter": lambda: page.fill("#filter", "kind 1"),
                "clear the filter": lambda: page.fill("#filter", ""),
                "choose a label": lambda: page.locator("nav button").nth(1).click(),
                "show all labels": lambda: page.locator("nav button").first.click(),
                "open the details": lambda: page.locator(".card").first.click(),
                "accept one": lambda: page.keyboard.press("a"),
                "close the details": lambda: page.keyboard.press("Escape"),
                "select a group": lambda: page.locator("h2 .tick").first.click(),
                "select all": lambda: page.click("#select-all"),
                "accept all": lambda: page.click("#selection [name=accept]"),
            }.items():
                start = time.perf_counter()
                action()
                page.evaluate(_PAINTED)
                print(f"{name}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    typer.run(main)
