import numpy as np
import slicer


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
