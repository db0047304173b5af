import numpy as np
import slicer

from spinalseg.scene import frames


def add_points(points):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    slicer.util.updateMarkupsControlPointsFromArray(node, np.array(points, float))
    return node


def segment_array(segment, scan):
    """As Slicer itself exports it."""
    return slicer.util.arrayFromSegmentBinaryLabelmap(segment.node, segment.id, scan).T.copy()


def view_centre(host):
    return np.array([host.layout.slices["Red"].node.GetSliceToRAS().GetElement(row, 3) for row in range(3)])


def contents():
    """What a user would see in the scene."""
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes() if node.IsA("vtkMRMLStorableNode"))


def opened(host, verb, volume=None):
    scan = volume and frames.add_scan(volume, "scan")
    panel = host.open("SpinalCanalSeg" if verb == "canal" else "SpinalCordPath").panel
    if scan:
        slicer.util.setSliceViewerLayers(background=scan, fit=True)
    return panel, panel.ui


def place(host, button, *points, view="Yellow"):
    host.click(button)
    for point in points:
        host.layout.slices[view].click(point)
