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
from spinalseg.geometry.points import Points
from spinalseg.geometry.resample import world_grid
from spinalseg.geometry.volume import Array, Grid, Volume

Node = Any


def is_warped(node: Node) -> bool:
    parent = node.GetParentTransformNode()
    return bool(parent and not parent.IsTransformToWorldLinear())


def frame_from_local(node: Node) -> Array:
    matrix = vtk.vtkMatrix4x4()
    if not is_warped(node):
        slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(node.GetParentTransformNode(), None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def to_world(node: Node, points: Array) -> Array:
    return _through(_warp(node), points)


def to_frame(node: Node, points_world: Array) -> Array:
    return _through(_warp(node).GetInverse(), points_world)


def _warp(node: Node) -> Any:
    transform = vtk.vtkGeneralTransform()
    if is_warped(node):
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, transform)
    return transform


def _through(transform: Any, points: Array) -> Array:
    return np.array([transform.TransformPoint(point) for point in np.reshape(points, (-1, 3)).tolist()]).reshape(
        np.shape(points)
    )


def local_affine(volume_node: Node) -> Array:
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
    world, back = vtk.vtkPoints(), vtk.vtkPoints()
    world.SetData(numpy_to_vtk(grid.to_ras(np.indices(grid.shape).reshape(3, -1).T), deep=True))
    _warp(node).GetInverse().TransformPoints(world, back)
    return Volume(local.sample(vtk_to_numpy(back.GetData()), 0).reshape(grid.shape), grid.ijk_to_ras)


def add_points(points: Points, name: str, scan: Node) -> Node:
    """A new point list, from points in the scan's frame."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    for place, label in zip(to_world(scan, points.ras).tolist(), points.labels):
        node.SetNthControlPointLabel(node.AddControlPointWorld(place), label)
    return node
