"""What the modules' Logic classes do: nodes in, the API, nodes out. The scene changes only once the work is done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import slicer

from spinalseg import api
from spinalseg.api.reporting import report_on_masks
from spinalseg.api.sac import around_cord, sac_in, sac_with_cord
from spinalseg.cord.method import EnergyName
from spinalseg.dicom.acquisition import read_acquisition, read_dicom_acquisition
from spinalseg.errors import Refusal
from spinalseg.geometry.affines import transformed, untransformed
from spinalseg.geometry.points import Points
from spinalseg.geometry.resample import onto
from spinalseg.geometry.volume import Volume
from spinalseg.measure.change import Change
from spinalseg.measure.profile import measure_profile
from spinalseg.measure.visits import Acquisition
from spinalseg.progress import ProgressCallback
from spinalseg.results import AnnotatedMask, Segmentation
from spinalseg.scan_samples import SAME_SCAN, agreement, take_scan_samples
from spinalseg.scene.frames import Node, frame_from_local, local_affine, read_points, read_scan, to_world
from spinalseg.scene.segments import Segment, latest_segment, put_segment, scan_of
from spinalseg.structures import CORD, Structure


@dataclass(frozen=True)
class Placed:
    """A result, and the segment that now shows it."""

    result: Segmentation
    segment: Segment


def _placed(result: Segmentation, scan: Node, segmentation: Node | None) -> Placed:
    return Placed(result, put_segment(result.annotated, result.structure, scan, segmentation))


def segment_canal(
    scan: Node,
    points: Node | None,
    segmentation: Node | None,
    refine: bool,
    model: str | None,
    progress: ProgressCallback | None,
) -> Placed:
    """Segments the canal, and puts it into the scene."""
    result = api.segment_canal(
        read_scan(scan), read_points(points, scan), refine=refine, model=model, progress=progress
    )
    return _placed(result, scan, segmentation)


class CordJobs:
    """Keeps the last scan's energy for as long as the scan stays the same, so that moving a point is quick."""

    def __init__(self) -> None:
        self._last: tuple[object, api.CordSession] | None = None

    def forget(self) -> None:
        """Frees the last scan."""
        self._last = None

    def segment(
        self,
        scan: Node,
        points: Node | None,
        segmentation: Node | None,
        energy: EnergyName,
        refine: bool,
        model: str | None,
        progress: ProgressCallback | None,
    ) -> Placed:
        """Segments the cord, and puts it into the scene."""
        session = self._session(scan, model, progress)
        seeds = None if points is None else read_points(points, scan)
        return _placed(session.segment(seeds, energy=energy, refine=refine, progress=progress), scan, segmentation)

    def add_sac(
        self,
        scan: Node,
        points: Node | None,
        segmentation: Node | None,
        model: str | None,
        progress: ProgressCallback | None,
    ) -> Placed:
        """The sac around the segmentation's cord. If it has none yet, the cord that the scan shows is added too."""
        session, seeds_ras = self._session(scan, model, progress), read_points(points, scan).ras
        if (drawn := latest_segment(segmentation, CORD)) and scan_of(drawn.node) is scan and drawn.mask():
            mask = drawn.in_frame().fractions
            on_voxels = onto(mask, session.grid.part_around(mask.grid), order=0)
            return _placed(around_cord(sac_in(session, seeds_ras, progress), on_voxels), scan, segmentation)
        sac = sac_with_cord(session, seeds_ras, progress)
        if sac.cord:
            segmentation = _placed(sac.cord, scan, segmentation).segment.node
        return _placed(sac, scan, segmentation)

    def _session(self, scan: Node, model: str | None, progress: ProgressCallback | None) -> api.CordSession:
        image = scan and scan.GetImageData()
        key = image and (scan.GetID(), image.GetMTime(), (frame_from_local(scan) @ local_affine(scan)).tobytes(), model)
        if self._last is None or self._last[0] != key:
            self._last = None  # Frees the old scan before the new one is read.
            self._last = key, api.CordSession(read_scan(scan), model=model, progress=progress)
        return self._last[1]


def write_report(
    scan: Node, segments: Mapping[Structure, Segment], discs: Node | None, path: str, notices: Sequence[str]
) -> str:
    """Of the segments as they are now, the outer one first. Returns the report's sentence."""
    masks = [replace(segment.in_frame(), structure=structure) for structure, segment in segments.items()]
    return report_on_masks(read_scan(scan), masks, path, read_points(discs, scan) or None, notices)


def measure_change(
    first: Node, second: Node, points: Node | None, model: str | None, progress: ProgressCallback | None
) -> Change:
    """Transforms are left out: the visits are registered here, and a warp would change the areas."""
    if first is second:
        raise Refusal("Both visits are the same scan. Select the later scan as the second visit.")
    scans = [Volume(read_scan(node).voxels, local_affine(node)) for node in (first, second)]
    seeds = read_points(points, first).ras
    local = untransformed(frame_from_local(first), seeds)
    acquisitions = _acquisition(first), _acquisition(second)
    return api.measure_change(
        scans[0], scans[1], local if len(local) else None, acquisitions=acquisitions, model=model, progress=progress
    )


def on_series(segment: Segment, scan: Node, discs: Node | None, series: Volume) -> tuple[AnnotatedMask, Points]:
    """The segment and the discs where the DICOM series has them, if the scan is that series.

    A user's transform has moved the scan away from its series, but one that corrects a gantry tilt has put it there.
    """
    local, from_frame = (
        Volume(read_scan(scan).voxels, local_affine(scan)),
        partial(untransformed, frame_from_local(scan)),
    )
    in_frame = segment.in_frame()
    fractions = Volume(in_frame.fractions.voxels, np.linalg.inv(frame_from_local(scan)) @ in_frame.fractions.ijk_to_ras)
    scan_samples = take_scan_samples(local, measure_profile(fractions).line)
    moved = scan_samples.copy()
    moved[:, :3] = to_world(scan, transformed(frame_from_local(scan), scan_samples[:, :3]))
    as_stored, as_shown = agreement(scan_samples, series), agreement(moved, series)
    if max(as_stored, as_shown) < SAME_SCAN:
        raise Refusal(f"{scan.GetName()} is another scan than this DICOM series. Choose the folder that it came from.")
    if as_stored < as_shown:
        return segment.annotated(), read_points(discs)
    points = read_points(discs, scan)
    return replace(in_frame.with_places(from_frame), fractions=fractions), replace(points, ras=from_frame(points.ras))


def dicom_files(scan: Node) -> list[Path]:
    """The slices that Slicer loaded, which may be only some of their series. None are known of any other scan."""
    names = [
        slicer.dicomDatabase.fileForInstance(uid) for uid in (scan.GetAttribute("DICOM.instanceUIDs") or "").split()
    ]
    return list(map(Path, names)) if all(name and Path(name).is_file() for name in names) else []


def _acquisition(scan: Node) -> Acquisition:
    if files := dicom_files(scan):
        return read_dicom_acquisition(files[0])
    name = scan.GetStorageNode() and scan.GetStorageNode().GetFileName()
    return read_acquisition(Path(name)) if name and Path(name).is_file() else Acquisition()
