"""The doubts and notices that no other test meets on its way."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import spinalseg
from spinalseg import Points
from spinalseg.api.reporting import report_on_masks
from spinalseg.cohort.cases import Case
from spinalseg.cohort.changes import _doubts_about_labels
from spinalseg.geometry.centreline import CentreLine
from spinalseg.measure.levels import stretch_towards_levels
from spinalseg.phantoms import MrPhantom
from spinalseg.spine.chain import Link
from spinalseg.spine.reading import Reading
from support.shapes import tube


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"date": "2021-01-01"}, []),
        ({"date": ""}, ["is missing"]),
        ({}, ["same date"]),
        ({"date": "2021-01-01", "is_dated_by_header": True}, ["from a table and others from a header"]),
    ],
)
def test_dates_that_give_no_sure_yearly_rate(later, expected):
    first = Case("a", "a.nii", session="1", contrast="T2w", date="2020-01-01")
    doubts = _doubts_about_labels([first, replace(first, session="2", **later)])
    assert len(doubts) == len(expected)
    assert all(words in doubt for words, doubt in zip(expected, doubts))


def test_visits_with_no_stated_contrast():
    cases = [Case("a", "a.nii", date="2020-01-01"), Case("b", "b.nii", date="2021-01-01")]
    assert _doubts_about_labels(cases) == ["the contrast is not stated"]


def test_visits_that_differ_in_voxel_size_and_in_who_drew_them(mr):
    coarser = MrPhantom(size_mm=(56, 72, 60), scoliosis_deg=6, spacing_mm=(1, 1, 1)).render()
    doubts = spinalseg.measure_change(mr.scan, coarser.scan, masks=[None, coarser.truth]).doubts
    assert "the sequence differs (voxel size)" in doubts
    assert "one visit's mask was drawn or given, and the other's is automatic" in doubts


def test_a_visit_that_is_only_just_recognised(mr, monkeypatch):
    monkeypatch.setattr("spinalseg.measure.visits.POOR_MATCH", 1.01)
    assert "the visits match poorly after registration" in spinalseg.measure_change(mr.scan, mr.scan).doubts


def test_levels_that_a_mask_only_partly_has():
    profile = spinalseg.measure_mask(tube(), discs=Points.of([(0, 9, 20), (0, 9, 0)], ("T3-T4", "T4-T5")))
    assert stretch_towards_levels(profile, "T4")[1] == []
    assert stretch_towards_levels(profile, "T1:T4")[1] == ["Of T1:T4, the mask has whole levels only from T4 to T4."]


def test_a_report_whose_cord_is_too_short_to_measure(console, mr):
    sac = spinalseg.segment_sac(mr.scan)
    cord = sac.cord.fractions.upright()
    sliver = replace(sac.cord.annotated, fractions=cord.cropped(np.s_[:, :, 10:11]))
    report_on_masks(mr.scan, [sac.annotated, sliver], "report.html", None)
    assert "The cord is left out." in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(("below", "expected"), [("L5", []), ("S1", ["L4-S1"])])
def test_a_missing_vertebra_is_said(below, expected):
    line, rows = CentreLine.through(np.array([(0, 0, 0), (0, 0, -9.0)])), np.zeros(10, int)
    reading = Reading(
        line, (True, True), line.points_ras, rows, rows, [Link("L4", below, 2, 1.0, {"L3-L4": 99.0}, 99.0)], 1.0
    )
    assert [notice.split()[-1].rstrip(".") for notice in reading.notices] == expected
