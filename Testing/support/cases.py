import json
from pathlib import Path

from spinalseg.geometry.volume import binary
from spinalseg.io.lps import flip_lps
from spinalseg.io.masks import write_volume


def lay_out(kind, phantoms):
    """A folder `cases` to train on."""
    cases = [{"id": f"case{n}", "subject": f"subject{n // 2}", "train_ok": True} for n in range(len(phantoms))]
    for case, phantom in zip(cases, phantoms):
        folder, rendered = Path("cases", kind, case["id"]), phantom.render()
        folder.mkdir(parents=True)
        write_volume(rendered.scan, folder / "image.nii.gz")
        write_volume(binary(rendered.truth), folder / "label.nii.gz")
        case["contrast"] = getattr(phantom, "contrast", "")
        line = {
            "points_lps_mm": flip_lps(rendered.line.points_ras[::-5]).tolist(),
            "top": "image-edge",
            "bottom": "image-edge",
        }
        (folder / "centreline.json").write_text(json.dumps(line))
    cases.append({"id": "forbidden", "subject": "other", "train_ok": False})
    Path("cases", kind, "cases.json").write_text(json.dumps(cases))
