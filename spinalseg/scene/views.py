"""Showing results. Without a main window there are no views, and these do what they can."""

import numpy as np
import slicer

from spinalseg.geometry.centreline import CentreLine
from spinalseg.scene.frames import Node, to_world
from spinalseg.scene.segments import put_beside

_CURVE_ROLE = "SpinalSeg.centreLine"
CURVE_STEP_MM = 10
AROUND_MM = 35.0


def show_scan(scan: Node) -> None:
    """Shows the whole scan in the slice views."""
    slicer.util.setSliceViewerLayers(background=scan, fit=True)


def jump_to(point_world: np.ndarray) -> None:
    """Centres the slice views on a point."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*map(float, point_world), True)


def show_result(segmentation: Node, scan: Node, line: CentreLine) -> None:
    """`line` is in the scan's frame."""
    segmentation.CreateClosedSurfaceRepresentation()
    slicer.util.setSliceViewerLayers(background=scan)
    points_world = to_world(scan, line.points_ras)
    jump_to(points_world[len(points_world) // 2])
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        _zoom(view, points_world)
    layout = slicer.app.layoutManager()
    for index in range(layout.threeDViewCount if layout else 0):
        layout.threeDWidget(index).threeDView().resetFocalPoint()


def _zoom(view: Node, points_world: np.ndarray) -> None:
    """A view along the spine shows all of it, and a view across it shows its surroundings."""
    plane, (width_mm, height_mm, depth_mm) = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()), view.GetFieldOfView()
    offsets = abs((points_world - plane[:3, 3]) @ plane[:3, :3]).max(0)
    wanted_mm = 2 * (AROUND_MM + offsets[:2] * (offsets.argmax() != 2))
    zoom = float(max(wanted_mm / (width_mm, height_mm)))
    view.SetFieldOfView(width_mm * zoom, height_mm * zoom, depth_mm)


def put_centre_line(segmentation: Node, scan: Node, line: CentreLine) -> Node:
    """A locked curve that belongs to the segmentation, and is redrawn by later runs."""
    curve = segmentation.GetNodeReference(_CURVE_ROLE)
    if curve is None:
        curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", f"{segmentation.GetName()} centre line")
        curve.CreateDefaultDisplayNodes()
        curve.GetDisplayNode().SetPropertiesLabelVisibility(False)
        curve.GetDisplayNode().SetGlyphScale(1.0)
        curve.SetLocked(True)
        segmentation.SetNodeReferenceID(_CURVE_ROLE, curve.GetID())
        put_beside(curve, scan)
    curve.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    distances = np.linspace(0, line.length_mm, int(line.length_mm / CURVE_STEP_MM) + 2)
    slicer.util.updateMarkupsControlPointsFromArray(curve, to_world(scan, line.at(distances)), world=True)
    return curve
