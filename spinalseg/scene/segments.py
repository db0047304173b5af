"""Results as segments. Each keeps its fractions, discs and doubts in a hidden volume, which is saved with the scene."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.affines import shifted, transformed, untransformed
from spinalseg.geometry.volume import Volume, binary
from spinalseg.measure.masks import with_edits
from spinalseg.results import AnnotatedMask, Origin
from spinalseg.scene.frames import SCAN_ROLE, Node, frame_from_local, in_world, local_affine, to_world
from spinalseg.spine.discs import Disc
from spinalseg.structures import STRUCTURES, Structure

FORMAT = 2  # Version 1 stores the rows of lists, not their words, and has no discs.
_SEGMENT, _STRUCTURE, _DOUBTS = "SpinalSeg.segment", "SpinalSeg.structure", "SpinalSeg.doubts"
_DISCS, _NOTICES = "SpinalSeg.discs", "SpinalSeg.notices"
_FORMAT, _CORRECTED = "SpinalSeg.format", "SpinalSeg.corrected"
_FRACTIONS_ROLE = "SpinalSeg.fractions"


@dataclass(frozen=True)
class Segment:
    """One segment of a segmentation node, with any result of ours that is stored behind it."""

    node: Node  # The segmentation.
    id: str

    @property
    def stored(self) -> Node | None:
        """The hidden volume, if this segment is one of our results."""
        return next((each for each in _stored_results(self.node) if each.GetAttribute(_SEGMENT) == self.id), None)

    @property
    def is_readable(self) -> bool:
        """False if a newer release made it."""
        return self.stored is None or int(self.stored.GetAttribute(_FORMAT)) <= FORMAT

    def _require_readable(self) -> None:
        if not self.is_readable:
            raise Refusal("This segment was made by a newer release. Upgrade SpinalSeg, or choose a new segmentation.")

    @property
    def doubts(self) -> list[Doubt]:
        """With their centres in the segmentation's own space."""
        return [Doubt(**each) for each in self._stored_list(_DOUBTS)]

    @property
    def discs(self) -> list[Disc]:
        """Those that were found with it, in the segmentation's own space."""
        return list(map(Disc.from_record, self._stored_list(_DISCS)))

    def world_discs(self) -> tuple[Disc, ...]:
        """Its discs where the views show them."""
        to_frame = frame_from_local(self.node)
        return tuple(
            replace(disc, ras=tuple(to_world(self.node, transformed(to_frame, disc.ras)).tolist()))
            for disc in self.discs
        )

    def _stored_list(self, attribute: str) -> list[Any]:
        """A scene of release 1.0 has no discs and no notices."""
        return json.loads(self.stored.GetAttribute(attribute) or "[]") if self.stored else []

    def annotated(self) -> AnnotatedMask:
        """As it is now, in the world, with its discs, doubts and notices."""
        known = self._local()
        moved = known.with_places(lambda point: to_world(self.node, transformed(frame_from_local(self.node), point)))
        return replace(moved, fractions=in_world(known.fractions, self.node))

    def in_frame(self) -> AnnotatedMask:
        """The same in its scan's frame, where no transform warps it."""
        known, affine = self._local(), frame_from_local(self.node)
        fractions = Volume(known.fractions.voxels, affine @ known.fractions.ijk_to_ras)
        return replace(known.with_places(partial(transformed, affine)), fractions=fractions)

    def _local(self) -> AnnotatedMask:
        fractions, is_edited = self.local_fractions()
        if fractions is None:
            raise Refusal("The segment is empty. Press Apply, or paint it.")
        if self.stored is None:
            return AnnotatedMask(fractions)
        return AnnotatedMask(
            fractions,
            STRUCTURES.get(self.stored.GetAttribute(_STRUCTURE)),
            tuple(self.discs),
            tuple(self.doubts),
            tuple(self._stored_list(_NOTICES)),
            origin=Origin.EDITED if is_edited or self.stored.GetAttribute(_CORRECTED) else Origin.AUTOMATIC,
        )

    def mask(self) -> Volume | None:
        """As it is now, in the segmentation's own space. None if it is empty."""
        image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
        if not self.node.GetSegmentation().ContainsRepresentation("Binary labelmap"):
            self.node.CreateBinaryLabelmapRepresentation()
        if not self.node.GetBinaryLabelmapRepresentation(self.id, image) or image.IsEmpty():
            return None
        image.GetImageToWorldMatrix(matrix)
        voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]).T > 0
        mask = Volume(voxels, shifted(slicer.util.arrayFromVTKMatrix(matrix), image.GetExtent()[::2]))
        return mask.cropped(box) if (box := mask.occupied_box(margin=1)) else None

    def local_fractions(self) -> tuple[Volume | None, bool]:
        """The segment with its fractions where the user has left it alone, and whether it is the user's work."""
        self._require_readable()
        mask, stored = self.mask(), self.stored
        if mask is None:
            return None, True
        if stored is None or stored.GetImageData() is None:  # A scene may be copied without its hidden volumes.
            return Volume(np.pad(mask.voxels, 2), mask.grid.shifted((-2, -2, -2))), True
        return with_edits(Volume(slicer.util.arrayFromVolume(stored).T, local_affine(stored)), mask)

    def world_fractions(self) -> Volume:
        """Its mask as it is now, where the views show it."""
        return self.annotated().fractions


def _stored_results(node: Node) -> list[Node]:
    found = (
        node.GetNthNodeReference(_FRACTIONS_ROLE, n) for n in range(node.GetNumberOfNodeReferences(_FRACTIONS_ROLE))
    )
    return [each for each in found if each and node.GetSegmentation().GetSegment(each.GetAttribute(_SEGMENT))]


def latest_segment(node: Node | None, structure: Structure) -> Segment | None:
    """Our newest result for the structure or else the one segment that is named or coded as it."""
    if node is None:
        return None
    if ours := [each for each in _stored_results(node) if each.GetAttribute(_STRUCTURE) == structure.key]:
        return Segment(node, ours[-1].GetAttribute(_SEGMENT))
    segments = {name: node.GetSegmentation().GetSegment(name) for name in node.GetSegmentation().GetSegmentIDs()}
    named = [
        name
        for name, each in segments.items()
        if each.GetName().lower().endswith(structure.key) or f"^{structure.snomed_code}^" in each.GetTerminology()
    ]
    return Segment(node, named[0]) if len(named) == 1 else None


def scan_of(node: Node) -> Node | None:
    """The scan that a segmentation was made on, if the scene says."""
    return node.GetNodeReference(SCAN_ROLE) or node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def put_segment(mask: AnnotatedMask, structure: Structure, scan: Node, node: Node | None) -> Segment:
    """Fills `node`, or a new segmentation. It replaces our last result for this scan only if nobody has edited that.

    The mask and its places are in the scan's frame.
    """
    scene = slicer.mrmlScene
    if not scene.IsNodePresent(scan) or (node and not scene.IsNodePresent(node)):
        raise Refusal("The scan or the segmentation was deleted during the run. Select them again.")
    if node and node.GetSegmentation().GetNumberOfSegments() and node.GetTransformNodeID() != scan.GetTransformNodeID():
        raise Refusal(f"{node.GetName()} lies under another transform than the scan. Choose a new segmentation.")
    _drop_orphans()
    node = node or scene.AddNewNodeByClass(
        "vtkMRMLSegmentationNode", scene.GenerateUniqueName(f"{scan.GetName()} {structure.key}")
    )
    if not node.GetSegmentation().GetNumberOfSegments():
        _attach(node, scan)
    segment = latest_segment(node, structure)
    if not (
        segment
        and segment.stored
        and segment.stored.GetNodeReference(SCAN_ROLE) is scan
        and not segment.local_fractions()[1]
    ):
        segment = _add_segment(node, structure, scan)
    to_local = np.linalg.inv(frame_from_local(scan))
    local = Volume(mask.fractions.voxels, to_local @ mask.fractions.ijk_to_ras)
    stored = segment.stored
    assert stored
    stored.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(local.ijk_to_ras))
    slicer.util.updateVolumeFromArray(stored, np.ascontiguousarray(local.voxels.T))
    record = mask.with_places(partial(transformed, to_local)).record()
    for attribute, key in ((_DOUBTS, "doubts"), (_DISCS, "discs"), (_NOTICES, "notices")):
        stored.SetAttribute(attribute, json.dumps(record[key]))
    stored.SetAttribute(_CORRECTED, None if mask.origin is Origin.AUTOMATIC else "yes")
    set_mask(segment, binary(local), local_affine(scan))
    return segment


def set_mask(segment: Segment, mask: Volume, scan_affine: np.ndarray) -> None:
    """Writes only the mask's own extent on the scan's voxels, so that a large scan costs no more than a small one."""
    first = np.rint(untransformed(scan_affine, mask.ijk_to_ras[:3, 3])).astype(int)
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(scan_affine))
    image.SetExtent(*np.column_stack([first, first + mask.grid.shape - 1]).ravel().tolist())
    image.GetPointData().SetScalars(numpy_to_vtk(mask.voxels.T.ravel(), deep=True))
    # On a layer that it shares, writing one segment would erase the others where they overlap.
    segment.node.GetSegmentation().SeparateSegmentLabelmap(segment.id)
    slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(image, segment.node, segment.id)


def _attach(node: Node, scan: Node) -> None:
    # The transform comes first: without it, the reference geometry would apply the scan's twice.
    node.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    node.SetNodeReferenceID(SCAN_ROLE, scan.GetID())
    node.CreateDefaultDisplayNodes()
    put_beside(node, scan)


def put_beside(node: Node, scan: Node) -> None:
    """In the same folder of the data tree."""
    tree = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)
    scan_item, item = (
        tree.GetItemByDataNode(each) or tree.CreateItem(tree.GetSceneItemID(), each) for each in (scan, node)
    )
    tree.SetItemParent(item, tree.GetItemParent(scan_item))


def _add_segment(node: Node, structure: Structure, scan: Node) -> Segment:
    segmentation = node.GetSegmentation()
    names = {segmentation.GetNthSegment(n).GetName() for n in range(segmentation.GetNumberOfSegments())}
    name = next(each for n in range(1, len(names) + 2) if (each := structure.name + f" {n}" * (n > 1)) not in names)
    segment_id = segmentation.AddEmptySegment("", name, [channel / 255 for channel in structure.colour])
    segmentation.GetSegment(segment_id).SetTerminology(structure.terminology)
    stored = slicer.vtkMRMLScalarVolumeNode()
    stored.SetName(slicer.mrmlScene.GenerateUniqueName(f"{node.GetName()} fractions"))
    stored.SetHideFromEditors(True)
    stored.SetAttribute(_FORMAT, str(FORMAT))
    stored.SetAttribute(_SEGMENT, segment_id)
    stored.SetAttribute(_STRUCTURE, structure.key)
    stored.SetAttribute(_DOUBTS, "[]")
    slicer.mrmlScene.AddNode(stored).SetNodeReferenceID(SCAN_ROLE, scan.GetID())
    node.AddNodeReferenceID(_FRACTIONS_ROLE, stored.GetID())
    return Segment(node, segment_id)


def _drop_orphans() -> None:
    """The hidden volumes of segmentations that were deleted."""
    owners = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    for each in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if each.GetAttribute(_SEGMENT) and not any(
            owner.HasNodeReferenceID(_FRACTIONS_ROLE, each.GetID()) for owner in owners
        ):
            slicer.mrmlScene.RemoveNode(each)


def remove_segmentation(node: Node) -> None:
    """With its hidden volumes, and the discs, tables and plot that were made for it."""
    roles = [node.GetNthNodeReferenceRole(index) for index in range(node.GetNumberOfNodeReferenceRoles())]
    for role in (each for each in roles if each.startswith("SpinalSeg.") and each != SCAN_ROLE):
        if owned := node.GetNodeReference(role):
            slicer.mrmlScene.RemoveNode(owned)
    slicer.mrmlScene.RemoveNode(node)
    _drop_orphans()
