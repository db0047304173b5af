"""Results as segments. Each keeps its fractions, discs and doubts in a hidden volume, which is saved with the scene."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Grid, Volume, binary
from spinalseg.measure.masks import with_edits
from spinalseg.results import AnnotatedMask
from spinalseg.scene.frames import Node, frame_from_local, in_world, local_affine, to_world
from spinalseg.spine.discs import Disc
from spinalseg.structures import STRUCTURES, Structure

FORMAT = 1
_SCAN_ROLE = "SpinalSeg.scan"
_SEGMENT, _STRUCTURE, _DOUBTS = "SpinalSeg.segment", "SpinalSeg.structure", "SpinalSeg.doubts"
_DISCS, _NOTICES = "SpinalSeg.discs", "SpinalSeg.notices"
_FRACTIONS_ROLE = "SpinalSeg.fractions"


@dataclass(frozen=True)
class Segment:
    node: Node  # The segmentation.
    id: str

    @property
    def stored(self) -> Node | None:
        """The hidden volume, if this segment is one of our results."""
        return next((each for each in _stored_results(self.node) if each.GetAttribute(_SEGMENT) == self.id), None)

    @property
    def doubts(self) -> list[Doubt]:
        """With their centres in the segmentation's own space."""
        return [Doubt(**each) for each in self._stored_list(_DOUBTS)]

    @property
    def discs(self) -> list[Disc]:
        """Those that were found with it, in the segmentation's own space."""
        return list(map(Disc.from_record, self._stored_list(_DISCS)))

    def _stored_list(self, attribute: str) -> list[Any]:
        """A scene of release 1.0 has no discs and no notices."""
        return json.loads(self.stored.GetAttribute(attribute) or "[]") if self.stored else []

    def annotated(self) -> AnnotatedMask:
        """As it is now, in the world, with its discs, doubts and notices."""
        return self._annotated(self.world_fractions()).with_places(lambda point: to_world(self.node, point))

    def in_frame(self) -> AnnotatedMask:
        """The same in its scan's frame, where no transform warps it."""
        local = self._required_fractions()
        return self._annotated(Volume(local.voxels, frame_from_local(self.node) @ local.ijk_to_ras))

    def _annotated(self, fractions: Volume) -> AnnotatedMask:
        """With its places in the scan's frame."""
        structure = STRUCTURES.get(self.stored.GetAttribute(_STRUCTURE)) if self.stored else None
        notices = tuple(self._stored_list(_NOTICES))
        known = AnnotatedMask(fractions, structure, tuple(self.discs), tuple(self.doubts), notices)
        return known.with_places(Grid((), frame_from_local(self.node)).to_ras)

    def mask(self) -> Volume | None:
        """As it is now, in the segmentation's own space. None if it is empty."""
        image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
        if not self.node.GetSegmentation().ContainsRepresentation("Binary labelmap"):
            self.node.CreateBinaryLabelmapRepresentation()
        if not self.node.GetBinaryLabelmapRepresentation(self.id, image) or image.IsEmpty():
            return None
        image.GetImageToWorldMatrix(matrix)
        voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]).T > 0
        mask = Volume(voxels, Grid((), slicer.util.arrayFromVTKMatrix(matrix)).shifted(image.GetExtent()[::2]))
        return mask.cropped(box) if (box := mask.occupied_box(margin=1)) else None

    def local_fractions(self) -> tuple[Volume | None, bool]:
        """The segment with its fractions where the user has left it alone, and whether it is the user's work."""
        mask, stored = self.mask(), self.stored
        if mask is None:
            return None, True
        if stored is None:
            return Volume(np.pad(mask.voxels, 2), mask.grid.shifted((-2, -2, -2))), True
        return with_edits(Volume(slicer.util.arrayFromVolume(stored).T, local_affine(stored)), mask)

    def world_fractions(self) -> Volume:
        return in_world(self._required_fractions(), self.node)

    def _required_fractions(self) -> Volume:
        fractions = self.local_fractions()[0]
        if fractions is None:
            raise Refusal("The segment is empty. Press Apply, or paint it.")
        return fractions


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
    return node.GetNodeReference(_SCAN_ROLE) or node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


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
        and segment.stored.GetNodeReference(_SCAN_ROLE) is scan
        and not segment.local_fractions()[1]
    ):
        segment = _add_segment(node, structure, scan)
    to_local = Grid((), np.linalg.inv(frame_from_local(scan)))
    local = Volume(mask.fractions.voxels, to_local.ijk_to_ras @ mask.fractions.ijk_to_ras)
    stored = segment.stored
    assert stored
    stored.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(local.ijk_to_ras))
    slicer.util.updateVolumeFromArray(stored, np.ascontiguousarray(local.voxels.T))
    record = mask.with_places(to_local.to_ras).record()
    for attribute, key in ((_DOUBTS, "doubts"), (_DISCS, "discs"), (_NOTICES, "notices")):
        stored.SetAttribute(attribute, json.dumps(record[key]))
    set_mask(segment, binary(local), local_affine(scan))
    return segment


def set_mask(segment: Segment, mask: Volume, scan_affine: np.ndarray) -> None:
    """Writes only the mask's own extent on the scan's voxels, so that a large scan costs no more than a small one."""
    first = np.rint(Grid((), scan_affine).to_ijk(mask.ijk_to_ras[:3, 3])).astype(int)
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
    node.SetNodeReferenceID(_SCAN_ROLE, scan.GetID())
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
    stored.SetAttribute("SpinalSeg.format", str(FORMAT))
    stored.SetAttribute(_SEGMENT, segment_id)
    stored.SetAttribute(_STRUCTURE, structure.key)
    stored.SetAttribute(_DOUBTS, "[]")
    slicer.mrmlScene.AddNode(stored).SetNodeReferenceID(_SCAN_ROLE, scan.GetID())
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
    slicer.mrmlScene.RemoveNode(node)
    _drop_orphans()
