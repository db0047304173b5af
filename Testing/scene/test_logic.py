"""The Logic classes on the real MRML scene."""

import subprocess
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk

import spinalseg
from spinalseg import Refusal
from spinalseg.scene import frames, install
from support.checks import BATCH_MODE, CHECKOUT, area, assert_same
from support.scene import add_points, segment_array
from support.shapes import moved, reordered, turned

MODULES = {"canal": "SpinalCanalSeg", "cord": "SpinalCordPath"}


def process(sample, scan, points=None, segmentation=None):
    name = MODULES[sample.verb]
    points = points or (None if sample.seeds is None else add_points(sample.seeds))
    return getattr(import_module(name), f"{name}Logic")().process(scan, points, segmentation)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_segment_is_the_apis_mask_named_coded_and_beside_its_scan(host, sample, order):
    volume = reordered(sample.scan, order, (1, 0, 0))
    scan = frames.add_scan(volume, "scan")
    tree = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)
    folder = tree.CreateFolderItem(tree.GetSceneItemID(), "visit")
    tree.CreateItem(folder, scan)
    placed = process(sample, scan).segment
    segment, structure = placed.node.GetSegmentation().GetSegment(placed.id), sample.clean.structure
    assert np.array_equal(segment_array(placed, scan), sample.segment(volume).mask().voxels)
    assert (segment.GetName(), np.multiply(segment.GetColor(), 255).round().tolist()) == (
        structure.name,
        list(structure.colour),
    )
    assert structure.snomed_code in segment.GetTerminology()
    assert tree.GetItemParent(tree.GetItemByDataNode(placed.node)) == folder


@pytest.mark.parametrize("kind", ["linear", "grid"])
def test_scan_and_points_under_transforms(host, sample, kind):
    matrix = turned((5, -8, 10), (20, -10, 15)) @ np.diag([1.05, 1.05, 1, 1])
    linear = vtk.vtkTransform()
    linear.SetMatrix(matrix.ravel())
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    if kind == "grid":
        field, warp = vtk.vtkTransformToGrid(), slicer.vtkOrientedGridTransform()
        field.SetInput(linear)
        field.SetGridOrigin(sample.scan.grid.corners_ras().min(0) - 100)
        field.SetGridSpacing(100, 100, 100)
        field.SetGridExtent(0, 5, 0, 5, 0, 5)
        field.Update()
        warp.SetDisplacementGridData(field.GetOutput())
        transform.SetAndObserveTransformToParent(warp)
    else:
        transform.SetMatrixTransformToParent(linear.GetMatrix())
    scan, points = frames.add_scan(sample.scan, "scan"), None
    scan.SetAndObserveTransformNodeID(transform.GetID())
    if sample.seeds is not None:
        shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
        shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(turned((0, 0, 0), (40, 0, 0))))
        points = add_points(sample.seeds @ matrix[:3, :3].T + matrix[:3, 3] - (40, 0, 0))
        points.SetAndObserveTransformNodeID(shift.GetID())
    segment, expected = process(sample, scan, points).segment, moved(sample.clean.fractions, matrix)
    assert spinalseg.evaluate(sample.scan.with_voxels(segment_array(segment, scan)), sample.clean).dice > 0.98
    assert spinalseg.evaluate(segment.world_fractions(), expected).dice > 0.97
    assert area(segment.world_fractions()) == pytest.approx(area(expected), rel=0.015)


def test_running_again_replaces_only_our_untouched_segment(host, samples):
    sample = samples("phantom-ct")
    scan = frames.add_scan(sample.scan, "scan")
    first = process(sample, scan).segment
    node, nodes = first.node, slicer.mrmlScene.GetNumberOfNodes()
    assert process(sample, scan, segmentation=node).segment == first
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes
    own, painted = type(first)(node, node.GetSegmentation().AddEmptySegment("", "mine")), segment_array(first, scan)
    painted[..., 20:] = 0
    for segment in (own, first):
        slicer.util.updateSegmentBinaryLabelmapFromArray(painted.T, node, segment.id, scan)
        node.GetSegmentation().CollapseBinaryLabelmaps(False)
        latest = process(sample, scan, segmentation=node).segment
        assert (latest == first) == (segment is own)
        assert np.array_equal(segment_array(segment, scan), painted)
        assert np.array_equal(segment_array(latest, scan), sample.clean.mask().voxels)


@pytest.mark.parametrize(
    ("node_class", "cause"), [("vtkMRMLLabelMapVolumeNode", "label map"), ("vtkMRMLVectorVolumeNode", "colour")]
)
def test_what_is_not_a_scan_is_refused(host, samples, node_class, cause):
    voxels = np.ones((9, 9, 9, 3) if "Vector" in node_class else (9, 9, 9), np.uint8)
    with pytest.raises(Refusal, match=cause):
        process(samples("phantom-ct"), slicer.util.addVolumeFromArray(voxels, nodeClassName=node_class))


def test_slicer_opens_our_seg_nrrd_on_its_scan(host, console, sample):
    spinalseg.save(sample.clean, "mask.seg.nrrd")
    node, scan = (
        slicer.util.loadSegmentation(str(console.folder / "mask.seg.nrrd")),
        frames.add_scan(sample.scan, "scan"),
    )
    segment = node.GetSegmentation().GetNthSegment(0)
    assert (segment.GetName(), segment.GetTerminology()) == (
        sample.clean.structure.name,
        sample.clean.structure.terminology,
    )
    shown = slicer.util.arrayFromSegmentBinaryLabelmap(node, node.GetSegmentation().GetNthSegmentID(0), scan)
    assert_same(sample.scan.with_voxels(shown.T), sample.clean.mask())


@pytest.mark.parametrize("name", ["points.mrk.json", "points.fcsv"])
@pytest.mark.parametrize("system", ["RAS", "LPS"])
def test_we_read_what_slicer_writes(host, tmp_path, name, system):
    node = add_points([(1, 2, 3), (0, 0, 0), (-4, 5, -6)])
    node.UnsetNthControlPointPosition(1)
    node.SetNthControlPointLabel(2, 'outside, "b"')
    storage = slicer.vtkMRMLMarkupsJsonStorageNode() if "json" in name else slicer.vtkMRMLMarkupsFiducialStorageNode()
    storage.SetCoordinateSystem(getattr(storage, f"CoordinateSystem{system}"))
    storage.SetFileName(str(tmp_path / name))
    assert slicer.mrmlScene.AddNode(storage).WriteData(node)
    points = spinalseg.read_points(tmp_path / name)
    assert (points.ras.tolist(), points.labels[1]) == ([[1, 2, 3], [-4, 5, -6]], 'outside, "b"')


@pytest.mark.parametrize("name", MODULES.values())
def test_the_modules_self_test(host, name, capsys):
    getattr(import_module(name), f"{name}Test")().runTest()
    assert "matches" in capsys.readouterr().out
    assert str(CHECKOUT / "Resources/Scripts/batch.py") in getattr(slicer.modules, name.lower()).helpText


def test_installing_pins_what_slicer_came_with(host, monkeypatch):
    calls = []
    monkeypatch.setattr(slicer.util, "pip_install", lambda words: calls.append((words, Path(words[-1]).read_text())))
    install.install("scikit-learn")
    ((words, pins),) = calls
    assert words[:3] == ["scikit-learn", "--only-binary=:all:", "-c"]
    assert {f"{name}=={metadata.version(name)}" for name in ("numpy", "scipy", "SimpleITK", "vtk", "pydicom")} <= set(
        pins.split()
    )


@pytest.mark.parametrize(("flags", "expected"), [([], []), (["--install-dependencies"], ["scikit-learn"])])
def test_batch_mode_installs_only_when_asked(host, console, monkeypatch, flags, expected):
    from spinalseg.scene import batch

    installed = []
    monkeypatch.setattr(batch, "find_spec", lambda name: None)
    monkeypatch.setattr(install, "install", installed.append)
    assert batch.run(["train", "cord", "missing", "-o", "model.npz", *flags]) == 1
    assert installed == expected


def batch_line(*words):
    return subprocess.run([*BATCH_MODE, *map(str, words)], capture_output=True, text=True, timeout=120)


def test_the_batch_line_gives_the_consoles_mask(console, sample):
    spinalseg.io.masks.write_volume(sample.scan, "scan é.nii")
    console(sample.verb, "scan é.nii", "-o", "console.nii", *sample.options)
    assert batch_line(sample.verb, "scan é.nii", "-o", "slicer.nii", *sample.options).returncode == 0
    assert Path("slicer.nii").read_bytes() == Path("console.nii").read_bytes()


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["canal", "none.nii", "-o", "m.nii"], 1, "does not exist"),
        (["canal"], 2, "usage"),
        (["batch", "cord", "none.nii", "-o", "out", "--jobs", 2], 0, "1 of 1"),
    ],
)
def test_the_batch_line_exits_with_the_commands_code(console, words, code, said):
    done = batch_line(*words)
    assert (done.returncode, said in done.stderr) == (code, True)
