"""Invented spines as whole scans, with the sac's steps run along their known line."""

import numpy as np

from spinalseg import Volume
from spinalseg.geometry.centreline import CentreLine
from spinalseg.geometry.points import NO_CLICKS
from spinalseg.progress import Progress
from spinalseg.sac import method
from spinalseg.sac.extent import Stretch
from spinalseg.sac.walk import walk_sac
from spinalseg.sac.wall import place_wall
from spinalseg.spine.ends import End
from spinalseg.training.sac_anatomy import random_anatomy
from spinalseg.training.sac_scanner import scan_of, truth_of

NONE = np.empty((0, 3))


def invented(seed):
    """Its anatomy, a T2 of it, its sac and its canal's line. Training draws from another stream."""
    rng = np.random.default_rng([7, seed])
    anatomy = random_anatomy(rng)
    return anatomy, scan_of(anatomy, 0, rng), truth_of(anatomy), CentreLine.through(anatomy.middles_mm * (1, 1, -1))


def stages(scan: Volume, line, model):
    """The straightened scan, the last walk and the wall."""
    straight, stretch = method.classify(scan, Stretch(line, End.EDGE, End.EDGE, 0, line.length_mm / 2), model, NONE)
    *_, stage = walk_sac(straight, NO_CLICKS, Progress())
    return straight, stage, place_wall(scan, straight, stage, stretch.bottom is End.TIP, NO_CLICKS)
