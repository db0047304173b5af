"""The network that scores each row of a straightened spine."""

from typing import Any, NamedTuple

from spinalseg.convolutions import Branch, Layer, RunBranch
from spinalseg.spine import strips
from spinalseg.spine.anatomy import NAMED, Contents
from spinalseg.spine.strips import Strips

FEATURES = 96
OFFSET_UNIT_MM = 4.0
REGIONS = "CTLS"
REGION_OF_NAMED = [REGIONS.index(name[0]) for name in NAMED]

_HALVING = (1, 2)


def _whole_width(width: int) -> Layer:
    return Layer(FEATURES, (1, width), (1, width))


BRANCHES = {
    "sagittal": Branch(
        len(strips.SAGITTAL_RIGHT_MM) + 1,
        (
            Layer(32, (3, 4), _HALVING),
            Layer(32, (3, 4), _HALVING),
            Layer(32, (3, 3), is_residual=True),
            Layer(32, (3, 3), dilation=2, is_residual=True),
            _whole_width(len(strips.SAGITTAL_FRONT_MM) // 4),
        ),
    ),
    "fine": Branch(
        len(strips.FINE_RIGHT_MM) + 1,
        (
            Layer(32, (3, 4), _HALVING),
            Layer(32, (3, 4), _HALVING),
            Layer(32, (3, 3), is_residual=True),
            _whole_width(len(strips.FINE_FRONT_MM) // 4),
        ),
    ),
    "coronal": Branch(
        len(strips.CORONAL_FRONT_MM) // strips.PLANES_PER_SLAB + 1,
        (
            Layer(16, (5, 4), _HALVING),
            Layer(32, (3, 4), _HALVING),
            Layer(32, (3, 3), dilation=2, is_residual=True),
            _whole_width(len(strips.CORONAL_RIGHT_MM) // 4),
        ),
    ),
    "along": Branch(
        FEATURES,
        (
            *(Layer(FEATURES, (3, 1), dilation=rows, is_residual=True) for rows in (1, 2, 4, 8, 16, 1)),
            Layer(3 + len(Contents) + len(REGIONS) + len(NAMED), (1, 1), is_output=True),
        ),
    ),
}
"""Three branches each reduce a strip to features per row. The fourth reads about 80 mm up and down the line."""


class RowScores(NamedTuple):
    """For [example, row]. All but the offsets are log-odds, before they are normalised."""

    disc: Any
    offset_mm: Any  # From the line to the canal's middle: to the right, and to the front.
    contents: Any  # For each of `Contents`.
    vertebra: Any  # For each of `NAMED`.


def score_rows(batch: Strips, run: RunBranch) -> RowScores:
    """Joins the branches, for arrays and for training's tensors alike."""
    features = run("sagittal", batch.sagittal) + run("fine", batch.fine)
    features = features + (run("coronal", batch.right) + run("coronal", batch.left)) / 2
    scores = run("along", features)[:, :, 0]
    contents_end = 3 + len(Contents)
    regions_end = contents_end + len(REGIONS)
    # What tells a region, such as having ribs, is learned once for all its vertebrae.
    vertebra = scores[..., contents_end:regions_end][..., REGION_OF_NAMED] + scores[..., regions_end:]
    return RowScores(scores[..., 0], OFFSET_UNIT_MM * scores[..., 1:3], scores[..., 3:contents_end], vertebra)
