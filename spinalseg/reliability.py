"""Which of a section's figures a scan's voxels are fine enough for."""

from dataclasses import dataclass
from typing import Self

from spinalseg.geometry.volume import Grid

COARSE_MM = 2.05  # Just over the 2 mm slices of many 3-D scans.
GOOD, UNRELIABLE = "good", "unreliable"


@dataclass(frozen=True)
class Reliability:
    """The voxels' size. A sagittal stack is coarse across, and fine from front to back."""

    across_mm: float
    deep_mm: float
    slice_mm: float

    @classmethod
    def of(cls, grid: Grid) -> Self:
        """From a scan's voxel sizes across, front to back and along the spine."""
        return cls(*grid.spacing_mm[list(grid.ras_order())].tolist())

    @property
    def of_area(self) -> str:
        """It holds for the right-left diameter, the eccentricity and the solidity too."""
        return GOOD if max(self.across_mm, self.deep_mm) < COARSE_MM else UNRELIABLE

    @property
    def of_diameter_ap(self) -> str:
        """How far the front-to-back diameter can be relied on."""
        return GOOD if self.deep_mm < COARSE_MM else UNRELIABLE

    @property
    def cells(self) -> dict[str, object]:
        """As every table gives it."""
        return {"area_reliability": self.of_area, "diameter_ap_reliability": self.of_diameter_ap}

    @property
    def notices(self) -> list[str]:
        """One if any figure is unreliable."""
        if self.of_area == GOOD:
            return []
        voxels = f"The voxels measure {self.across_mm:.1f} mm across and {self.deep_mm:.1f} mm from front to back"
        if self.of_diameter_ap == GOOD:
            return [f"{voxels}, so the area is unreliable, but the front-to-back diameter is good."]
        return [f"{voxels}, so the area and the diameters are unreliable."]
