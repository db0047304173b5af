"""Every tuned number of the sac's method. Each result's record repeats them as `method_settings`.

The numbers that define the classifier's input belong to the trained model, and are in `classifier.py`. A row is one
of its sections, 1.5 mm apart, and a pixel is 1 mm. The wall's sections lie 1 mm apart.
"""

from dataclasses import dataclass

from spinalseg.walks.settings import WALKS_SETTINGS, WalksSettings


@dataclass(frozen=True)
class ExtentSettings:
    """Whether there is a sac, and where it stops."""

    min_length_mm: int = 10
    """Less is refused."""
    min_probability: float = 0.75
    """The spine reader's, on average over the canal. Limbs and organs stay under it."""
    min_bright_share: float = 0.5
    """Of the rows, in which the classifier must find the fluid bright."""
    near_edge_mm: float = 5.0
    """An end this near the scan's edge runs on to it."""
    overshoot_mm: float = 9.0
    """Past the scan's edge, so that tilted sections still fill its last slice."""
    max_log_odds: float = 3.0
    """Of a row holding sac. It is bounded, so that no short stretch outweighs a long one."""
    usual_tip_mm: float = 35.0
    """Below L5-S1. Further down, a bright canal is ever more likely to be fat..."""
    tip_spread_mm: float = 12.0
    """...by one unit of log-odds over this length."""
    highest_tip_mm: float = 25.0
    """Above L5-S1. A sac that seems to end higher is more likely blocked or hidden."""
    click_reach_mm: float = 16.0
    """A point this near the line that was found pulls the wall. One further off moves the line."""


@dataclass(frozen=True)
class WalkSettings:
    """The seeds and the edge weights of the random walks."""

    fluid_quantile: float = 0.85
    """Of the values in the sac, where the rest is cord and roots. It gives the fluid's brightness."""
    fluid_rows: int = 21
    """That brightness is steadied over more rows than a narrowing is long."""
    edge: float = 0.25
    """Of the fluid's brightness. A step of this size starts to hold a walker back."""
    surely_inside: float = 0.9
    """The classifier's probability for a foreground seed..."""
    surely_outside: float = 0.15
    """...and for a background seed."""
    core_px: int = 3
    """Pieces further than this from the middle are root sleeves."""
    gap_reach_px: int = 5
    """Where the classifier sees no sac, the walker decides alone this far around the line."""
    click_reach_px: int = 3
    """It does so this far around a user's point too."""


@dataclass(frozen=True)
class WallSettings:
    """The dura, placed below voxel size."""

    rays: int = 40
    """About 1.3 mm apart at the wall."""
    reach_mm: float = 17.0
    """Half the widest sac."""
    step_mm: float = 0.5
    """Half of the classifier's pixels."""
    centre_smoothing_mm: float = 1.5
    """Slight, so that the centre stays inside a narrowing that lies to one side."""
    ribbon_mm: float = 1.8
    """The fall of the signal is sought this far to each side of the walk's wall."""
    ribbon_step_mm: float = 0.3
    """Finer than the scan's voxels."""
    clear_fall: tuple[float, float] = (0.3, 0.6)
    """Of the fluid's brightness. A lesser fall counts for nothing, and a greater one in full.

    Where cord touches the wall, fluid from the next slice leaks into the signal, so the classifier does better there.
    """
    max_shift_mm: float = 0.9
    """A fall further off is the edge of a root."""
    stiffness: tuple[float, float] = (0.1, 0.002)
    """Along and around the sac. It is slight, since a stiff wall would round a narrowing off."""
    edge_slack_voxels: float = 0.3
    """A wall further past the last voxel's centre is outside the scan, and is carried on from its neighbours."""
    max_undone_slice_mm: float = 2.5
    """Thicker slices lose a waist for good, and undoing their blur only adds noise."""
    tip_mm: float = 5.0
    """The sac closes over this length."""
    core_mm: float = 2.0
    """The classifier's support is its mean probability this near the middle."""
    line_smoothing_mm: float = 4.0
    """Of the result's centre line."""


@dataclass(frozen=True)
class DoubtSettings:
    """When a stretch is doubted."""

    bridged_support: float = 0.5
    """Under this, the classifier saw no sac."""
    vague_wall_mm: float = 2.2
    """The mean width over which the classifier may be unsure of the wall."""
    vague_front_and_back_mm: float = 1.9
    """The same for the rays that give the front-to-back diameter."""
    front_and_back_deg: float = 20.0
    """Those rays lie this near the midline."""
    vague_length_mm: float = 2.0
    """Vagueness is averaged over this length, must last as long, and is doubted as far beyond."""
    edge_mm: float = 3.0
    """This near the scan's edge, the classifier is unsure only of where the scan ends."""
    taper_mm: float = 20.0
    """This near its tip, the sac is meant to fade."""
    max_area_mm2: float = 650.0
    """More than a wide sac at C1."""
    stray_cord_mm2: float = 6.0
    """Less cord outside the sac is two outlines disagreeing where the cord touches the dura."""
    stray_length_mm: int = 5
    """That area is averaged over this length, or over one slice if that is longer."""


@dataclass(frozen=True)
class SacSettings:
    """The settings of each step, in the order that the steps run."""

    extent: ExtentSettings = ExtentSettings()
    walk: WalkSettings = WalkSettings()
    shared: WalksSettings = WALKS_SETTINGS
    wall: WallSettings = WallSettings()
    doubts: DoubtSettings = DoubtSettings()


SAC_SETTINGS = SacSettings()
