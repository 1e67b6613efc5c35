"""The page in Chromium."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from reporting.samples import MARKUP, TwoEggs, classification, failure, segmentation, tagging
from stand_in import picture, standing_in
from vocabfree import write_report
from vocabfree.segmentation.label_map import LabelMap, enlarge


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
    for event in ("pageerror", "console"):
        page.on(event, lambda what: events.append(what))
    page.set_default_timeout(15_000)
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else events.append(dialog))
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or events.append(request))

    def show(items):
        in_thread(anyio.run, partial(write_report, items, html=path))
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert events == []


def in_thread(function, *arguments):
    """Playwright's event loop has this one."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(function, *arguments).result()


def animals(count=12):
    """Three labels, of which every other photo is unsure."""
    return [classification(("ant", "bee", "cat")[n % 3], f"{n}.jpg", score=(0.9, 0.3)[n % 2]) for n in range(count)]


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def is_inside(part, whole):
    inner, outer = part.bounding_box(), whole.bounding_box()
    return inner["width"] > 0 and outer["x"] <= inner["x"] <= outer["x"] + outer["width"] - inner["width"] + 0.5


def saved(page):
    with page.expect_download() as download:
        button(page, "Save review").click()
    return download.value.path()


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


def test_next_goes_through_all_that_is_shown_and_keeps_the_focus(show):
    page = show(animals())
    page.check("#unsure")
    page.locator(".card").first.click()
    for place, number in enumerate([3, 9, 1, 7, 5, 11], 1):
        expect(page.locator("#position")).to_have_text(f"{place} of 6")
        expect(page.locator("#source")).to_have_text(f"{number}.jpg")
        page.keyboard.press("Enter")
    expect(button(page, "Next")).to_be_focused()
    expect(button(page, "Next")).to_be_disabled()


def test_the_keyboard_reaches_the_photos_and_escape_keeps_the_place(show):
    page = show([*animals(45), *(classification(f"kind {n}", f"k{n}.jpg") for n in range(60))])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".card").first).to_be_focused()
    for key in ["Shift+Tab"] * 3 + ["ArrowDown"]:  # the heading, its box, and the list as one stop
        page.keyboard.press(key)
    expect(page.locator("nav button", has_text="ant")).to_be_focused()

    page.locator(".card").nth(10).focus()
    for key in ("Enter", "ArrowRight", "ArrowRight", "Escape"):  # to a photo that was behind "4 more"
        page.keyboard.press(key)
    expect(page.locator(".card").nth(12)).to_be_focused()
    expect(page.locator(".card").nth(12)).to_contain_text("27.jpg")


def test_scores_and_marks_are_explained(show):
    page = show(
        [classification(score=0.3).model_copy(update={"memory": "remembered", "scientific_name": "Felis catus"})]
    )
    button(page, "Help").click()
    for term in ("Score", "?", "cosine", "remembered"):
        expect(page.locator("#help").get_by_text(term, exact=True)).to_be_visible()
    page.keyboard.press("Escape")
    page.locator(".card").click()
    for words in ("Unsure (?)", "estimated chance", "higher cosine means", "Similar earlier photos", "Felis catus"):
        expect(page.locator("dialog")).to_contain_text(words)


def test_long_text_keeps_its_question_mark_and_its_ending(show):
    page = show([classification("very " * 20 + "long", f"{'holiday ' * 12}0042.jpg", score=0.3)])
    card, ending = page.locator(".card"), page.locator(".ending")
    assert is_inside(card.get_by_text("?", exact=True), card)
    assert (is_inside(ending, card), ending.text_content().endswith("0042.jpg")) == (True, True)
    assert ending.evaluate("each => each.scrollWidth <= each.clientWidth")


def test_back_closes_the_details_and_forward_applies_the_filter(show):
    page = show(animals())
    page.fill("#filter", "bee")
    page.check("#unsure")
    page.locator(".card").first.click()
    button(page, "Next").click()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    page.go_back()
    assert page.url == "about:blank"
    page.go_forward()
    expect(page.locator("#filter")).to_have_value("bee")
    expect(page.locator(".file")).to_have_text(["1.jpg", "7.jpg"])
    page.go_forward()
    expect(page.locator("#position")).to_have_text("2 of 2")
    button(page, "Close").click()
    page.wait_for_url(re.compile("unsure=1$"))


def test_a_double_click_only_opens_the_details(show):
    page = show(animals())
    for card in page.locator(".card").all()[:5]:  # over the picture, the buttons and the backdrop
        card.dblclick()
        expect(page.locator("#source")).to_have_text(card.get_attribute("title"))
        page.mouse.click(2, 2)
        page.wait_for_url(re.compile("html#?$"))
    expect(button(page, "Save review")).to_be_disabled()


def test_a_phone_has_the_labels_and_a_way_back(show):
    page = show(animals())
    page.set_viewport_size({"width": 390, "height": 760})
    button(page, "Labels ▾").click()
    page.locator("nav button", has_text="bee").click()
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator("#count")).to_have_text("4 of 12 images, 1 label")
    button(page, "← All labels").click()
    expect(headings(page)).to_have_text(["ant", "bee", "cat"])
    assert page.evaluate("[...document.querySelectorAll('body, main')].every(box => box.scrollWidth <= 390)")


def test_printing_gives_every_photo_with_its_swatches(show):
    page = show([*animals(120), segmentation()])
    assert page.pdf().count(b"/Type /Page\n") > 3
    expect(page.locator(".card")).to_have_count(121)
    page.emulate_media(media="print")
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator(".swatch")).to_have_css("border-color", "rgb(86, 180, 233)")


def test_the_best_match_leads_and_a_heading_opens_its_label(show):
    items = [tagging("street", "town", source=f"{n}") for n in range(6)]
    page = show([*items, tagging("street", "oak tree"), tagging("tree"), tagging("town", source="6")])
    page.fill("#filter", "tree")
    expect(headings(page)).to_have_text(["tree", "oak tree", "street"])
    page.fill("#filter", "")
    page.locator("h2 button", has_text="town").click()
    expect(page.locator(".card")).to_have_count(7)
    expect(page.locator("#count")).to_have_text("7 of 9 images, 1 label")
    expect(page.locator("footer")).to_be_hidden()


def test_regions_are_named_on_the_picture_and_lit_from_their_rows(show):
    indices = np.repeat(np.array([[0], [0], [1]], np.uint16), 3, axis=1)
    page = show([enlarge(LabelMap(["sky", "草"], indices, np.ones((3, 3), np.float32)), (90, 60), None)])
    expect(page.locator(".card .name")).to_have_text(["sky", "草"])
    page.locator(".card").click()
    for point in ("hover", "focus"):
        getattr(page.locator("dialog button.row", has_text="草"), point)()
        expect(page.locator(".name.lit")).to_have_text("草")
        frame, outline, name = (
            page.locator(f"dialog {each}").bounding_box() for each in ("img", ".outline", ".name.lit")
        )
        assert (outline["y"] - frame["y"]) / frame["height"] == pytest.approx(2 / 3, abs=0.03)
        assert name["y"] > outline["y"]
        page.locator("#title").hover()


def test_each_object_of_a_label_has_its_own_row_and_box(show):
    page = show([TwoEggs()])
    page.locator(".card").click()
    page.locator("dialog button.row").last.hover()
    frame, outline, name = (page.locator(f"dialog {each}").bounding_box() for each in ("img", ".outline", ".name.lit"))
    assert [(each["x"] - frame["x"]) / frame["width"] for each in (outline, name)] == pytest.approx([0.6] * 2, abs=0.02)


def test_a_selection_is_accepted_changed_and_undone(show):
    page = show([*animals(), failure()])
    selection, ticks = page.locator("#selection"), page.locator(".item .tick")
    ticks.nth(2).click()
    ticks.nth(4).click(modifiers=["Shift"])
    selection.get_by_label("Another label").fill(f" {MARKUP} ")
    page.keyboard.press("Enter")
    page.get_by_label("Select all of bee").click()
    button(selection, "Accept").click()
    page.get_by_label("Select 9.jpg").click()
    button(selection, "Undo").click()
    page.check("#pending")
    expect(selection).to_be_hidden()
    expect(page.locator("#count")).to_have_text("7 of 13 images, 2 labels")
    labels = {each["file"]: each["label"] for each in json.loads(saved(page).read_text())["photos"]}
    assert labels == {"3.jpg": MARKUP, "4.jpg": MARKUP, "1.jpg": "bee", "7.jpg": "bee", "10.jpg": "bee"}


def test_unsaved_work_is_asked_about_and_kept(show):
    page, asked = show(animals()), []
    page.on("dialog", lambda dialog: asked.append(dialog.type))
    page.locator(".card").first.click()
    page.keyboard.press("a")
    page.reload()
    expect(page.locator("#progress")).to_have_text("1 of 12 photos reviewed, 0 changed. Not saved yet.")
    button(page, "Close").click()
    saved(page)
    page.reload()
    expect(page.locator(".card .done")).to_have_text("ant✓")
    assert asked == ["beforeunload"]


def test_a_saved_review_is_applied_from_another_folder(show, run_command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "photos").mkdir()
    monkeypatch.chdir("photos")
    files = ["a.png", "b.png", "c\udce9.png"]
    for number, file in enumerate(files):
        Image.fromarray(picture(number)).save(file)
    page = show([classification("cat", file) for file in files])
    page.locator(".card").first.click()
    button(page.locator("dialog"), "Accept").click()
    button(page, "Use lynx").click()
    page.keyboard.type("cMax the cat\n")
    page.keyboard.press("Escape")
    review = saved(page)
    assert str(tmp_path) not in review.read_text()

    monkeypatch.chdir(tmp_path)
    with standing_in() as model:
        options = ["--store", "store", "--model", model.name, "--json"]
        assert in_thread(run_command, "review", review, *options)[0] == 0
        _, out, _ = in_thread(run_command, "classify", "photos", *options)
    assert [json.loads(line)["label"] for line in out.splitlines()] == ["cat", "lynx", "Max the cat"]
