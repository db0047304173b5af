"""Volumes and points under Slicer's transforms.

A node's frame is the world if its transforms are linear, since an affine can carry those exactly.
Under a warp it is the node's own space: the methods work there, and the results take on the same warp.
"""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from spinalseg.errors import Refusal
from spinalseg.geometry.affines import transformed
from spinalseg.geometry.points import Points
from spinalseg.geometry.resample import world_grid
from spinalseg.geometry.volume import Array, Grid, Volume

Node = Any
SCAN_ROLE = "SpinalSeg.scan"
MAX_LINEAR_ERROR_MM = 0.05  # Slicer puts an ordinary DICOM scan under a warp for errors of a fiftieth of this.
SAMPLES = (5, 5, 37)  # Along i, j and k. Such a warp moves whole slices.


def is_warped(node: Node) -> bool:
    """Whether the node lies under a transform that is not linear."""
    return _linear_part(node) is None


def frame_from_local(node: Node) -> Array:
    """The affine from the node's own space to its frame. Under a warp the two are the same."""
    matrix = _linear_part(node)
    return np.eye(4) if matrix is None else matrix


def _linear_part(node: Node) -> Array | None:
    """The node's transforms as one affine, or None if none comes near enough to them anywhere in its scan."""
    parent, matrix = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent is None or parent.IsTransformToWorldLinear():
        slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
        return slicer.util.arrayFromVTKMatrix(matrix)
    scan = node.GetNodeReference(SCAN_ROLE) or node
    if not scan.IsA("vtkMRMLVolumeNode") or scan.GetImageData() is None:
        return None
    ijk = np.meshgrid(*(np.linspace(0, n - 1, count) for n, count in zip(scan.GetImageData().GetDimensions(), SAMPLES)))
    local = transformed(local_affine(scan), np.reshape(ijk, (3, -1)).T)
    world, padded = _through(_to_world(parent), local), np.column_stack([local, np.ones(len(local))])
    fitted = np.linalg.lstsq(padded, world, rcond=None)[0]
    return np.vstack([fitted.T, (0, 0, 0, 1)]) if abs(padded @ fitted - world).max() < MAX_LINEAR_ERROR_MM else None


def to_world(node: Node, points: Array) -> Array:
    """Points of the node's frame, moved by any warp that it lies under."""
    return _through(_warp(node), points)


def to_frame(node: Node, points_world: Array) -> Array:
    """The way back from `to_world`."""
    return _through(_warp(node).GetInverse(), points_world)


def _warp(node: Node) -> Any:
    return _to_world(node.GetParentTransformNode() if is_warped(node) else None)


def _to_world(parent: Node | None) -> Any:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, None, transform)
    return transform


def _through(transform: Any, points: Array) -> Array:
    given, moved = vtk.vtkPoints(), vtk.vtkPoints()
    given.SetData(numpy_to_vtk(np.array(points, float).reshape(-1, 3), deep=True))
    moved.SetDataTypeToDouble()
    transform.TransformPoints(given, moved)
    return vtk_to_numpy(moved.GetData()).reshape(np.shape(points)).copy()


def local_affine(volume_node: Node) -> Array:
    """A volume node's affine from voxels to its own space, before any transform."""
    matrix = vtk.vtkMatrix4x4()
    volume_node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def read_scan(node: Node) -> Volume:
    """A copy in the node's frame, which stays valid if the node is deleted while we work."""
    if node is None or node.GetImageData() is None:
        raise Refusal("There is no scan, or it holds no image. Load a scan and select it.")
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        raise Refusal(f"{node.GetName()} is a label map, not a scan. Select the scan that it was drawn on.")
    if node.GetImageData().GetNumberOfScalarComponents() > 1:
        raise Refusal(f"{node.GetName()} is a colour image or a time series. Select a single grey 3-D volume.")
    affine = frame_from_local(node) @ local_affine(node)
    Grid(node.GetImageData().GetDimensions(), affine).require_within_limits()
    return Volume(slicer.util.arrayFromVolume(node).copy().T, affine)


def add_scan(volume: Volume, name: str) -> Node:
    """Adds a volume to the scene, under a name that is not yet taken."""
    return slicer.util.addVolumeFromArray(
        np.ascontiguousarray(volume.voxels.T), volume.ijk_to_ras, slicer.mrmlScene.GenerateUniqueName(name)
    )


def read_points(markups: Node | None, volume_node: Node | None = None) -> Points:
    """In the volume's frame, or else the world. Unset points, and the preview under the mouse, are left out."""
    if markups is None:
        return Points.of([])
    rows = [
        row
        for row in range(markups.GetNumberOfControlPoints())
        if markups.GetNthControlPointPositionStatus(row) == markups.PositionDefined
    ]
    world = np.array([tuple(markups.GetNthControlPointPositionWorld(row)) for row in rows])
    return Points.of(
        to_frame(volume_node, world) if volume_node else world,
        tuple(markups.GetNthControlPointLabel(row) for row in rows),
    )


def in_world(local: Volume, node: Node) -> Volume:
    """Fractions given in a node's own space, as they lie in the world."""
    if not is_warped(node):
        return Volume(local.voxels, frame_from_local(node) @ local.ijk_to_ras)
    inside = local.grid.to_ras(np.argwhere(local.voxels > 0))
    spacing_mm = local.grid.spacing_mm
    grid = world_grid(
        to_world(node, inside[:: len(inside) // 2000 + 1]),
        float(np.clip(spacing_mm.min(), 0.5, 1)),
        spacing_mm.max() + 4,
    )
    places = to_frame(node, grid.to_ras(np.indices(grid.shape).reshape(3, -1).T))
    return Volume(local.sample(places, 0).reshape(grid.shape), grid.ijk_to_ras)


def set_points(markups: Node, points_world: Points) -> None:
    """Replaces all the points of a list."""
    with slicer.util.NodeModify(markups):
        markups.RemoveAllControlPoints()
        for place, label in zip(points_world.ras.tolist(), points_world.labels):
            markups.SetNthControlPointLabel(markups.AddControlPointWorld(place), label)
