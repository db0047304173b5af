"""Clicks through both panels on the test host."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer

import spinalseg
from spinalseg.io.lps import flip_lps
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import CtPhantom, MrPhantom
from spinalseg.scene import frames
from support.checks import read_csv
from support.dicom import write_series
from support.scene import add_points, contents, opened, place, segment_array, view_centre
from support.shapes import moved, turned


def test_clicking_through_gives_the_consoles_mask(host, console, sample):
    write_volume(sample.scan, "scan.nrrd")
    frames.add_scan(sample.scan.cropped(np.s_[:9, :9, :9]), "another")
    scan = slicer.util.loadVolume(str(console.folder / "scan.nrrd"))
    panel, ui = opened(host, sample.verb)
    assert panel.scan is scan
    assert ui.advancedSection.collapsed
    if sample.verb == "cord":
        place(host, ui.placeButton, *sample.seeds, sample.seeds.mean(0))  # The third click places nothing.
        placed = frames.read_points(panel.points).ras
        assert placed == pytest.approx(sample.seeds, abs=0.3)
        assert not ui.placeButton.checked
    ui.centreLineChoice.checked = True
    host.click(ui.applyButton)
    points = (
        [word for point in placed for word in ("--point", *(f"{mm:.9f}" for mm in point))]
        if sample.verb == "cord"
        else []
    )
    console(sample.verb, "scan.nrrd", "-o", "mask.nrrd", *points)
    segment = panel.current_segment
    shown = frames.read_scan(scan).with_voxels(segment_array(segment, scan))  # Slicer may reverse the slices.
    assert np.array_equal(shown.upright().voxels, spinalseg.read_volume("mask.nrrd").upright().voxels)
    assert segment.node.GetSegmentation().ContainsRepresentation("Closed surface")
    assert sample.clean.fractions.sample(view_centre(host)[None], 0) > 0.5
    assert slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")[0].GetCurveLengthWorld() == pytest.approx(
        sample.clean.line.length_mm, abs=2
    )
    assert not host.dialogs


@pytest.mark.parametrize("verb", ["canal", "cord"])
def test_three_clicks_lead_from_the_example_to_a_saved_table_and_a_report(host, console, verb):
    panel, ui = opened(host, verb)
    assert (ui.applyButton.enabled, ui.missingLabel.text) == (False, "Load a scan, or press Example.")
    host.click(ui.exampleButton)
    host.click(ui.applyButton)
    assert "No doubts" in ui.statusLabel.text
    assert ui.measureTable.visible
    table = panel.current_segment.node.GetNodeReference("SpinalSeg.measures")
    titles = [table.GetColumnTitle(table.GetColumnName(column)) for column in range(3)]
    assert titles == ["Level", "Area\n(mm²)", "Front to back\n(mm)"]
    assert len(next(host.plot.series())) > 90
    assert len(frames.read_points(ui.discsChoice.currentNode())) > 3
    assert len(frames.read_points(ui.pointsChoice.currentNode())) == 2 * (verb == "cord")
    assert host.layout.slices["Red"].node.GetFieldOfView()[0] == pytest.approx(70)
    host.saved_as = "table"
    host.click(ui.saveTableButton)
    rows = read_csv("table.csv")
    assert [f"{float(row['area_mm2']):.1f}" for row in rows] == [table.GetCellText(row, 1) for row in range(len(rows))]
    host.saved_as = "report"
    host.click(ui.reportButton)
    assert (rows[0]["level"] in Path("report.html").read_text("utf-8"), host.dialogs) == (True, [])


def test_a_refusal_goes_away_at_the_next_success(host, mr):
    _, ui = opened(host, "cord", mr.scan)
    ui.pointsChoice.setCurrentNode(add_points(mr.line.at([5])))
    host.click(ui.applyButton)
    assert "two seeds" in host.dialogs.pop() in ui.statusLabel.text
    ui.pointsChoice.setCurrentNode(None)
    ui.secondVisitChoice.setCurrentNode(frames.add_scan(mr.scan, "again"))
    host.click(ui.changeButton)
    assert ui.statusLabel.text == ""


def test_renaming_dragging_or_placing_one_disc_renumbers_the_rest(host, data):
    _, ui = opened(host, "canal", spinalseg.read_volume(data / "ct/hcc-011/image.nii.gz"))
    host.click(ui.applyButton)
    node = ui.discsChoice.currentNode()
    found = frames.read_points(node)

    def labels():
        host.wait(0.05)
        return frames.read_points(node).labels

    place(host, ui.discButton, np.add(found.ras[2], (0, 15, 0)))
    assert labels() == found.labels  # A click in an abdomen is not taken for C2-C3.
    node.SetNthControlPointLabel(0, found.labels[1])
    assert labels()[:-1] == found.labels[1:]
    assert "looks like" in ui.measureLabel.text
    host.click(ui.applyButton)
    assert labels()[:-1] == found.labels[1:]
    host.layout.slices["Yellow"].drag(found.ras[3], found.ras[4])
    assert labels() == found.labels
    assert "looks like" not in ui.measureLabel.text


@pytest.mark.parametrize("act", ["cancel", "close", "delete", "refuse", "fail"])
def test_a_run_that_ends_early_leaves_the_scene_as_it_was(host, ct, mr, monkeypatch, act):
    panel, ui = opened(host, "canal", mr.scan if act == "refuse" else ct.scan)
    steps, before = [], []

    def midway():
        steps.append((ui.progressBar.format, ui.applyButton.enabled))
        {
            "cancel": lambda: host.click(ui.cancelButton),
            "close": slicer.mrmlScene.Clear,
            "delete": lambda: slicer.mrmlScene.RemoveNode(panel.scan),
        }.get(act, list)()
        before.extend(contents())

    if act == "fail":
        monkeypatch.setattr("spinalseg.canal.method.place_wall", lambda *_: 1 / 0)
    host.later(midway)
    host.click(ui.applyButton)
    assert steps == [("Reading", False)]
    assert contents() == before
    assert len(host.dialogs) == (act in ("delete", "refuse", "fail"))
    assert not ui.progressRow.visible


def test_a_doubt_is_listed_and_a_click_jumps_there(host):
    _, ui = opened(host, "canal", CtPhantom(screws_at_mm=27, bow_mm=0).render().scan)
    host.click(ui.applyButton)
    assert ui.doubtTable.rowCount == 1
    host.click_row(ui.doubtTable, 0)
    assert view_centre(host) == pytest.approx((0, 0, 27), abs=2)


def test_one_click_mends_the_canal(host):
    panel, ui = opened(host, "canal", CtPhantom(legs_at_mm=-20, bow_mm=0).render().scan)
    host.click(ui.applyButton)
    place(host, ui.outsideButton, (0, 0, 0))
    host.click(ui.applyButton)
    assert spinalseg.measure_mask(panel.current_segment.world_fractions())["s_mm"].min() > 0
    assert panel.current_segment.node.GetSegmentation().GetNumberOfSegments() == 1


def test_dragging_or_adding_a_point_updates_the_cord(host, mr):
    panel, ui = opened(host, "cord", mr.scan)

    def length_mm():
        host.wait(0.15)
        return spinalseg.measure_mask(panel.current_segment.world_fractions()).line.length_mm

    place(host, ui.placeButton, *mr.line.at([10, 30]))
    host.click(ui.applyButton)
    assert length_mm() == pytest.approx(20, abs=2)
    host.layout.slices["Yellow"].drag(*mr.line.at([30, 45]))
    assert length_mm() == pytest.approx(35, abs=2)
    place(host, ui.placeButton, mr.line.at(2))
    assert length_mm() == pytest.approx(43, abs=2)
    panel.points.SetNthControlPointPosition(0, 500, 0, 0)
    assert length_mm() == pytest.approx(43, abs=2)
    assert (ui.statusLabel.text.startswith("Not updated: Seed 1"), host.dialogs) == (True, [])


def test_another_scan_does_not_inherit_points_or_segments(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    first, result = panel.scan, panel.current_segment
    ui.scanChoice.setCurrentNode(frames.add_scan(mr.scan, "other"))
    assert (panel.points, panel.current_segment) == (None, None)
    ui.scanChoice.setCurrentNode(first)
    assert panel.current_segment == result
    panel.exit()
    slicer.mrmlScene.RemoveNode(first)
    panel.enter()
    assert (panel.scan.GetName(), panel.current_segment) == ("other", None)


def test_a_segmentation_from_elsewhere_is_used_by_name(host, ct):
    panel, ui = opened(host, "canal", ct.scan)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.GetSegmentation().AddEmptySegment("first", "aorta")
    ui.segmentationChoice.setCurrentNode(node)
    assert (panel.current_segment, ui.exportSection.enabled) == (None, False)
    node.GetSegmentation().AddEmptySegment("second", "spinal_canal")
    assert panel.current_segment.id == "second"


def test_choices_doubts_and_fractions_survive_a_saved_scene(host, tmp_path):
    frames.add_scan(MrPhantom(size_mm=(9, 9, 9)).render().scan, "first")
    panel, ui = opened(host, "cord")
    ui.scanChoice.setCurrentNode(frames.add_scan(MrPhantom(void_mm=(0, 6)).render().scan, "chosen"))
    ui.marginChoice.value, ui.liveChoice.checked = 7.0, False
    host.click(ui.applyButton)
    soft = panel.current_segment.world_fractions()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert (ui.marginChoice.value, ui.liveChoice.checked, ui.doubtTable.rowCount) == (0, True, 0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert (panel.scan.GetName(), ui.marginChoice.value, ui.liveChoice.checked, ui.doubtTable.rowCount) == (
        "chosen",
        7,
        False,
        1,
    )
    assert spinalseg.evaluate(panel.current_segment.world_fractions(), soft).jaccard_pve > 0.9999
    host.click(ui.applyButton)
    assert panel.current_segment.node.GetSegmentation().GetNumberOfSegments() == 1


def test_measures_follow_an_edit_and_are_linked_to_the_views(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    ui.tableChoice.currentText = "Every millimetre"

    def column(name, role="profile"):
        return slicer.util.arrayFromTableColumn(
            panel.current_segment.node.GetNodeReference(f"SpinalSeg.{role}"), name
        ).copy()

    before = column("area_mm2")
    host.click_row(ui.measureTable, 20)
    assert view_centre(host)[2] == pytest.approx(column("s_mm")[20], abs=0.2)
    assert column("distance_mm", "position") == [20]
    assert slicer.util.getNodesByClass("vtkMRMLPlotChartNode")[0].GetNumberOfPlotSeriesNodes() == 2
    painted = segment_array(panel.current_segment, panel.scan)
    painted[:35, :, 8:14] = 0
    panel.exit()  # For Segment Editor.
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        painted.T, panel.current_segment.node, panel.current_segment.id, panel.scan
    )
    host.wait(0.6)
    assert np.nanmin(column("area_mm2")) < 0.7 * np.nanmin(before)
    assert column("area_mm2")[5:20] == pytest.approx(before[5:20], rel=0.004)
    panel.enter()
    ui.discNameBox.currentText, ui.tableChoice.currentText = "C2-C3", "Below C2-C3"
    place(host, ui.discButton, (0, 14, 18))
    host.wait(0.05)
    assert ui.measureLabel.text.partition("\n")[0].endswith("over 30 mm.")


@pytest.mark.parametrize(("verb", "case"), [("canal", "ct/totalseg-example"), ("cord", "mr/errsm22_t2")])
def test_levels_need_no_clicks_and_follow_the_scans_transform(host, data, verb, case):
    scan = spinalseg.read_volume(data / case / "image.nii.gz")
    panel, ui = opened(host, verb, scan)
    host.click(ui.applyButton)
    assert "Discs " in ui.statusLabel.text
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(turned((0, 0, 0), (5, 0, 70))))
    panel.current_segment.node.SetAndObserveTransformNodeID(transform.GetID())
    host.wait(0.6)
    table = panel.current_segment.node.GetNodeReference("SpinalSeg.measures")
    expected = spinalseg.per_level(spinalseg.measure_mask(getattr(spinalseg, f"segment_{verb}")(scan)))
    assert [table.GetCellText(row, 0) for row in range(table.GetNumberOfRows())] == [row["level"] for row in expected]
    areas = [float(table.GetCellText(row, 1) or "nan") for row in range(table.GetNumberOfRows())]
    assert areas == pytest.approx([row["area_mm2"] for row in expected], rel=0.02, nan_ok=True)


def test_change_between_visits(host, mr):
    _, ui = opened(host, "cord", mr.scan)
    later = MrPhantom(size_mm=(56, 72, 60), scoliosis_deg=6, cord_mm=(11.76, 7.84), seed=2).render().scan
    ui.secondVisitChoice.setCurrentNode(frames.add_scan(later, "later"))
    host.click(ui.changeButton)
    assert slicer.util.arrayFromTableColumn(slicer.util.getNode("later change"), "change_percent") == pytest.approx(
        [-3.96], abs=0.5
    )
    assert "Rescans" in ui.changeLabel.text


def test_export(host, console, ct):
    write_series(ct.scan, console.folder / "study")
    _, ui = opened(host, "canal", ct.scan)
    host.click(ui.applyButton)
    ui.dicomFolderChoice.currentPath, ui.exportFileChoice.currentPath, ui.marginChoice.value = "study", "rs.dcm", 3.0
    host.click(ui.exportButton)
    assert [roi.ROIName for roi in pydicom.dcmread("rs.dcm").StructureSetROISequence] == [
        "SpinalCanal",
        "SpinalCanal_PRV3",
    ]


@pytest.mark.parametrize("corrects", [True, False])
def test_export_undoes_a_users_transform_but_keeps_one_that_corrects_the_scan(host, console, ct, corrects):
    shift = turned((0, 0, 0), (0, 20, 0))
    write_series(ct.scan, console.folder / "study")
    panel, ui = opened(host, "canal", moved(ct.scan, np.linalg.inv(shift)) if corrects else ct.scan)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(shift))
    panel.scan.SetAndObserveTransformNodeID(transform.GetID())
    host.click(ui.applyButton)
    ui.dicomFolderChoice.currentPath, ui.exportFileChoice.currentPath = "study", "rs.dcm"
    host.click(ui.exportButton)
    contour = np.reshape(pydicom.dcmread("rs.dcm").ROIContourSequence[0].ContourSequence[20].ContourData, (-1, 3))
    assert ct.line.locate(flip_lps(contour.mean(0)))[1] < 1.5


def test_one_patients_canal_is_not_exported_on_anothers_series(host, console, data):
    panel, ui = opened(host, "canal", spinalseg.read_volume(data / "ct/crlm-1006/image.nii.gz"))
    host.click(ui.applyButton)
    ui.dicomFolderChoice.currentPath, ui.exportFileChoice.currentPath = str(data / "dicom/crlm-1004"), "rs.dcm"
    host.click(ui.exportButton)
    assert ("another scan" in host.dialogs[0], Path("rs.dcm").exists()) == (True, False)
    panel.on_other_scan()
    assert ui.dicomFolderChoice.currentPath == ui.exportFileChoice.currentPath == ""


def test_reviewing_a_batch(host, console, mr):
    for offset, name in enumerate("ab"):
        write_volume(mr.scan.with_voxels(mr.scan.voxels + offset), f"{name}.nii")
    Path("c.nii").write_text("broken")
    spinalseg.run_batch("cord", ["a.nii", "b.nii", "c.nii"], "out")
    panel, ui = opened(host, "cord")
    ui.batchFolderChoice.currentPath = "out"
    host.click(ui.openBatchButton)
    assert not host.dialogs
    painted = segment_array(panel.current_segment, panel.scan)
    painted[..., 30:] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        painted.T, panel.current_segment.node, panel.current_segment.id, panel.scan
    )
    host.answer = False
    host.click(ui.nextButton)
    assert (ui.reviewLabel.text[:6], "Discard" in host.dialogs.pop()) == ("1 of 3", True)
    host.click(ui.saveNextButton)
    assert (ui.reviewLabel.text[:6], len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))) == ("2 of 3", 1)
    segmentation = panel.current_segment.node
    drawn = segmentation.GetSegmentation().AddEmptySegment("", "mine")
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted.T, segmentation, drawn, panel.scan)
    host.click(ui.saveNextButton)
    assert (ui.reviewLabel.text[:6], "Only the segment" in host.dialogs.pop()) == ("2 of 3", True)
    segmentation.RemoveSegment(drawn)
    host.click(ui.saveNextButton)
    assert "3 of 3: c, refused" in ui.reviewLabel.text
    table = read_csv("out/results.csv")
    assert [row["corrected"] for row in table] == ["yes", "no", ""]
    assert np.array_equal(spinalseg.read_volume(Path("out", table[0]["mask"])).voxels, painted)
    spinalseg.run_batch("cord", ["a.nii", "b.nii", "c.nii"], "out")
    assert read_csv("out/results.csv") == table


def test_the_papers_own_canal_is_a_choice(host):
    panel, ui = opened(host, "canal")
    host.click(ui.exampleButton)
    ui.refineChoice.checked = False
    host.click(ui.applyButton)
    coarse = panel.current_segment.mask().voxels.sum()
    ui.refineChoice.checked = True
    host.click(ui.applyButton)
    refined = panel.current_segment.mask().voxels.sum()
    assert 0.5 * refined < coarse < 0.95 * refined  # The walk stops short of the bone.


def test_the_host_refuses_what_slicer_lacks(host):
    _, ui = opened(host, "canal")
    for misuse in (
        lambda: ui.scanChoice.setNoneEnabled,
        lambda: ui.advancedSection.setCollapsed,
        lambda: ui.liveChoice.connect("checkStateChanged(Qt::CheckState)", print),
    ):
        with pytest.raises(AttributeError):
            misuse()
    with pytest.raises(TypeError):
        ui.statusLabel.text()


def test_the_sac_is_a_second_segment_with_the_occupation_ratio(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    cord = panel.current_segment
    host.click(ui.sacButton)
    sac = panel.current_segment
    assert (sac.node, sac.node.GetSegmentation().GetSegment(sac.id).GetName()) == (cord.node, "Dural sac")
    assert np.array_equal(segment_array(sac, panel.scan), spinalseg.segment_sac(mr.scan).mask().voxels)
    for shown, area_mm2 in ((1, 231), (0, 75)):
        ui.shownChoice.currentIndex = shown
        host.click(ui.measureButton)
        table = sac.node.GetNodeReference("SpinalSeg.profile")
        means = [np.nanmean(slicer.util.arrayFromTableColumn(table, name)) for name in ("area_mm2", "occupation_ratio")]
        assert means == pytest.approx([area_mm2, 75 / 231], rel=0.03)


@pytest.mark.parametrize(
    ("verb", "contrast", "subject"), [("canal", "", "canal"), ("cord", "T2", "sac"), ("cord", "T1", "cord")]
)
def test_the_report_button_segments_what_is_missing(host, console, ct, verb, contrast, subject):
    _, ui = opened(host, verb, MrPhantom(contrast).render().scan if contrast else ct.scan)
    host.saved_as = "mine"
    host.click(ui.reportButton)
    assert (host.dialogs, host.opened[-1]) == ([], str(console.folder / "mine.html"))
    assert f"{subject} stands out" in ui.statusLabel.text
    assert ui.statusLabel.text.partition(" Wrote")[0] in Path("mine.html").read_text("utf-8")


def test_review_opens_failed_scans_first_and_keeps_a_disc_placed_by_hand(host, console, mr):
    for offset, name in enumerate("ab"):
        write_volume(mr.scan.with_voxels(mr.scan.voxels + offset), f"{name}.nii")
    spinalseg.run_batch("cord", ["a.nii", "b.nii"], "out", below_c2c3_mm=20)
    Path("out/marks.csv").write_text("case,mark\nb,fail\n")
    _, ui = opened(host, "cord")
    ui.batchFolderChoice.currentPath = "out"
    host.click(ui.openBatchButton)
    assert (ui.reviewLabel.text[:9], ui.reviewLabel.text.endswith("Marked: fail")) == ("1 of 2: b", True)
    ui.discNameBox.currentText = "C2-C3"
    place(host, ui.discButton, (0, 14, 18))
    host.click(ui.saveNextButton)
    spinalseg.run_batch("cord", ["a.nii", "b.nii"], "out", below_c2c3_mm=20)
    assert [row["length_mm"] == "20" and "guess" not in row["reason"] for row in read_csv("out/results.csv")] == [
        False,
        True,
    ]
    host.click(ui.previousButton)
    assert (frames.read_points(ui.discsChoice.currentNode()).labels[0], host.dialogs) == ("C2-C3", [])
