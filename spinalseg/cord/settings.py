"""Every tuned number of the cord's method. Each result's record repeats them as `method_settings`.

The numbers that define the shapes and the networks' inputs belong to the trained model, and are in `shapes.py`,
`region.py` and `ribbon.py`. The search's pixels are 1 mm wide.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class StackSettings:
    """The copies of the scan that the steps work on."""

    surroundings_mm: float = 45.0
    """The scan is cropped to this far from the canal's line, which holds all that the region network reads."""
    max_turns_deg: tuple[float, float, float] = (25.0, 50.0, 50.0)
    """Between the voxels' axes and the patient's right, front and top. A more crooked scan is resampled."""
    resampled_voxel_mm: float = 0.9
    """About as fine as the scans that need it."""


@dataclass(frozen=True)
class ExtentSettings:
    """Whether there is a cord, and where it starts and stops."""

    min_seeds_apart_mm: float = 5.0
    """Nearer seeds give no direction."""
    min_cord_mm: int = 12
    """The spine reader must see this much cord..."""
    min_cord_share: float = 0.7
    """...or cord in this share of a shorter stretch."""
    min_probability: float = 0.75
    """The reader's, on average over the cord. Roots and marrow stay under it."""
    skull_slack_mm: float = 10.0
    """How far a seed may move the top outwards. The reader places it no better than this."""
    conus_slack_mm: float = 15.0
    """The same for the tip of the conus."""
    lost_slack_mm: float = 5.0
    """The same for an end that has no visible cause."""
    same_end_mm: float = 4.0
    """A seed this near the top or the tip counts as being there."""
    taper_mm: float = 20.0
    """Roots hide this much of the conus."""
    max_drift_mm: float = 1.5
    """How far the hidden part may leave its course in the canal."""
    seed_slack_px: int = 4
    """A click may miss the cord's middle by this much."""
    beside_presence: tuple[float, float] = (0.25, 0.9)
    """A seed is refused if the cord's presence is under the first there, and over the second on the canal's line."""


@dataclass(frozen=True)
class EnergySettings:
    """What a shape costs."""

    max_log_odds: float = 4.0
    """The region network's answers are bounded, so that no few pixels outweigh a shape."""
    core_px: tuple[int, int] = (5, 3)
    """Presence is the mean probability in a box that fits inside a small or flattened cord..."""
    presence_slack_px: int = 2
    """...and lies this near the point."""
    typical_area_px: float = 70.0
    """Scales the learned term to about 1 for each unit of log-odds."""
    learned_move_weight: float = 1.2
    """The cost of a slope of 45 degrees under the learned term. Less lets the path step aside at a lesion."""
    learned_shape_weight: float = 0.3
    """The cost of changing one shape weight by a step within 2 mm. It carries the shape past a lesion or a ghost."""
    strong_edge: float = 0.15
    """The threshold of the paper's Heaviside function, in probability for each pixel."""
    paper_move_weight: float = 0.03
    """The cost of a slope of 45 degrees under the paper's energy."""
    level_tolerance: float = 0.15
    """The logarithm of how far a pixel may pass the cord's own value, away from the fluid's, at no cost."""
    level_smoothing_mm: float = 10.0
    """The coil's sensitivity changes no faster than this."""
    dimmest_level: float = 0.01
    """Keeps ratios finite where there is no signal."""
    seed_core_mm: int = 3
    """This near a seed lies cord..."""
    seed_reach_mm: tuple[float, float] = (8.0, 6.5)
    """...and by this far to the side and to the front, its fluid."""
    seed_smoothing_px: float = 0.7
    """Keeps noise from passing for bright fluid."""
    bright_fluid_ratio: float = 1.12
    """Fluid this much brighter than the cord at any seed makes the cord the dark one. Noise in T1 stays under it."""


@dataclass(frozen=True)
class ArtefactSettings:
    """Signal voids and ghosts."""

    sac_radius_px: float = 7.0
    """A void darkens this much around the cord, which takes in the fluid..."""
    void_share: float = 0.4
    """...to this share of the signal above and below."""
    core_radius_px: float = 1.0
    """The cord itself must be dimmed too..."""
    dimmed_cord_share: float = 0.6
    """...to this share, or a narrowing that leaves no fluid would be taken for a void."""
    void_length_mm: float = 50.0
    """The longest void that is told from a coil's fading."""
    ghost_reach_px: int = 24
    """A ghost is sought this far to each side, which takes in the vertebra's detail."""
    ghost_smoothing_px: float = 0.7
    """Keeps noise from drowning that detail."""
    max_ghost_shift_px: int = 14
    """A further ghost lies outside the canal."""
    max_ghost_pixel_mm: float = 2.0
    """Along an axis with coarser voxels, their interpolation repeats as a ghost does."""
    ghost_peak: float = 0.24
    """In the autocorrelation. A ghost as strong as the image gives about 0.35, and anatomy seldom 0.2."""
    margin_mm: float = 2.0
    """An artefact is blended into slices this near."""


@dataclass(frozen=True)
class PathSettings:
    """Where the minimal path may run."""

    max_slope: float = 1.3
    """About 52 degrees to the slices' normal, as in a flexed neck."""
    max_move_mm: int = 16
    """From one slice to the next, however far apart they are."""
    seed_slack_mm: float = 4.5
    """The path passes this near each seed, so that the result does not hang on the click."""
    max_bow_mm: float = 36.0
    """From the straight line between two seeds, when there is nothing else to go by."""
    bow_at_seed_mm: float = 6.5
    """The same in the slices next to a seed."""
    canal_free_mm: float = 3.5
    """A cord lies about this near the canal's middle. Further off, the path pays..."""
    canal_reach_mm: float = 9.0
    """...and beyond this it may not go, since fat behind the canal can outscore a tapering cord."""
    shape_reach_mm: float = 8.0
    """The learned term is computed this far beyond where a shape's centre may be."""
    corridor_mm: int = 3
    """The 6-D search runs this far to each side of the mean shape's best track."""
    unsure_presence: tuple[float, float] = (0.5, 0.95)
    """A slice counts for nothing up to the first presence, and in full from the second."""
    bridge_weight: float = 0.1
    """In a slice that counts for nothing, the cost of each squared mm from the straight way across."""
    smoothing_mm: float = 4.0
    """Removes the steps of whole pixels and whole standard deviations from the path."""
    outline_waves: int = 3
    """Finer waves around a shape's outline are only its pixels."""
    min_radius_mm: float = 1.5
    """The model's extreme shapes can be smaller than any cord."""


@dataclass(frozen=True)
class OutlineSettings:
    """The refinement of the path's outline."""

    settled_mm: float = 0.06
    """A section has settled when a pass moves its outline less than this on average..."""
    max_passes: int = 6
    """...which takes about three passes in thin slices, and up to this many in thick ones or in a lesion."""
    sharp_edge_mm: float = 0.2
    """An edge that the network places this surely counts in full."""
    weight_power: float = 2.0
    """A vaguer edge counts less, by this power of its vagueness."""
    path_weight: float = 0.001
    """Of the path's own shape, beside an edge that counts in full."""
    stiffness_along: float = 1.0
    """For sections 1 mm apart."""
    last_stiffness_along: float = 0.3
    """The same once the edge is placed. More would round a compression off."""
    stiffness_around: float = 0.004
    """Keeps roots out, but lets a disc dent the cord."""


@dataclass(frozen=True)
class EdgeSettings:
    """The outline's last step, onto the steepest slope."""

    blur_px: float = 0.8
    """Without any blur, the slope is steepest wherever two voxels happen to meet."""
    max_blur_mm: float = 1.0
    """More would reach across a small cord."""
    smoothing_along_mm: float = 1.5
    """Steadies the slope against noise..."""
    smoothing_rays: float = 0.8
    """...as does this, around the cord."""
    step_mm: float = 0.3
    """Finer than any scan's voxels."""
    steps: int = 8
    """To each side of the outline."""
    window_mm: float = 0.5
    """Of the mean shift that climbs to the slope's peak..."""
    iterations: int = 5
    """...which is enough on a sharp edge. On a blurred one it stops short, and the network keeps a say."""
    max_shift_mm: float = 0.7
    """A slope further off is another edge."""
    max_shrinkage_mm: float = 0.3
    """The most that is added back for the blur."""
    clear_quantile: float = 0.75
    """Of a section's rays. It gives the strength of an edge against fluid."""
    clear_strength: tuple[float, float] = (0.15, 0.65)
    """Of that strength. A weaker edge moves nothing, and a stronger one moves the outline in full."""
    detail_share: float = 0.3
    """Of the moves that change neither the area nor the flatness. The network places such detail better."""


@dataclass(frozen=True)
class DoubtSettings:
    """When a stretch is doubted. The limits were set on scans that were spoiled on purpose."""

    sure_presence: float = 0.9
    """Under this, the region network is unsure, and the slice no longer counts in full for the path."""
    vague_edge_mm: float = 0.28
    """Over this, on average around a section, the outline network is unsure."""
    blurred_edge_mm: float = 3.0
    """A wider edge is blurred, as by motion. The networks stay sure of such an edge, and misplace it."""
    blurred_edge_px: float = 3.0
    """The same in pixels, where they are larger than 1 mm. The notice on thick slices speaks for those."""
    off_edge_mm: float = 1.2
    """An unrefined outline is doubted this far from the edge that the network sees."""
    vague_length_mm: float = 2.0
    """These are averaged over this length, and doubted as far beyond."""
    area_mm2: tuple[float, float] = (18.0, 135.0)
    """From a wasted thoracic cord to a large cervical one."""
    area_in_usual: tuple[float, float] = (0.75, 1.25)
    """Of the median area nearby."""
    usual_length_mm: int = 41
    """About two vertebrae."""
    conus_mm: float = 30.0
    """Over this length the cord is meant to shrink."""


@dataclass(frozen=True)
class CordSettings:
    """The settings of each step, in the order that the steps run."""

    stack: StackSettings = StackSettings()
    extent: ExtentSettings = ExtentSettings()
    energy: EnergySettings = EnergySettings()
    artefacts: ArtefactSettings = ArtefactSettings()
    path: PathSettings = PathSettings()
    outline: OutlineSettings = OutlineSettings()
    edge: EdgeSettings = EdgeSettings()
    doubts: DoubtSettings = DoubtSettings()
    line_smoothing_mm: float = 4.0
    """Of the result's centre line."""


CORD_SETTINGS = CordSettings()
