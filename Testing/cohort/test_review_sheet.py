"""The review sheet in Chromium."""

import shutil
from pathlib import Path

import pytest

import spinalseg
from spinalseg import Points
from spinalseg.cohort import review
from spinalseg.cohort.run import publish
from spinalseg.cohort.store import Batch
from spinalseg.io.masks import write_volume
from spinalseg.io.seeds import write_points
from spinalseg.phantoms import MrPhantom
from support.browser import browser
from support.checks import read_csv

pytestmark = pytest.mark.tools


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A scan with a void and a hostile name, and three plain ones."""
    root = tmp_path_factory.mktemp("batch")
    (root / "study").mkdir()
    for seed, name in enumerate(("=1+1<b>x", "b", "c", "d")):
        phantom = MrPhantom(size_mm=(48, 56, 70), void_mm=None if seed else (-4, 4), seed=seed).render()
        write_volume(phantom.scan, root / f"study/{name}.nii")
        write_points(Points.of(phantom.line.at(17), ("C2-C3",)), root / f"study/{name}_discs.mrk.json")
    spinalseg.run_batch("cord", [root / "study"], root / "out", below_c2c3_mm=30)
    return root


@pytest.fixture
def visit(console, finished):
    """Opens a batch folder's sheet. Each test has its own copy of the batch, and its own browser profile."""
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    with browser(viewport={"width": 1400, "height": 720}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)

        def opened(folder="out"):
            page.goto(Path(folder, "review.html").resolve().as_uri())
            page.wait_for_selector("body[data-ready]")
            return page

        yield opened
        assert errors == []


def marks(page):
    return page.locator(".mark").all_text_contents()


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)
    return marks(page)


def saved(page, target):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(target)


def test_keys_act_on_the_case_in_view_after_scrolling_and_reloading(visit):
    page = visit()
    assert press(page, "f") == ["fail", "", "", ""]
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert press(page, "p") == ["fail", "", "", "pass"]
    page.evaluate("document.querySelectorAll('section')[2].scrollIntoView({block: 'center'})")
    page.reload()
    page.wait_for_function("scrollY > 500")
    assert press(page, "f") == ["fail", "", "fail", "pass"]


def test_a_held_key_marks_one_case_and_undo_takes_back_the_last_mark(visit):
    page = visit()
    for _ in range(3):
        page.keyboard.down("p")
    page.keyboard.up("p")
    assert press(page, "fkp") == ["pass", "pass", "", ""]
    assert press(page, "jju") == ["pass", "fail", "", ""]
    assert page.locator("section.current").get_attribute("data-case") == "b"
    assert press(page, "uuu") == [""] * 4


def test_buttons_other_keyboards_search_and_filter(visit):
    page = visit()
    page.locator("section").nth(2).get_by_text("Fail").click()
    page.evaluate(
        "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '\\u0437', code: 'KeyP', bubbles: true}))"
    )
    assert marks(page) == ["", "", "fail", "pass"]
    page.locator("#search").press_sequentially("signal void")
    assert page.locator("section:visible h2 span").first.inner_text() == "=1+1<b>x"
    assert (page.locator("section:visible").count(), marks(page)) == (1, ["", "", "fail", "pass"])
    page.locator("#search").fill("")
    page.locator("#filter").select_option("unmarked")
    assert page.locator("section:visible").count() == 2
    assert page.locator(".status").nth(1).text_content() == "automatic: ok"


def test_saved_marks_reach_the_tables_and_another_browser(visit):
    page = visit()
    press(page, "fp")
    saved(page, "marks.csv")
    assert read_csv("marks.csv")[0]["case"] == "'=1+1<b>x"
    page.evaluate("localStorage.clear()")
    page = visit()
    page.locator("#file").set_input_files("marks.csv")
    page.get_by_text("Loaded 2").wait_for()
    assert marks(page) == ["fail", "pass", "", ""]
    Path("out/marks.csv").write_text(Path("marks.csv").read_text().replace('"pass"', '"fail"'))
    publish(Batch.open(Path("out")))
    assert [row["mark"] for row in read_csv("out/results.csv")] == marks(visit()) == ["fail", "fail", "", ""]


def test_marks_outlive_renaming_other_options_and_a_namesake_but_not_another_mask(visit):
    press(visit(), "fppf")
    Path("out").rename("renamed")
    Path("study").rename("scans")
    Path("scans/more").mkdir()
    write_volume(MrPhantom(size_mm=(48, 56, 30)).render().scan, "scans/more/b.nii")
    write_volume(MrPhantom(size_mm=(48, 56, 30), seed=9).render().scan, "scans/d.nii")
    spinalseg.run_batch("cord", ["scans"], "renamed")
    assert marks(visit("renamed")) == ["fail", "pass", "pass", "", ""]


def test_a_copy_of_a_batch_has_its_own_marks(visit):
    shutil.copytree("out", "copy")
    press(visit(), "f")
    assert press(visit("copy"), "jp") == ["", "pass", "", ""]
    assert marks(visit()) == ["fail", "", "", ""]


@pytest.mark.parametrize("embedded_cases", [150, 0])
def test_the_pictures_show_levels_stretch_and_doubts_and_can_be_bared_and_enlarged(visit, monkeypatch, embedded_cases):
    monkeypatch.setattr(review, "MAX_EMBEDDED_CASES", embedded_cases)
    review.write_review(Batch.open(Path("out")))
    page = visit()
    card = page.locator("section").first
    assert (
        card.evaluate("card => Promise.all([...card.querySelectorAll('img')].map(image => image.decode()))")
        == [None] * 4
    )
    assert {"C3", "C2-C3"} <= set(card.locator("text").all_text_contents())
    assert card.locator("figure .stretch").count() == 1
    assert card.locator(".doubted").count() >= card.locator("figure rect.doubt").count() > 0
    height = card.locator("img").first.bounding_box()["height"]
    card.locator("figure").first.click()
    assert card.locator("img").first.bounding_box()["height"] > 1.5 * height
    assert card.locator(".outline").first.is_visible()
    page.keyboard.press("o")
    assert card.locator(".outline").first.is_hidden()
