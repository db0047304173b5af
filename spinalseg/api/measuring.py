"""Measures a mask, or compares it with a reference."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from spinalseg.api.inputs import Discs, Mask, as_stored, load_mask, load_points, read_volume
from spinalseg.dicom.sources import is_dicom_input
from spinalseg.doubts import Doubt
from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Volume
from spinalseg.io.files import IMAGE_SUFFIXES, split_name
from spinalseg.results import AnnotatedMask, Segmentation
from spinalseg.spine.discs import Disc, discs_from_points
from spinalseg.structures import CANAL, CORD, Structure

if TYPE_CHECKING:
    from spinalseg.measure.agreement import Agreement
    from spinalseg.measure.profile import Profile

MAX_CORD_MM2 = 110.0  # A mask of unknown kind is taken for a cord if its mean area is less. No canal is so narrow.


def measure_mask(
    mask: Mask, *, discs: Discs | None = None, canal: Mask | None = None, label: int | None = None
) -> Profile:
    """Measure any mask of the cord, the sac or the canal, in true cross-sections every millimetre.

    Parameters
    ----------
    mask : path, Volume or Segmentation
        Whole voxels or fractions. Its result or its record also supplies discs and doubts.
    discs : path, Points, Volume or list of Disc, optional
        Your own discs, as labelled points or an image of levels. They win over those that were found.
    canal : path, Volume or Segmentation, optional
        A mask of the sac or the canal around this cord. It adds the column `occupation_ratio`.
    label : int, optional
        The value to measure in a label map.

    Returns
    -------
    Profile
        `profile[name]` is a column of docs/measures.md, `profile.mean(name)` its mean, `profile.rows()` the whole
        table and `profile.doubts` the doubts.

    Raises
    ------
    Refusal
        If the mask is empty, too short, a scan or a label map with no `label`, or if the discs do not lie along it.

    Examples
    --------
    >>> profile = spinalseg.measure_mask("demo/phantom-cord.seg.nrrd")
    >>> round(profile.mean("diameter_ap_mm"))
    8
    """
    own = load_mask(mask, label)
    return with_discs(profile_without_levels(own, canal), discs, own.discs)


def profile_without_levels(own: AnnotatedMask, canal: Mask | None) -> Profile:
    """The slow part of measuring a loaded mask, which moving a disc leaves as it is."""
    from spinalseg.measure import occupation
    from spinalseg.measure.profile import measure_profile

    profile = measure_profile(own.fractions)
    structure = own.structure or (CORD if profile.mean() < MAX_CORD_MM2 else None)
    notices = tuple(dict.fromkeys([*own.notices, *profile.reliability.notices]))
    profile = replace(profile, structure=structure, notices=notices).with_doubts(own.doubts)
    if canal is not None:
        outer = load_mask(canal)
        ratios = occupation.occupation_ratio(own.fractions, profile, outer.fractions)
        profile = _with_occupation(profile, ratios, outer.doubts, outer.structure or CANAL)
    elif own.cord_inside:
        ratios = occupation.occupation_of_sac(profile, own.cord_inside.sections)
        profile = _with_occupation(profile, ratios, own.cord_inside.doubts, CORD)
    return profile


def _with_occupation(profile: Profile, ratios: Array, doubts: Iterable[Doubt], other: Structure) -> Profile:
    """The ratio is only as good as the other structure's outline, so it brings those doubts with it."""
    renamed = [replace(doubt, reason=f"{doubt.reason} in the {other.key}") for doubt in doubts]
    return profile.with_columns(occupation_ratio=ratios).with_doubts(renamed)


def with_discs(profile: Profile, given: Discs | None, found: tuple[Disc, ...]) -> Profile:
    """The profile with levels, from the user's discs and those that were found."""
    from spinalseg.measure.levels import with_levels

    return with_levels(profile, [] if given is None else load_discs(given, profile), found)


def load_discs(discs: Discs, profile: Profile) -> list[Disc]:
    """From whatever users give. An image of levels is read along the profile's line."""
    if isinstance(discs, str | os.PathLike) and split_name(Path(discs))[1] in IMAGE_SUFFIXES:
        discs = read_volume(discs)
    if isinstance(discs, Volume):
        from spinalseg.measure.disc_images import discs_from_image

        return discs_from_image(discs, profile.line)
    if isinstance(discs, list | tuple) and discs and isinstance(discs[0], Disc):
        return list(discs)
    return discs_from_points(load_points(discs))  # type: ignore[arg-type]


def per_level(profile: Profile, is_cord: bool | None = None) -> list[dict[str, object]]:
    """Average a profile over each vertebra.

    Parameters
    ----------
    profile : Profile
        From `measure_mask`.
    is_cord : bool, optional
        Whether to give the healthy cord's range, for a mask that does not say what it shows.

    Returns
    -------
    list of dict
        A row for each level, from the top down. docs/measures.md defines the columns.

    Raises
    ------
    Refusal
        If the profile has too few discs to bound a level.

    Examples
    --------
    >>> profile = spinalseg.measure_mask("demo/phantom-cord.seg.nrrd", discs="demo/phantom-mr_discs.mrk.json")
    >>> "C3" in [row["level"] for row in spinalseg.per_level(profile)]
    True
    """
    from spinalseg.measure.levels import level_rows

    return level_rows(profile, profile.structure if is_cord is None else CORD if is_cord else None)


def evaluate(mask: Mask, reference: Mask, *, name: str | None = None) -> Agreement:
    """Compare a mask with a reference. The two may lie on different grids.

    Parameters
    ----------
    mask : path, Volume or Segmentation
        The mask to judge.
    reference : path, Volume or Segmentation
        Another mask, or a DICOM RTSTRUCT.
    name : str, optional
        Which structure of an RTSTRUCT to use.

    Returns
    -------
    Agreement
        With `dice`, `jaccard`, `jaccard_pve`, `area_similarity`, `mean_surface_mm`, `hausdorff95_mm` and
        `hausdorff_mm`.

    Raises
    ------
    Refusal
        If either is empty or cannot be read, if they lie far apart, or if the structure set has no such structure.

    Examples
    --------
    >>> cord = spinalseg.segment_cord("demo/phantom-mr.nii.gz")
    >>> spinalseg.evaluate(cord, "demo/phantom-cord.seg.nrrd").dice > 0.9
    True
    """
    from spinalseg.measure.agreement import compare

    if isinstance(reference, str | os.PathLike) and _is_structure_set(Path(reference)):
        from spinalseg.dicom.structure_sets import read_structure

        known = as_stored(mask)
        grid = mask.grid if isinstance(mask, Segmentation) else known.fractions.grid
        mask, reference = known, read_structure(Path(reference), name, (known.structure or CORD).key, grid)
    elif name is not None:
        raise Refusal("A name picks a structure of an RTSTRUCT, and the reference is not one. Leave it out.")
    return compare(load_mask(mask).fractions, load_mask(reference).fractions)


def _is_structure_set(path: Path) -> bool:
    if not (path.is_file() and is_dicom_input(path)) or path.suffix.lower() == ".zip":
        return False
    from spinalseg.dicom.frames import read_dataset

    try:
        return bool(read_dataset(path).get("Modality") == "RTSTRUCT")
    except Exception:  # The reader of images will say what is wrong with it.
        return False
