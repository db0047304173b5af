"""The figures of docs/accuracy.md: python Testing/accuracy DATA OVERLAYS [spine] [canal] [cord] [sac]

Trains each fold's model into `folds/` unless it is there, and draws every result into the folder OVERLAYS.
"""

import sys
from importlib import import_module
from pathlib import Path

import spinalseg

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from support.checks import FOLDS, LABELS

    data, overlays = map(Path, sys.argv[1:3])
    overlays.mkdir(parents=True, exist_ok=True)

    def model_of(structure, fold):
        if not (path := FOLDS / f"{structure}{fold}.npz").exists():
            spinalseg.train(structure, data, path, landmarks=LABELS, leave_out_fold=fold)
        return path

    for structure in sys.argv[3:] or ("spine", "canal", "cord", "sac"):
        import_module(f"accuracy.{structure}").report(data, model_of, overlays)
