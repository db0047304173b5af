import csv
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import spinalseg
from spinalseg.geometry.volume import binary

CHECKOUT = Path(__file__).resolve().parents[2]
HOST = [sys.executable, CHECKOUT / "Testing/slicer-host"]
BATCH_MODE = [*HOST, "--no-main-window", "--python-script", CHECKOUT / "Resources/Scripts/batch.py", "--"]
FOLDS = CHECKOUT / "Testing/accuracy/folds"
LABELS = sorted(CHECKOUT.glob("Labels/*.json"))
DATA = Path(os.environ.get("SPINALSEG_DATA", CHECKOUT.parent / "shared" / "data"))


@dataclass
class Sample:
    """A scan, how to segment it, and its clean result."""

    verb: str
    scan: spinalseg.Volume
    seeds: np.ndarray | None
    clean: spinalseg.Segmentation

    def segment(self, scan, seeds=None):
        if self.verb == "canal":
            return spinalseg.segment_canal(scan)
        return spinalseg.segment_cord(scan, self.seeds if seeds is None else seeds)

    @property
    def options(self):
        return (
            []
            if self.seeds is None
            else [word for point in self.seeds for word in ("--point", *(f"{mm:.4f}" for mm in point))]
        )


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def area(mask):
    return spinalseg.measure_mask(mask).mean()


def assert_same(found, clean):
    """Dice 0.98 in the world, and area within 1 %."""
    assert spinalseg.evaluate(found, clean).dice >= 0.98
    assert area(found) == pytest.approx(area(clean), rel=0.01)


def pieces(result):
    return ndimage.label(binary(result.fractions).voxels, np.ones((3, 3, 3)))[1]


def reasons_at(result, height_mm):
    """Of the doubts that cover a height."""
    distance = result.line.distances_mm[abs(result.line.points_ras[:, 2] - height_mm).argmin()]
    return {doubt.reason for doubt in result.doubts if doubt.start_mm - 0.1 <= distance <= doubt.end_mm + 0.1}
