"""Reads a clinic's own RTSTRUCT."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image, ImageDraw
from pydicom.dataset import Dataset
from pydicom.uid import RTStructureSetStorage

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Grid, Volume
from spinalseg.io.lps import flip_lps

SPLITS = 8  # Each pixel is drawn as this many cells across.
FLAT_WITHIN_VOXELS = 0.2


def read_structure_set(path: Path) -> Dataset:
    """Reads an RTSTRUCT. Any other file is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom's quote values, which can name the patient.
            found = pydicom.dcmread(path, force=True)
            if found.get("SOPClassUID") != RTStructureSetStorage:
                raise Refusal(f"{path} is not an RTSTRUCT. Give the structure set that the planning system exported.")
            if "RTROIObservationsSequence" not in found:  # It follows the contours, so a cut file lacks it.
                raise ValueError
            structure_names_in(found)
            return found
    except Refusal:
        raise
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror or 'it is cut short'}. Check the file.") from error
    except Exception as error:  # pydicom has many ways to fail.
        raise Refusal(f"{path} is truncated or damaged. Export it again.") from error


def structure_names_in(structures: Dataset) -> dict[int, str]:
    """By ROI number."""
    return {int(each.ROINumber): str(each.get("ROIName", "")) for each in structures.get("StructureSetROISequence", [])}


def read_structure(path: Path, name: str | None, hint: str, grid: Grid) -> Volume:
    """One structure as fractions on a grid whose slices are parallel to its contours.

    Without a `name`, it is the set's only structure, or the only one with `hint` in its name that is no margin.
    """
    structures = read_structure_set(path)
    names = structure_names_in(structures)
    if name is not None:
        numbers = [number for number, each in names.items() if each.casefold() == name.strip().casefold()]
    else:
        numbers = [number for number, each in names.items() if hint in each.lower() and "prv" not in each.lower()]
        numbers = list(names) if len(names) == 1 else numbers
    if len(numbers) != 1:
        raise Refusal(f"Pick one structure of {path} with --name: {', '.join(names.values()) or 'it has none'}.")
    contours = [
        flip_lps(np.reshape(np.array(contour.ContourData, float), (-1, 3)))
        for roi in structures.get("ROIContourSequence", [])
        if roi.ReferencedROINumber == numbers[0]
        for contour in roi.get("ContourSequence", [])
        if contour.ContourGeometricType.startswith("CLOSED") and len(contour.ContourData) >= 9
    ]
    if not contours:
        raise Refusal(f"The structure {names[numbers[0]]} has no closed contours. Pick another with --name.")
    if grid.contains(np.concatenate(contours)).mean() < 0.5:
        raise Refusal(
            f"The structure {names[numbers[0]]} lies outside the mask's scan. Give that scan's structure set."
        )
    return _filled(contours, grid)


def _filled(contours_ras: list[Array], grid: Grid) -> Volume:
    """Each slice takes the nearest plane of contours within half their spacing. A contour inside another is a hole."""
    axis = int(np.argmin(sum(np.ptp(grid.to_ijk(each), axis=0) for each in contours_ras)))
    order = [*(each for each in range(3) if each != axis), axis]
    grid = Grid(tuple(grid.shape[each] for each in order), grid.ijk_to_ras[:, [*order, 3]])
    part = grid.part(grid.box_around(np.concatenate(contours_ras), 6.0))
    planes: dict[float, list[Array]] = defaultdict(list)
    for ijk in map(part.to_ijk, contours_ras):
        if np.ptp(ijk[:, 2]) > FLAT_WITHIN_VOXELS:
            raise Refusal(
                "The contours do not lie in the mask's slices. Give a mask that was made on the planning scan."
            )
        planes[round(float(ijk[:, 2].mean()), 1)].append(ijk[:, :2])
    heights, voxels = np.array(sorted(planes)), np.zeros(part.shape, np.float32)
    reach = max(np.diff(heights).min() if len(heights) > 1 else 1, 1) / 2
    for k in range(part.shape[2]):
        if abs((nearest := heights[abs(heights - k).argmin()]) - k) <= reach:
            voxels[..., k] = _shares(planes[nearest], part.shape[0], part.shape[1])
    return Volume(voxels, part.ijk_to_ras)


def _shares(polygons: list[Array], width: int, height: int) -> Array:
    inside = np.zeros((width * SPLITS, height * SPLITS), np.float32)
    for polygon in polygons:
        cells, picture = ((polygon + 0.5) * SPLITS).ravel().tolist(), Image.new("L", inside.shape)
        ImageDraw.Draw(picture).polygon(cells, fill=2, outline=1)  # The line's own cells are half inside.
        inside = abs(inside - np.asarray(picture).T / 2)
    return np.asarray(inside.reshape(width, SPLITS, height, SPLITS).mean((1, 3)))
