"""The whole method on phantoms with known cords. Training uses another generator."""

import numpy as np
import pytest
from scipy import ndimage

import spinalseg
from spinalseg.networks import Network
from spinalseg.phantoms import MrPhantom
from support.checks import area, pieces, reasons_at


def segmented(options, **settings):
    phantom = MrPhantom(**options).render()
    return phantom, spinalseg.segment_cord(phantom.scan, phantom.line.points_ras[[0, -1]], **settings)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"contrast": "T1"},
        {"bow_mm": 30, "size_mm": (56, 100, 130)},
        {"scoliosis_deg": 80, "size_mm": (90, 80, 120)},
        {"spacing_mm": (0.8, 0.8, 5)},
    ],
    ids=str,
)
def test_the_cord_is_right_and_not_doubted(options):
    phantom, result = segmented(options)
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.96
    assert not result.doubts


def test_slices_eighteen_millimetres_apart():
    phantom, result = segmented({"spacing_mm": (0.8, 0.8, 18), "size_mm": (56, 80, 72)})
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.92


@pytest.mark.parametrize("contrast", ["T1", "T2"])
def test_the_papers_energy_follows_a_whole_cord_and_decides_the_polarity_itself(contrast):
    phantom, result = segmented({"contrast": contrast}, energy="paper", refine=False)
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.88
    assert not result.doubts


def test_the_papers_energy_needs_no_seeds():
    phantom = MrPhantom("T1").render()
    assert (
        spinalseg.evaluate(spinalseg.segment_cord(phantom.scan, energy="paper", refine=False), phantom.truth).dice
        > 0.88
    )


def test_an_unrefined_path_is_doubted_where_its_own_mask_is_wrong():
    """No shape of the model is as flat as this cord, though the refinement can follow it."""
    options = {"squeezes": ((-5, 3), (0, 3), (5, 3)), "cord_mm": (17, 8)}
    assert "weak contrast" in reasons_at(segmented(options, energy="paper", refine=False)[1], 0)


def segmented_with_fault(fault):
    """`fault` takes the voxels of 24 mm in the middle of a straight cord, and their size."""
    phantom = MrPhantom(bow_mm=0).render()
    scan = phantom.scan.upright()
    voxels, is_hit = scan.voxels.astype(float), abs(scan.grid.to_ras(np.indices(scan.grid.shape)[:, 0, 0].T)[:, 2]) < 12
    voxels[..., is_hit] = fault(voxels[..., is_hit], scan.grid.spacing_mm)
    return phantom, spinalseg.segment_cord(scan.with_voxels(voxels), phantom.line.points_ras[[0, -1]])


def test_the_path_is_carried_past_a_ghost_which_is_doubted():
    phantom, result = segmented_with_fault(lambda voxels, _: 0.45 * voxels + 0.55 * np.roll(voxels, 8, 1))
    assert max(phantom.line.locate(point)[1] for point in result.line.points_ras) < 1
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.96
    assert (reasons_at(result, 0), reasons_at(result, 30)) == ({"ghost"}, set())


def test_a_blurred_stretch_is_doubted():
    _, result = segmented_with_fault(lambda voxels, size_mm: ndimage.gaussian_filter(voxels, (2.5, 2.5, 0) / size_mm))
    assert "blur" in reasons_at(result, 0)
    assert not reasons_at(result, 30)


def test_thick_sagittal_slices_are_not_taken_for_blur():
    assert "blur" not in {doubt.reason for doubt in segmented({"spacing_mm": (5, 0.8, 0.8)})[1].doubts}


def test_a_moved_seed_gives_what_a_fresh_session_would(mr):
    session, line = spinalseg.CordSession(mr.scan), mr.line
    session.segment(line.at([3, line.length_mm - 3]))
    for moved_mm in (5, 36):
        seeds = line.at([moved_mm, line.length_mm - 3])
        assert np.array_equal(
            session.segment(seeds).mask(True).voxels, spinalseg.segment_cord(mr.scan, seeds).mask(True).voxels
        )


def test_t1_and_t2_give_one_area():
    assert area(segmented({"contrast": "T1"})[1]) == pytest.approx(area(segmented({})[1]), rel=0.03)


def test_a_cord_of_35_square_millimetres():
    assert area(segmented({"cord_mm": (8, 5.57)})[1]) == pytest.approx(35, rel=0.05)


def test_two_percent_of_atrophy_is_read():
    before, after = (area(segmented({"cord_mm": (12 * size, 8 * size)})[1]) for size in (1, 0.99))
    assert 100 * (after / before - 1) == pytest.approx(-1.99, abs=0.5)


def test_a_squeezed_cord_is_unbroken_and_reads_half_its_depth():
    _, result = segmented({"squeezes": ((0, 4),)})
    (narrowing,) = spinalseg.find_narrowings(spinalseg.measure_mask(result))
    assert pieces(result) == 1
    assert narrowing.diameter_ap_mm == pytest.approx(4, abs=0.7)
    assert narrowing.compression_percent == pytest.approx(50, abs=8)


def test_a_lesion_as_bright_as_fluid_stays_inside():
    profile = spinalseg.measure_mask(segmented({"lesion_mm": (-7.5, 7.5)})[1])
    assert profile.mean(where=abs(profile["s_mm"]) < 7.5) == pytest.approx(np.pi * 24, rel=0.05)


@pytest.mark.parametrize("void_mm", [(-7.5, 7.5), (-1, 2)])
def test_a_void_is_bridged_and_doubted(void_mm):
    phantom, result = segmented({"void_mm": void_mm})
    assert spinalseg.evaluate(result, phantom.truth).dice > 0.96
    assert "signal void" in reasons_at(result, 0)


@pytest.mark.parametrize("contrast", ["T1", "T2"])
def test_no_cord_is_invented_below_the_conus(contrast):
    scan = MrPhantom(contrast, conus_at_mm=-15, bow_mm=0).render().scan
    result = spinalseg.segment_cord(scan, [(0, 0, 45), (0, 0, -48)])
    assert result.line.points_ras[-1, 2] == pytest.approx(-12, abs=5)
    assert "seed beyond the cord" in reasons_at(result, -20)


@pytest.mark.parametrize("contrast", ["T1", "T2"])
def test_without_seeds_it_stops_in_the_lower_medulla_and_at_the_conus(contrast):
    scan = MrPhantom(contrast, size_mm=(56, 80, 180), conus_at_mm=-65, medulla_at_mm=50).render().scan
    upper, *_, lower = spinalseg.CordSession(scan).find_seeds()[:, 2]
    assert (upper, lower) == pytest.approx((55, -62), abs=10)


def test_a_sagittal_stack_keeps_its_line_and_says_that_only_its_area_is_unreliable():
    phantom, result = segmented({"spacing_mm": (4, 0.7, 0.7), "scoliosis_deg": 10})
    assert max(phantom.line.locate(point)[1] for point in result.line.points_ras) < 1.5
    assert "area is unreliable, but the front-to-back diameter is good" in " ".join(result.notices)
    assert reasons_at(result, 0) == set()


def test_a_waypoint_steers_the_path_where_the_scan_shows_nothing():
    scan = MrPhantom(size_mm=(56, 80, 120), bow_mm=0, void_mm=(-22, 22)).render().scan
    ends, waypoint = [(0, 0, 55), (0, 0, -55)], (0, 12, 0)
    misses_mm = [spinalseg.segment_cord(scan, seeds).line.locate(waypoint)[1] for seeds in (ends, [*ends, waypoint])]
    assert misses_mm[0] > 10
    assert misses_mm[1] < 6


def test_the_cord_is_carried_through_a_long_void_which_is_doubted():
    scan = MrPhantom(size_mm=(56, 80, 120), bow_mm=0, void_mm=(-22, 22)).render().scan
    result = spinalseg.segment_cord(scan, [(0, 0, 55), (0, 0, -55)])
    assert result.line.length_mm == pytest.approx(110, abs=3)
    for height_mm in (-18, 0, 18):
        along_mm = result.line.locate((0, 0, height_mm))[0]
        assert any(doubt.start_mm <= along_mm <= doubt.end_mm for doubt in result.doubts)


def test_moving_a_seed_reuses_the_energy(mr, monkeypatch):
    session, seeds = spinalseg.CordSession(mr.scan), mr.line.points_ras[[0, -1]]
    rows, original = [], Network.log_odds

    def counting(network, features):
        answers = original(network, features)
        rows.append(len(answers) * (answers.shape[1] == 16))
        return answers

    monkeypatch.setattr(Network, "log_odds", counting)
    session.segment(seeds)
    first = sum(rows)
    session.segment(np.add(seeds, (1, 1, 0)))
    assert 0 <= sum(rows) - first < 0.1 * first


def test_dragging_a_seed_along_the_cord_runs_no_network_and_changes_no_slice_that_stays(mr, monkeypatch):
    session, line = spinalseg.CordSession(mr.scan), mr.line
    short = session.segment(line.at([5, 25])).mask(True).upright().voxels
    monkeypatch.delattr(Network, "log_odds")
    long = session.segment(line.at([5, line.length_mm - 5])).mask(True).upright().voxels
    shared = np.flatnonzero(short.any((0, 1)))[2:-2]
    assert long.sum() > 2 * short.sum()
    assert long[..., shared] == pytest.approx(short[..., shared], abs=1e-3)


def test_an_area_far_from_its_neighbours_is_doubted():
    _, result = segmented({"squeezes": ((0, 4),)})
    assert "shape at the model's limit" in reasons_at(result, 0)
    assert reasons_at(result, 25) == set()


def test_a_cord_that_the_scans_side_cuts_is_doubted():
    scan = MrPhantom(bow_mm=0).render().scan.upright()
    cut = scan.cropped(np.s_[round(scan.grid.to_ijk((-4, 0, 0))[0]) :, :, :])
    assert "cut by the scan's edge" in reasons_at(spinalseg.segment_cord(cut, [(0, 0, 40), (0, 0, -40)]), 0)


def test_each_end_says_whether_a_seed_or_the_scan_made_it(mr):
    session = spinalseg.CordSession(mr.scan)
    assert session.segment().record()["ends"] == {"upper": "scan edge", "lower": "scan edge"}
    assert session.segment(mr.line.at([10, 40])).record()["ends"] == {"upper": "seed", "lower": "seed"}
