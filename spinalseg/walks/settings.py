"""The tuned numbers that the canal's and the sac's walks share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CascadeSettings:
    """The medial line, and when the walks stop."""

    max_turn_deg: float = 30.0
    """The paper's limit for the medial line..."""
    turn_span_slices: int = 2
    """...over its 4 mm."""
    tangent_span_slices: int = 6
    """A Bezier bridge leaves a segment in the direction of this many of its last points."""
    medoid_tie_factor: float = 1.15
    """Points this near the least sum of distances are averaged. The lattice's zigzags would fail the turn test."""
    line_smoothing_mm: float = 5.0
    """Removes the medoids' jitter from slice to slice."""
    min_sd_in_edges: float = 0.2
    """The least spread of the line's values. A very clean scan would otherwise admit no virtual point."""
    settled_growth: float = 1.25
    """The cascade stops when the line is stable and the foreground seeds have grown by less than this factor."""
    max_walks: int = 6
    """The paper needed four."""


@dataclass(frozen=True)
class ClickSettings:
    """How a user's point bends a wall."""

    margin_mm: float = 1.2
    """The wall passes this far beyond the point, so that its voxel changes sides."""
    reach_mm: tuple[float, float] = (3.0, 20.0)
    """From the line. A point that is nearer or further steers the line and not the wall."""
    easing_along_mm: float = 5.0
    """The bend is 1 mm less at this distance along the wall..."""
    easing_around_mm: float = 2.8
    """...and at this distance around it."""


@dataclass(frozen=True)
class WalksSettings:
    """A part of the canal's settings and of the sac's."""

    cascade: CascadeSettings = CascadeSettings()
    clicks: ClickSettings = ClickSettings()


WALKS_SETTINGS = WalksSettings()
