"""What users call, a file per job. It alone validates input, loads models, runs a method and builds the record.

Each function imports its own steps, so that a command pays only for the libraries that it uses.
"""

from spinalseg.api.canal import segment_canal
from spinalseg.api.change import measure_change
from spinalseg.api.cord import CordSession, segment_cord
from spinalseg.api.exporting import export
from spinalseg.api.inputs import read_volume
from spinalseg.api.levels import find_levels
from spinalseg.api.measuring import evaluate, measure_mask, per_level
from spinalseg.api.reporting import write_report
from spinalseg.api.sac import segment_sac
from spinalseg.api.training import train

__all__ = [
    "CordSession",
    "evaluate",
    "export",
    "find_levels",
    "measure_change",
    "measure_mask",
    "per_level",
    "read_volume",
    "segment_canal",
    "segment_cord",
    "segment_sac",
    "train",
    "write_report",
]
