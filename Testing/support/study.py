"""A BIDS study, laid out from any scans."""

import json
from pathlib import Path

from spinalseg.io.masks import write_volume


def add_scan(root, subject, session, scan, suffix="T2w", kind="anat", **sidecar):
    path = Path(root, f"sub-{subject}", f"ses-{session}", kind, f"sub-{subject}_ses-{session}_{suffix}.nii.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    Path(root, "dataset_description.json").write_text("{}")
    write_volume(scan, path)
    if sidecar:
        path.with_name(path.name.replace(".nii.gz", ".json")).write_text(json.dumps(sidecar))
    return path


def date_sessions(root, subject, **dates):
    rows = [f"ses-{session}\t{day}" for session, day in dates.items()]
    Path(root, f"sub-{subject}", f"sub-{subject}_sessions.tsv").write_text("\n".join(["session_id\tacq_time", *rows]))
