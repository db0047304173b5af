"""Rigid registration of two visits around the cord, favouring neither."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.itk import to_itk
from spinalseg.geometry.resample import onto, regrid, world_grid
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.progress import Progress

VOXEL_MM = 1.5
REACH_MM = 24.0  # Takes in the vertebral bodies: the cord alone looks the same all along.
FINE_DETAIL_PX = 2.0
DETAIL_ALONE_DISCOUNT = 0.15


@dataclass(frozen=True, eq=False)
class Halfway:
    """Rigid 4 x 4 maps from each visit's world into the space midway between them."""

    from_first: Array
    from_second: Array
    match: float  # How alike the registered anatomy is in what differs between people, from -1 to 1.


@dataclass(frozen=True, eq=False)
class _Visit:
    line: CentreLine
    grid: Grid  # The scan's own.
    detail: Volume
    image: sitk.Image
    mask: sitk.Image


def register(scans: tuple[Volume, Volume], lines: tuple[CentreLine, CentreLine], progress: Progress) -> Halfway:
    """Registers each visit to the other and averages the two answers, so that swapping them swaps the result."""
    first, second = map(_prepared, scans, lines)
    progress.tick()
    forward = _optimised(first, second, progress)
    backward = _optimised(second, first, progress)
    middle = (first.line.points_ras.mean(0) + _apply(backward, second.line.points_ras.mean(0))) / 2
    forward = _between(forward, np.linalg.inv(backward), middle)
    half = _square_root(forward)
    return Halfway(
        half, np.linalg.inv(half), (_match(first, second, forward) + _match(second, first, np.linalg.inv(forward))) / 2
    )


def _prepared(scan: Volume, line: CentreLine) -> _Visit:
    """The detail around the cord, freed of the bias field."""
    part = scan.cropped(scan.grid.box_around(line.points_ras, REACH_MM + 12))
    grid = world_grid(line.points_ras, VOXEL_MM, REACH_MM + 6)
    voxels = onto(regrid(part, np.maximum(part.grid.spacing_mm, 1.2)), grid, outside=None).voxels
    voxels = ndimage.gaussian_filter(voxels, 0.6)
    detail = Volume(voxels / (ndimage.gaussian_filter(voxels, 15 / VOXEL_MM) + 0.02), grid.ijk_to_ras)
    on_line = np.ones(grid.shape, bool)
    on_line[tuple(np.rint(grid.to_ijk(line.points_ras)).astype(int).T)] = False
    near = ndimage.distance_transform_edt(on_line, VOXEL_MM) < REACH_MM
    near &= scan.grid.contains(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), 0)
    return _Visit(line, scan.grid, detail, to_itk(detail), to_itk(detail.with_voxels(near.astype(np.uint8))))


def _first_guess(fixed: _Visit, moving: _Visit) -> Array:
    """Slides the two straightened spines along each other, since the table's origin differs between visits."""
    offsets = np.arange(-REACH_MM, REACH_MM + 1, 3.0)
    rows = [
        visit.detail.sample(Sections.across(visit.line).points(offsets[None, 4:-4, None], offsets[None, None]))
        for visit in (fixed, moving)
    ]
    # What all sections share says nothing about the level.
    a, b = ((each - each.mean(0)).reshape(len(each), -1) for each in rows)
    products = (a / (np.linalg.norm(a, axis=1, keepdims=True) + 1e-6)) @ (
        b / (np.linalg.norm(b, axis=1, keepdims=True) + 1e-6)
    ).T
    shifts = np.arange(1 - len(a), len(b))
    matches = [products.diagonal(each).sum() / np.sqrt(len(products.diagonal(each)) + 20) for each in shifts]
    shift = int(shifts[np.argmax(matches)])
    here = np.arange(max(0, -shift), min(len(a), len(b) - shift))
    arms = [
        Sections.across(visit.line)[at]
        .points(np.array([[-10.0, 10, 0, 0]]), np.array([[0.0, 0, -10, 10]]))
        .reshape(-1, 3)
        for visit, at in ((fixed, here), (moving, here + shift))
    ]
    turn = Rotation.align_vectors(arms[1] - arms[1].mean(0), arms[0] - arms[0].mean(0))[0]
    return _rigid(turn, arms[0].mean(0), arms[1].mean(0))


def _optimised(fixed: _Visit, moving: _Visit, progress: Progress) -> Array:
    """The map from the fixed visit's world to the moving one's."""
    guess, centre = _first_guess(fixed, moving), fixed.line.points_ras.mean(0)
    transform = sitk.Euler3DTransform()
    transform.SetCenter(centre.tolist())
    transform.SetMatrix(guess[:3, :3].ravel().tolist(), 1e-6)
    transform.SetTranslation((_apply(guess, centre) - centre).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(fixed.mask)
    method.SetMetricMovingMask(moving.mask)
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentage(min(1.0, 80_000 / fixed.detail.voxels.size), seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 15, gradientMagnitudeTolerance=1e-9)
    method.SetOptimizerScales([30.0**2] * 3 + [1.0] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    method.SetNumberOfWorkUnits(1)  # Threads would add up in a changing order.
    for _ in range(3):  # In short runs, so that Cancel is heard.
        method.Execute(fixed.image, moving.image)
        progress.tick()
        if method.GetOptimizerIteration() < 15:
            break
    turn = Rotation.from_matrix(np.reshape(transform.GetMatrix(), (3, 3)))
    return _rigid(turn, centre, centre + transform.GetTranslation())


def _match(fixed: _Visit, moving: _Visit, to_moving: Array) -> float:
    """All necks correlate well as wholes, so this compares their fine detail, and their left-right asymmetry."""
    offsets = np.arange(-REACH_MM, REACH_MM + 1, VOXEL_MM)
    points = Sections.across(fixed.line)[::2].points(offsets[None, :, None], offsets[None, None])
    places = points, points @ to_moving[:3, :3].T + to_moving[:3, 3]
    is_shared = fixed.grid.contains(places[0], 0) & moving.grid.contains(places[1], 0)
    coverage = ndimage.gaussian_filter(is_shared * 1.0, FINE_DETAIL_PX) + 1e-6
    strips = [visit.detail.sample(place) for visit, place in zip((fixed, moving), places)]
    fine = np.array([each - ndimage.gaussian_filter(each * is_shared, FINE_DETAIL_PX) / coverage for each in strips])
    is_compared = is_shared & is_shared[:, ::-1]
    if is_compared.sum() < len(offsets):
        return 0.0
    detail, asymmetry = (np.corrcoef(each[:, is_compared])[0, 1] for each in (fine, fine - fine[:, :, ::-1]))
    # A scan that shows little but the cord, as diffusion does, has only noise for asymmetry.
    return float(np.nan_to_num(max((detail + asymmetry) / 2, detail - DETAIL_ALONE_DISCOUNT)))


def _apply(matrix: Array, point: Array) -> Array:
    return matrix[:3, :3] @ point + matrix[:3, 3]


def _rigid(turn: Rotation, start: Array, end: Array) -> Array:
    """Turns about `start`, and takes it to `end`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), end - turn.apply(start)
    return matrix


def _between(a: Array, b: Array, point: Array) -> Array:
    return _rigid(Rotation.from_matrix([a[:3, :3], b[:3, :3]]).mean(), point, (_apply(a, point) + _apply(b, point)) / 2)


def _square_root(matrix: Array) -> Array:
    half = np.eye(4)
    half[:3, :3] = Rotation.from_rotvec(Rotation.from_matrix(matrix[:3, :3]).as_rotvec() / 2).as_matrix()
    half[:3, 3] = np.linalg.solve(half[:3, :3] + np.eye(3), matrix[:3, 3])
    return half
