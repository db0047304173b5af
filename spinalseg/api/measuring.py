"""Measures a mask, or compares it with a reference."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from spinalseg.api.inputs import Mask, Seeds, load_fractions, load_points, read_volume
from spinalseg.geometry.volume import Volume
from spinalseg.io.files import split_name
from spinalseg.structures import CANAL, CORD

if TYPE_CHECKING:
    from spinalseg.measure.agreement import Agreement
    from spinalseg.measure.profile import Profile


def measure_mask(
    mask: Mask, *, discs: Seeds | Volume | None = None, canal: Mask | None = None, label: int | None = None
) -> Profile:
    """The profile of any mask. `discs` adds levels and the distance from C2-C3; `canal` adds the occupation ratio."""
    from spinalseg.measure import levels, narrowing
    from spinalseg.measure.profile import measure_profile

    fractions = load_fractions(mask, label)
    profile = measure_profile(fractions)
    if canal is not None:
        profile = profile.with_columns(
            occupation_ratio=narrowing.occupation_ratio(fractions, profile, load_fractions(canal))
        )
    if isinstance(discs, str | os.PathLike) and split_name(Path(discs))[1] in (".nii", ".nii.gz", ".nrrd"):
        discs = read_volume(discs)
    if isinstance(discs, Volume):
        return levels.with_levels(profile, levels.discs_from_image(discs, profile))
    return profile if discs is None else levels.with_levels(profile, levels.discs_from_points(load_points(discs)))


def per_level(profile: Profile, is_cord: bool) -> list[dict[str, object]]:
    """A row of means for each vertebral level. Those of a cord come with the healthy range."""
    from spinalseg.measure.levels import level_rows

    return level_rows(profile, CORD if is_cord else CANAL)


def evaluate(mask: Mask, reference: Mask) -> Agreement:
    """Overlap and surface distances. The two may lie on different grids."""
    from spinalseg.measure.agreement import compare

    return compare(load_fractions(mask), load_fractions(reference))
