import numpy as np
import pytest
from scipy import ndimage

from spinalseg.cord.edge import find_edge
from spinalseg.geometry.sections import Sections
from spinalseg.geometry.tube import Tube
from support.shapes import tube


@pytest.mark.parametrize("error_mm", [-0.3, 0, 0.3])
@pytest.mark.parametrize(("cord", "fluid"), [(0.3, 1.0), (0.7, 0.2)])
def test_the_outline_moves_onto_a_blurred_edge_in_either_contrast(cord, fluid, error_mm):
    shares = tube(9, 9, half_size_mm=(12, 12, 5), spacing_mm=(0.8, 0.8, 1)).flipped(2)
    image = shares.with_voxels(ndimage.gaussian_filter(fluid + (cord - fluid) * shares.voxels, 0.3))
    sections = Sections.in_slices(np.outer(np.arange(5, -6, -1), (0, 0, 1.0)), image.grid)
    offsets_mm = find_edge(image, Tube(sections, np.full((11, 32), 4.5 + error_mm))).offsets_mm
    assert offsets_mm.mean() == pytest.approx(-error_mm, abs=0.08)
