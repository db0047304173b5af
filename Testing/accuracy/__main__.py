"""The figures of docs/accuracy.md: python Testing/accuracy DATA WORK [spine] [canal] [cord] [sac]

Trains each fold's model into WORK unless it is there, and draws every result into WORK/overlays.
"""

import sys
from importlib import import_module
from pathlib import Path

import spinalseg

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from support.checks import LABELS

    data, work = map(Path, sys.argv[1:3])
    (work / "overlays").mkdir(parents=True, exist_ok=True)

    def model_of(structure, fold):
        if not (path := work / f"{structure}{fold}.npz").exists():
            spinalseg.train(structure, data, path, landmarks=LABELS, leave_out_fold=fold)
        return path

    for structure in sys.argv[3:] or ("spine", "canal", "cord", "sac"):
        import_module(f"accuracy.{structure}").report(data, model_of, work / "overlays")
