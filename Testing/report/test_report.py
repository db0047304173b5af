import html
import re
from pathlib import Path

import pytest

import spinalseg
from spinalseg import Points
from spinalseg.io.masks import write_volume
from spinalseg.io.seeds import write_points
from spinalseg.phantoms import EXAMPLE_CT, MrPhantom
from support.browser import browser
from support.dicom import write_series


def test_a_narrowed_neck_gets_its_level_and_its_size_and_no_identifier(console):
    phantom = MrPhantom(squeezes=((0, 6),)).render()
    write_series(phantom.scan, Path("Jane Doe"), modality="MR", intercept=0)
    write_points(Points.of([(0, 14, 0)], ("C5-C6",)), "discs.mrk.json")
    said = console("report", "Jane Doe", "--discs", "discs.mrk.json", "-o", "report.html")
    page = Path("report.html").read_text("utf-8")
    diameter_mm, percent = re.match(
        r"The dural sac narrows most at C5-C6, to (\S+) mm from front to back \((\d+)", said
    ).groups()
    assert (float(diameter_mm), int(percent)) == (pytest.approx(6, abs=0.7), pytest.approx(57, abs=5))
    assert said.splitlines()[0] in html.unescape(page)
    assert not re.search("Jane|SECRET|https?:", re.sub(r"base64,[^\"]*", "", page))


def test_a_ct_gets_its_canal_and_a_t1_its_cord_with_the_reason(console):
    assert spinalseg.write_report(EXAMPLE_CT.render().scan, "ct.html").startswith("The spinal canal narrows most")
    assert spinalseg.write_report(MrPhantom("T1").render().scan, "t1.html").startswith(
        "No narrowing of the spinal cord"
    )
    assert "fluid in this scan is not bright" in Path("t1.html").read_text("utf-8")


def test_it_replaces_only_a_report(console, mr):
    write_volume(mr.scan, "t2.nii.gz")
    Path("mine.html").write_text("<p>My notes")
    assert "did not write" in console.refusal("report", "t2.nii.gz", "-o", "mine.html")
    assert "print it" in console.refusal("report", "t2.nii.gz", "-o", "report.pdf")
    first = console("report", "t2.nii.gz", "-o", "report.html")
    assert console("report", "t2.nii.gz", "-o", "report.html") == first


@pytest.mark.tools
@pytest.mark.parametrize("case", ["mr/pam50_t2_template", "spine/mrix_t2", "spine/mrix_loc", "ct/acrin-flt-001"])
def test_it_prints_on_one_sheet(console, data, case):
    spinalseg.write_report(data / case / "image.nii.gz", "report.html")
    with browser() as context:
        page = context.new_page()
        page.goto(Path("report.html").resolve().as_uri())
        assert page.locator("text.level").count() >= page.locator("table").first.locator("tr").count() - 2 > 5
        assert page.locator("figure .diameter").count() == 2 * page.locator("figure").count() > 0
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
