"""The page in Chromium."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from reporting.samples import MARKUP, classification, failure, segmentation, tagging
from vocabfree import write_report


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report of some results. It must raise no error or alert, and ask for nothing beyond itself."""
    page, path, events = browser.new_page(), tmp_path / "r.html", []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or events.append(request))

    def show(items):
        with ThreadPoolExecutor() as thread:  # playwright's event loop has this one
            thread.submit(anyio.run, partial(write_report, items, html=path)).result()
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert events == []


def headings(page):
    return page.locator("section h2 bdi")


def test_images_are_grouped_and_filtered(show, tmp_path):
    Image.new("RGB", (30, 20)).save(photo := tmp_path / "tom.png")
    cats = [classification("cat", str(photo)), classification("cat", "b.jpg", "on a sofa", 0.2)]
    page = show([classification("Crème brûlée", "c.jpg"), *cats, failure()])
    expect(headings(page)).to_have_text(["Could not be read", "cat", "Crème brûlée"])
    expect(page.locator("section img")).to_have_js_property("naturalWidth", 30)

    for words, files in [("BRULEE", ["c.jpg"]), ("tom.png cat", ["tom.png"]), ("sofa", [])]:
        page.fill("#filter", words)
        expect(page.locator(".file")).to_have_text(files)
    page.check("#deep")
    expect(page.locator(".file")).to_have_text(["b.jpg"])
    page.fill("#filter", "")
    page.check("#unsure")
    expect(page.locator("#count")).to_have_text("1 of 4 images, 1 label")
    page.uncheck("#unsure")

    page.locator(".card", has_text="tom.png").click()
    expect(page.locator("dialog")).to_contain_text("lynx")
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog")).to_contain_text("on a sofa")


def test_an_image_is_shown_once_and_found_under_each_of_its_tags(show):
    page = show([tagging("dog", "grass", source="a"), tagging("grass", source="b"), tagging(), segmentation()])
    expect(page.locator("section h2")).to_have_text(["grass1 of 2", "dog1", "No tags1", "sky1"])
    page.locator("nav button", has_text="grass").click()
    expect(page.locator(".file")).to_have_text(["a", "b"])


def test_text_stays_text(show):
    page = show([classification(MARKUP, "<b>.jpg", MARKUP), classification("__proto__"), failure(MARKUP)])
    assert set(headings(page).all_text_contents()) == {MARKUP, "__proto__", "Could not be read"}
    page.locator(".card", has_text="<b>.jpg").click()
    expect(page.locator("dialog h2")).to_have_text(MARKUP)
    expect(page.locator("img, b")).to_have_count(0)


def test_ten_thousand_images_are_drawn_as_they_are_needed(show):
    page = show(classification(f"kind {n % 2000 if n % 2 else 0}", f"absent/{n}.jpg") for n in range(10_000))
    expect(page.locator("#count")).to_have_text("10,000 images, 1,001 labels")
    assert page.locator(".card").count() < 500
    drawn = headings(page).count()
    page.locator("main .end").scroll_into_view_if_needed()
    expect(headings(page).nth(drawn)).to_be_attached()

    page.locator("nav button", has_text="kind 0").click()
    page.get_by_role("button", name="4,880 more").click()
    expect(page.locator(".card")).to_have_count(240)
    page.fill("#filter", "9999.jpg")
    expect(headings(page)).to_have_text(["kind 1999"])


def test_an_empty_report_says_so(show):
    expect(show([]).locator("main")).to_have_text("No images match.")
