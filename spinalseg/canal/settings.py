"""Every tuned number of the canal's method. Each result's record repeats them as `method_settings`.

The numbers that define the classifier's features belong to the trained model, and are in `features.py` and
`boosting.py`. A voxel or a slice here is one of the 2 mm grid. Sections lie 1 mm apart.
"""

from dataclasses import dataclass

from spinalseg.walks.settings import WALKS_SETTINGS, WalksSettings


@dataclass(frozen=True)
class DetectionSettings:
    """Whether the classifier has found a canal at all, and which way up the scan lies."""

    body_hu: float = -250.0
    """The features clip anything darker, so the classifier skips the air outside the body."""
    candidate_hu: tuple[float, float] = (-400.0, 1500.0)
    """No canal's contents are darker, even in streaks, or brighter, even with contrast."""
    pass_probabilities: tuple[float, float] = (0.35, 0.35)
    """What a voxel needs from each coarser tree to reach the next."""
    give_up_below: tuple[float, float, float] = (0.05, 0.1, 0.1)
    """For each tree's root. The deeper nodes, which cost most of the time, rescue under 1 % of the canal below this."""
    min_evidence: float = 5.0
    """Of the track, which gains up to 1 for each sure slice. Less is refused; scans with no spine stay under it."""
    clear_support: float = 0.8
    """A track with this mean probability needs no other orientation to be tried, if it is also long.

    A spine that faces backwards can reach 0.75.
    """
    long_share: float = 0.5
    """A track is long if it crosses this share of the scan's slices..."""
    long_slices: int = 60
    """...or this many, since a whole-body scan is mostly legs and head."""
    other_orientation_gain: float = 1.1
    """The header is believed unless another orientation has this many times the evidence."""


@dataclass(frozen=True)
class TrackSettings:
    """The one smooth chain of classified voxels. Support is the mean probability over a 6 mm square."""

    likely_probability: float = 0.5
    """Voxels over this bound the part of the scan that is searched."""
    least_cluster_share: float = 0.1
    """Of the largest cluster of such voxels, seen from above. Smaller ones are specks in ribs or bowel."""
    box_margin_voxels: int = 6
    """The track may fade out a little beyond the likely voxels, as it does in the sacrum."""
    sure_support: float = 0.72
    """The middle of a canal is nearly always above this, and marrow or airway seldom for long."""
    plausible_support: float = 0.36
    """Down to this, a track that is already found may continue."""
    unsure_loss: float = 0.15
    """Scales the loss in slices that are not sure, so that one streak does not halve the evidence."""
    implausible_loss: float = 0.6
    """The same for slices that are not plausible, so that a track crosses a short gap but not a pelvis."""
    move_cost: float = 0.025
    """For each squared voxel moved from one slice to the next."""
    max_move_voxels: int = 4
    """The sacral canal can lie this flat."""
    max_kink_deg: float = 42.0
    """A sharper turn through unsure slices leads to a hip or a femur."""
    kink_span_slices: int = 8
    """A turn is measured between the directions over this many slices on each side."""
    min_kink_span_slices: int = 3
    """Nearer to an end, the direction is too noisy to test."""
    kink_support_slices: int = 5
    """A turn stops the track only if one of this many slices around it is unsure."""
    smoothing_slices: float = 2.0
    """Removes the lattice's steps."""
    click_gain: float = 100.0
    """More than any stretch of evidence, so a user's point always wins."""
    anchor_gain: float = 10.0
    """Holds the track to its surest stretch, but yields to a click."""
    click_radius_voxels: float = 4.0
    """A click may lie anywhere in the canal, not only in its middle."""
    click_reach_slices: int = 3
    """A click also holds this many slices above and below, which gives the track a direction."""
    click_centring: float = 0.1
    """The gain lost for each voxel from the click, so that with no evidence the track runs through it."""
    veto_radius_voxels: float = 2.3
    """An outside point this near the track moves it. One further off moves only the wall."""


@dataclass(frozen=True)
class WalkSettings:
    """The seeds and the edge weights of the random walks."""

    seed_probability: float = 0.9
    """The paper's threshold for the first foreground seeds."""
    beta: float = 900.0
    """The paper's value in equation 1."""
    intensity_scale_hu: float = 3000.0
    """Beta applies to HU divided by this. It is fixed, since metal and padding change an image's own range."""
    bone_above_line_hu: float = 150.0
    """Voxels this much brighter than the medial line are bone, and so background."""
    band_voxels: int = 8
    """Bone leaves the canal open at discs and foramina, so the walk also stops this far from the line."""
    line_slack_voxels: int = 4
    """How far the medial line may lie from the track."""
    inherited_voxels: float = 2.5
    """Only this core is inherited as foreground, which keeps a leak through a foramen from feeding on itself."""
    inside_click_voxels: float = 1.0
    """The radius of the foreground seed at an inside point."""
    outside_click_voxels: float = 1.5
    """The radius of the background seed at an outside point."""
    outside_clearance_voxels: float = 3.0
    """The classifier's seeds are dropped this near an outside point."""


@dataclass(frozen=True)
class EndSettings:
    """Where the canal stops."""

    min_length_mm: int = 5
    """A shorter line has no direction."""
    edge_reach_mm: int = 44
    """The classifier fades near the scan's edge, so an end this near it runs on to it."""
    sacral_edge_reach_mm: float = 8.0
    """The sacral canal bends backwards, so a longer straight run would go into bone."""
    overshoot_mm: float = 20.0
    """Lets the scan's edge, and not our last plane, cut a tilted canal."""
    blocking_click_mm: float = 6.0
    """An outside point this near the way to the edge blocks it."""
    padding_below_hu: float = -300.0
    """Air that pads a scan is darker than this."""
    padding_reach_mm: float = 24.0
    """Padding reaches this far to each side. A metal streak blacks out the canal, but not the bone beside it."""
    padding_share: float = 0.8
    """Of the samples within that reach."""
    brain_heights_mm: tuple[int, ...] = (16, 24, 32, 40)
    """Where brain is sought above the upper end."""
    brain_behind_mm: float = 6.0
    """The posterior fossa lies this far behind the canal."""
    brain_radius_mm: float = 20.0
    """Wider than any canal: the paper's maximal diameter."""
    brain_within_hu: float = 70.0
    """Brain is this like the canal's contents, and neither fat nor bone is."""
    brain_share: float = 0.9
    """Of the disc that is tested."""
    min_brain_samples: int = 200
    """About two thirds of that disc must lie in the scan."""
    contents_length_mm: int = 30
    """The stretch whose contents the brain is compared with."""
    past_click_mm: float = 4.0
    """The canal runs this far past an inside point in the sacrum."""


@dataclass(frozen=True)
class ContrastSettings:
    """Contrast in the sac, which a ray would otherwise take for bone."""

    sac_radius_mm: float = 6.5
    """Contrast lies this near the line on all sides."""
    min_hu: float = 180.0
    """Brighter than any unenhanced contents."""
    open_share: float = 0.15
    """Of the rays. Bone leaves at least this share dark at a foramen, and contrast does not."""
    level_mm: int = 31
    """Any stretch this long has a foramen."""
    speck_mm: int = 5
    """A shorter dark stretch is noise."""
    sac_quantile: float = 0.35
    """Of the rays' peaks. It gives the contrast's own value, since the brighter rays also meet bone."""
    entered_share: float = 0.75
    """Of that value, where a ray has entered the contrast."""
    dip_share: float = 0.7
    """Of that value, where a ray has reached the epidural space beyond."""
    dip_floor_hu: float = 10.0
    """The dip has reached its bottom when a step falls by less than this."""
    bone_above_sac_hu: float = 200.0
    """Bone that touches the contrast is this much brighter."""
    fluid_hu: float = 25.0
    """What contrast is replaced with."""


@dataclass(frozen=True)
class BoneSettings:
    """Where rays across the canal meet bone."""

    rays: int = 40
    """About 1.5 mm apart at the wall."""
    reach_mm: float = 20.0
    """Half the widest canal."""
    step_mm: float = 0.4
    """Finer than a CT's voxels."""
    core_mm: tuple[float, float] = (0.8, 4.0)
    """This part of every ray lies in the canal's contents, and gives their noise."""
    contents_radius_mm: float = 3.2
    """The contents' value is their median this near the line..."""
    contents_length_mm: int = 41
    """...and over this length, which outlasts a streak."""
    noise_length_mm: int = 9
    """Noise is steadied over this length, since it changes with the shoulders but not from slice to slice."""
    noisy_hu: tuple[float, float] = (15.0, 40.0)
    """Smoothing starts at the first noise level and is full at the second."""
    smoothing_steps: tuple[float, float, float] = (1.2, 0.7, 0.6)
    """In sections, rays and steps. It runs mostly along the wall, which does not move it."""
    rise_hu: float = 110.0
    """Above the contents, for a ray to count as having met bone. Discs and ligaments stay below it."""
    rise_in_noises: float = 5.0
    """The same in a noisy scan."""
    peak_within_mm: float = 2.4
    """The cortex peaks this soon after the rise begins."""
    foot_mm: float = 1.2
    """A rise may start this far before it counts as bone. Bone nearer than this to the line is a streak."""
    max_cortex_hu: float = 1300.0
    """Brighter is metal, whose bloom would push the wall into it."""
    wall_level: float = 0.5
    """Of the rise from contents to cortex. A blurred step has its edge there."""
    speck_mm: float = 2.0
    """A hit this far inside both of its neighbours is noise or a calcification."""


@dataclass(frozen=True)
class WallSettings:
    """The surface through the bone and the walker's probability."""

    surroundings_mm: float = 26.0
    """The scan is cropped to this far from the line, which leaves the rays room when the line moves."""
    line_smoothing_mm: float = 11.0
    """The walk's line sways at each foramen, and a wall that is carried across would sway with it."""
    walk_reach_mm: float = 16.0
    """The walk's own band."""
    walk_step_mm: float = 1.0
    """Half of its voxels."""
    walk_inset_mm: float = 1.0
    """The walk stops about half a voxel short of bone."""
    walk_length_mm: int = 21
    """The walk's wall is the median over this length, so that a bulge into a foramen does not count."""
    walk_smoothing_steps: tuple[float, float] = (2.0, 1.5)
    """In sections and rays. It removes the steps of the 2 mm grid."""
    usual_quantile: float = 0.6
    """Gives each ray's usual radius. It is above the median because the walk fails by shrinking."""
    walk_range_mm: tuple[float, float] = (-1.5, 2.5)
    """From that radius. Beyond, the walk has been blocked by streaks or has leaked."""
    contrast_radius_mm: float = 7.0
    """Contrast stops the walk at the cord, so there the canal is taken to be at least this wide."""
    opening_mm: int = 21
    """Longer than a foramen or the gap between two laminae."""
    opening_rays: int = 5
    """Wider than a groove in a lamina."""
    bulge_mm: float = 1.6
    """A true wall bulges this far between discs."""
    max_in_usual_radii: float = 2.0
    """Bone further out than this, and one more voxel, lies beyond a long gap."""
    stiff_fit: tuple[float, float] = (4.0, 0.03)
    """The stiffness along and around the canal of the first fit, which only sorts the hits."""
    supple_fit: tuple[float, float] = (0.7, 0.006)
    """The same for the last fit, which must keep a spur of 3 mm."""
    kept_beyond_mm: float = 1.0
    """A hit that the first fit used is kept up to this far outside it..."""
    regained_beyond_mm: float = 0.6
    """...and one that it did not use, up to this far."""
    open_weight: float = 1e-4
    """Of a ray with no bone. It only decides on a side that has no bone anywhere."""
    centring_mm: float = 7.0
    """The smoothing of the line through the wall's middle."""
    off_centre_mm: float = 2.0
    """If the walk's line is further than this from that middle, the wall is placed again around the middle."""
    max_fits: int = 3
    """The line has settled by then."""


@dataclass(frozen=True)
class DoubtSettings:
    """When a stretch is doubted. The limits were set on scans that were spoiled on purpose."""

    bridged_support: float = 0.35
    """Under this, the classifier saw no canal."""
    sure_support: float = 0.9
    """Under this, it is unsure, and the wall counts as weak..."""
    confirmed_support: float = 0.5
    """...or under this where the walk confirms the wall, since thin bone or a small canal lowers the support too."""
    confirming_share: float = 0.95
    """The walk confirms the wall if this share of the bone that the rays found lies near the walk's own wall..."""
    near_walk_mm: float = 3.0
    """...within this distance."""
    track_slack_slices: int = 3
    """The track's support holds this far past its ends."""
    min_bone_share: float = 0.82
    """Of the wall, which must show bone nearby."""
    bone_within: tuple[int, int] = (21, 3)
    """In sections and rays: nearby is within one vertebra's height."""
    min_weak_mm: float = 4.0
    """A shorter gap or weak stretch is carried across safely."""
    area_mm2: tuple[float, float] = (70.0, 800.0)
    """From a small child's canal to a wide C1."""
    area_in_usual: tuple[float, float] = (0.62, 1.55)
    """Of the median area nearby."""
    usual_length_mm: int = 81
    """About three vertebrae."""
    min_odd_mm: float = 2.0
    """One odd section is the mask's end."""
    flare_mm: float = 25.0
    """The canal widens over this length below the foramen magnum..."""
    flare_factor: float = 1.5
    """...to this many times the greatest area."""
    skull_fade_mm: float = 20.0
    """The classifier fades over this length because the canal ends."""
    metal_hu: float = 2500.0
    """No bone is as bright."""
    streak_core_mm: float = 3.0
    """A streak is sought this near the line."""
    streak_depth_hu: float = 150.0
    """Below the contents' value. Fat is not as dark."""
    max_contents_hu: float = 60.0
    """Brighter contents are contrast, which is no measure for a streak."""
    blank_reach_voxels: int = 15
    """Of the scan's own. Real tissue never has one value this far to each side."""


@dataclass(frozen=True)
class CanalSettings:
    """The settings of each step, in the order that the steps run."""

    detection: DetectionSettings = DetectionSettings()
    track: TrackSettings = TrackSettings()
    walk: WalkSettings = WalkSettings()
    shared: WalksSettings = WALKS_SETTINGS
    ends: EndSettings = EndSettings()
    contrast: ContrastSettings = ContrastSettings()
    bone: BoneSettings = BoneSettings()
    wall: WallSettings = WallSettings()
    doubts: DoubtSettings = DoubtSettings()


CANAL_SETTINGS = CanalSettings()
