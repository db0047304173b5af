"""Runs any spinalseg command inside Slicer, and exits with its code:

Slicer --no-main-window --python-script batch.py -- canal ct.nii.gz -o canal.seg.nrrd
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))  # The package's folder, in a build as in a checkout.
    from spinalseg.scene.batch import run

    sys.exit(run(sys.argv[1:]))
