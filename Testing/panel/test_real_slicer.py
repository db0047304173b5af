"""Where Slicer does something that one would not guess, and scenes that were saved earlier."""

import re
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer

import spinalseg
from host.dicom import load_dicom
from spinalseg.scene import frames
from support.checks import CHECKOUT
from support.dicom import write_series
from support.scene import add_points, contents, opened, place, view_centre


def test_deleting_the_seeds_does_not_make_a_neighbour_the_seeds(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    add_points([(0, 0, 0), (0, 0, 9)])
    ui.pointsChoice.setCurrentNode(seeds := add_points(mr.line.at([5, 50])))
    slicer.mrmlScene.RemoveNode(seeds)
    assert panel.points is None


@pytest.mark.parametrize("path", [__file__, "missing.npz"])
def test_a_cleared_model_stays_cleared(host, path):
    panel, ui = opened(host, "cord")
    ui.modelChoice.currentPath = path
    ui.modelChoice.currentPath = ""
    panel.exit()
    panel.enter()
    assert panel.model is None


def test_reloading_the_module_keeps_the_choices(host, mr):
    _, ui = opened(host, "cord", mr.scan)
    ui.marginChoice.value = 4.0
    panel = host.reload("SpinalCordPath").panel
    assert panel.ui.marginChoice.value == 4
    panel.ui.marginChoice.value = 6.0
    assert panel.logic.getParameterNode().GetParameter("marginChoice") == "6.0"


def test_an_edit_does_not_jump_the_views_back_to_a_clicked_row(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    host.click(ui.measureButton)
    host.click_row(ui.measureTable, 0)
    slicer.modules.markups.logic().JumpSlicesToLocation(0, 0, -21, True)
    panel.current_segment.node.InvokeEvent(slicer.vtkSegmentation.SourceRepresentationModified)
    host.wait(0.6)
    assert view_centre(host)[2] == pytest.approx(-21)


def test_scrolling_adds_nothing_once_the_segmentation_is_deleted(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    host.click(ui.measureButton)
    node = panel.current_segment.node
    panel.exit()
    slicer.mrmlScene.RemoveNode(node)
    before = contents()
    for height_mm in range(3):
        host.layout.slices["Red"].node.SetSliceOffset(height_mm)
    assert contents() == before


def test_a_result_whose_hidden_volume_lost_its_voxels_is_still_measured(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    panel.current_segment.stored.SetAndObserveImageData(None)
    host.click(ui.measureButton)
    assert "Mean area 7" in ui.measureLabel.text
    host.click(ui.applyButton)
    assert host.dialogs == []


@pytest.mark.parametrize(("error_mm", "is_warped"), [(0.004, False), (0.5, True)])
def test_only_a_real_warp_counts_as_one(host, console, ct, error_mm, is_warped):
    scan = load_dicom(write_series(ct.scan, Path("study")), error_mm)
    panel, ui = opened(host, "canal")
    host.click(ui.applyButton)
    assert frames.is_warped(scan) == frames.is_warped(panel.current_segment.node) == is_warped
    assert spinalseg.evaluate(panel.current_segment.world_fractions(), ct.truth).dice > 0.94


def test_export_uses_the_slices_that_slicer_loaded(host, console, ct):
    """The folder holds a second acquisition of the same series."""
    loaded = write_series(ct.scan, Path("study"))
    first = pydicom.dcmread(loaded[0])
    same = {name: first.get(name) for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    write_series(ct.scan, Path("study"), suffix=".b.dcm", AcquisitionNumber=2, **same)
    load_dicom(loaded)
    _, ui = opened(host, "canal")
    host.click(ui.applyButton)
    ui.exportFileChoice.currentPath = "rs.dcm"
    host.click(ui.exportButton)
    assert host.dialogs == []
    result = pydicom.dcmread("rs.dcm")
    used = {
        each.ContourImageSequence[0].ReferencedSOPInstanceUID for each in result.ROIContourSequence[0].ContourSequence
    }
    assert used == {pydicom.dcmread(file).SOPInstanceUID for file in loaded}
    assert result.StructureSetROISequence[0].ROIGenerationAlgorithm == "AUTOMATIC"


def test_placing_leaves_slicer_as_it_was(host, mr):
    _, ui = opened(host, "cord", mr.scan)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    interaction.SetPlaceModePersistence(0)
    place(host, ui.placeButton, *mr.line.at([5, 50]))
    assert (interaction.GetPlaceModePersistence(), interaction.GetCurrentInteractionMode()) == (
        0,
        interaction.ViewTransform,
    )


def test_the_catalogue_can_read_the_pictures_addresses():
    addresses = re.findall(
        r'set\(EXTENSION_(?:ICONURL|SCREENSHOTURLS) "(.*)"\)', (CHECKOUT / "CMakeLists.txt").read_text()
    )
    assert [
        each.startswith("https://") and (CHECKOUT / each.partition("/main/")[2]).exists() for each in addresses
    ] == [True] * 2


def test_a_scene_of_release_1_0_opens_whole(host):
    """That release saved it from a phantom, with a margin of 7 mm, the table of narrowings and the SEG format."""
    panel, ui = opened(host, "cord")
    assert slicer.mrmlScene.ReadFromMRB(str(CHECKOUT / "Testing/released/1.0.0/scene.mrb"))
    assert (panel.scan.GetName(), len(frames.read_points(panel.points)), ui.doubtTable.rowCount) == ("Phantom", 2, 1)
    assert (ui.marginChoice.value, ui.liveChoice.checked) == (7, False)
    assert (ui.tableChoice.currentText, ui.exportFormatChoice.currentText) == ("Narrowings", "SEG")
    assert spinalseg.measure_mask(panel.current_segment.world_fractions()).mean() == pytest.approx(75.3229, abs=0.001)
    host.click(ui.applyButton)
    assert (panel.current_segment.node.GetSegmentation().GetNumberOfSegments(), host.dialogs) == (1, [])
    assert panel.logic.getParameterNode().GetParameter("tableChoice") == "narrowings"


def test_a_scene_of_a_later_release_is_refused_and_left_alone(host, mr):
    panel, ui = opened(host, "cord", mr.scan)
    host.click(ui.applyButton)
    panel.exit()
    parameters, stored = panel.logic.getParameterNode(), panel.current_segment.stored
    parameters.SetParameter("format", "99")
    parameters.SetParameter("tableChoice", "of the future")
    stored.SetAttribute("SpinalSeg.format", "99")
    before = slicer.util.arrayFromVolume(stored).copy()
    panel.enter()
    assert "newer release" in ui.statusLabel.text
    host.click(ui.applyButton)
    assert "newer release" in host.dialogs.pop()
    assert parameters.GetParameter("tableChoice") == "of the future"
    assert np.array_equal(slicer.util.arrayFromVolume(stored), before)
