"""Points that a user placed, wherever they came from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Array, Grid

MAX_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Points:
    """Labelled points: seeds, or discs. Make them with `Points.of` or `read_points`.

    Attributes
    ----------
    ras : numpy.ndarray
        A row of R, A and S in mm for each point.
    labels : tuple of str
        One for each point.

    Examples
    --------
    >>> points = spinalseg.Points.of([(0, 10, 20), (9, 10, 0)], ("inside", "outside"))
    >>> len(points), points.is_outside.tolist()
    (2, [False, True])
    """

    ras: Array  # (n, 3)
    labels: tuple[str, ...]

    @classmethod
    def of(cls, ras: ArrayLike, labels: tuple[str, ...] | None = None) -> Self:
        """Make points from coordinates.

        Parameters
        ----------
        ras : array_like
            R, A and S in mm, for one point or for each of many.
        labels : tuple of str, optional
            One for each point.

        Returns
        -------
        Points
            The checked points.

        Raises
        ------
        Refusal
            If a point is not three finite numbers, or there are over 1000.

        Examples
        --------
        >>> spinalseg.Points.of((0, 10, 20)).ras.shape
        (1, 3)
        """
        try:
            points = np.asarray(ras, float)
        except (ValueError, TypeError) as error:
            raise Refusal("Each point must be three numbers: R, A and S in mm.") from error
        if points.size and (points.ndim > 2 or points.shape[-1:] != (3,) or not np.isfinite(points).all()):
            raise Refusal("Each point must be three finite numbers: R, A and S in mm.")
        if points.size > 3 * MAX_POINTS:
            raise Refusal(f"There are {len(points)} points, over the limit of {MAX_POINTS}. A few are enough.")
        return cls(points.reshape(-1, 3), labels or ("",) * (points.size // 3))

    def __len__(self) -> int:
        return len(self.ras)

    def __add__(self, other: "Points") -> "Points":
        return Points(np.concatenate([self.ras, other.ras]), self.labels + other.labels)

    @property
    def is_outside(self) -> Array:
        """A canal point is an inside point unless its label starts with "out"."""
        return np.array([label.strip().lower().startswith("out") for label in self.labels], bool)

    @property
    def clicks(self) -> "Clicks":
        """The same points, sorted into inside and outside ones."""
        return Clicks(self.ras[~self.is_outside], self.ras[self.is_outside])


@dataclass(frozen=True, eq=False)
class Clicks:
    """Points that steer a wall: those that it must hold, and those that it must leave out. Both are (n, 3)."""

    inside_ras: Array
    outside_ras: Array

    def on(self, grid: Grid) -> tuple[Array, Array]:
        """The inside and the outside points as (i, j, k)."""
        return grid.to_ijk(self.inside_ras), grid.to_ijk(self.outside_ras)

    def record(self) -> dict[str, list[list[float]]]:
        """As a result's record gives them."""
        return {"inside_ras": self.inside_ras.tolist(), "outside_ras": self.outside_ras.tolist()}


NO_CLICKS = Clicks(np.empty((0, 3)), np.empty((0, 3)))


def describe(number: int, point_ras: Array) -> str:
    """A seed's name in a message to the user."""
    return f"Seed {number} (RAS {', '.join(f'{mm:.1f}' for mm in point_ras)})"


def require_in_image(points_ras: Array, grid: Grid) -> None:
    """A click on the outermost slice may round to just past it."""
    for index in np.flatnonzero(~grid.contains(points_ras, 0.5 + 0.6 / grid.spacing_mm)):
        raise Refusal(
            f"{describe(int(index) + 1, points_ras[index])} is outside the image. "
            "Check that the seeds belong to this scan, and that typed ones are RAS, not LPS."
        )
