"""ITK and DICOM count to the left and the back, where we count to the right and the front."""

import numpy as np
from numpy.typing import ArrayLike

from spinalseg.geometry.volume import Array

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # Turns an LPS affine into RAS, or back.


def flip_lps(points: ArrayLike) -> Array:
    """LPS points to RAS, or back."""
    return np.asarray(points, float) * (-1, -1, 1)
