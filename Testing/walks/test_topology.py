import numpy as np
import pytest

from spinalseg import Volume
from spinalseg.canal.track import find_track
from spinalseg.canal.walk import place_seeds, walk_canal
from spinalseg.geometry.points import NO_CLICKS
from spinalseg.walks import topology

NONE = np.empty((0, 3))


def column(count=30, at=15.0):
    return np.column_stack([np.full(count, at), np.full(count, at), np.arange(count)])


def test_the_medoid_ignores_a_distant_speck():
    mask = np.zeros((40, 40, 2), bool)
    mask[8:13, 8:13, 0] = mask[38, 38, 0] = True
    points = topology.medoids(mask, np.arange(2))
    assert points[0] == pytest.approx([10, 10, 0], abs=0.4)
    assert np.isnan(points[1]).all()


@pytest.mark.parametrize(("degrees", "is_sharp"), [(27, False), (33, True)])
def test_turns_over_thirty_degrees_are_rejected(degrees, is_sharp):
    points = column()
    points[15:, 0] += np.arange(15) * np.tan(np.radians(degrees))
    assert np.flatnonzero(topology.sharp_turns(points)).tolist() == [15] * is_sharp


def test_a_gap_is_bridged_along_the_curve_not_the_chord():
    truth = column(50)
    truth[:, 0] += (truth[:, 2] - 25) ** 2 / 60
    points = truth.copy()
    points[15:35] = np.nan
    assert topology.fill_gaps(points, column(50)) == pytest.approx(truth, abs=0.7)  # The chord is 1.8 off.


def test_virtual_points_are_admitted_from_both_ends_until_one_fails():
    real, qualifies = np.array([1, 0, 0, 0, 0, 0, 1], bool), np.array([1, 1, 0, 1, 0, 1, 1], bool)
    assert topology.admit(real, qualifies).tolist() == [1, 1, 0, 0, 0, 1, 1]


def test_seeds_are_the_line_its_connected_likes_and_bone():
    hu, previous = np.zeros((30, 30, 30)), np.zeros((30, 30, 30), bool)
    hu[14, 15], hu[20] = 90, 500
    previous[13:17, 15] = True
    line = topology.MedialLine(column(), np.ones(30, bool), topology.Appearance(0, 20))
    foreground, background = place_seeds(line, previous, hu, NONE, NONE)
    assert np.flatnonzero(foreground[:, 15, 10]).tolist() == [15, 16]  # 14 is too bright, which cuts off 13.
    assert background[18:22, 15, 10].tolist() == [0, 0, 1, 0]


def test_the_cascade_grows_from_a_short_stretch_to_both_ends_and_across_a_streak():
    radius = np.hypot(*np.indices((30, 30)) - 15)
    hu = np.repeat(np.where(radius > 4.5, 600.0, 0)[..., None], 60, 2)
    hu[..., 40:42] -= 100
    probability = np.zeros(hu.shape)
    probability[15, 15, 10:20] = 1
    scan = Volume(hu, np.diag([2.0, 2, 2, 1]))
    first, *_, last = walk_canal(scan, scan.with_voxels(probability), 2 * column(60), NO_CLICKS)
    assert first.mask.voxels.any((0, 1)).sum() == 10
    assert (last.mask.voxels.sum((0, 1))[:40] == (radius <= 4.5).sum()).all()
    assert last.medial.admitted.sum() > first.medial.admitted.sum()


def test_the_track_bridges_a_gap_but_does_not_turn_off_to_a_femur():
    probability = np.zeros((70, 30, 120), np.float32)
    probability[9:12, 14:17, 50:80] = probability[9:12, 14:17, 92:] = 0.97
    probability[39:42, 14:17, :35] = 0.9
    points = find_track(probability, NONE, NONE).points_ijk
    assert points[[0, -1], 2] == pytest.approx([50, 119], abs=1)
