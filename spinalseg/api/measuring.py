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
from spinalseg.results import Segmentation
from spinalseg.spine.discs import Disc, discs_from_points
from spinalseg.structures import CANAL, CORD, Structure

if TYPE_CHECKING:
    from spinalseg.measure.agreement import Agreement
    from spinalseg.measure.profile import Profile

MAX_CORD_MM2 = 110.0  # A mask of unknown kind is taken for a cord if its mean area is less. No canal is so narrow.


def measure_mask(
    mask: Mask, *, discs: Discs | None = None, canal: Mask | None = None, label: int | None = None
) -> Profile:
    """The profile of any mask, with the levels and the doubts that its result or its record holds.

    `discs` are the user's own, which win over those; `canal` adds the occupation ratio, which our own sac has anyway.
    """
    from spinalseg.measure import occupation
    from spinalseg.measure.profile import measure_profile

    own = load_mask(mask, label)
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
    return with_discs(profile, discs, own.discs)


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
    """A row of means for each vertebral level. Those of a cord come with the healthy range.

    `is_cord` is for a mask that does not say what it shows.
    """
    from spinalseg.measure.levels import level_rows

    return level_rows(profile, profile.structure if is_cord is None else CORD if is_cord else None)


def evaluate(mask: Mask, reference: Mask, *, name: str | None = None) -> Agreement:
    """Overlap and surface distances. The two may lie on different grids.

    The reference may be an RTSTRUCT, in which `name` picks the structure.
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
