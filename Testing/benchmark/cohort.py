"""All the real scans, with a truncated file among them: scaling with jobs, memory, and a kill midway."""

import subprocess
import time
from collections import Counter
from pathlib import Path

from accuracy.common import table
from benchmark.timing import CONSOLE, cost
from support.checks import read_csv


def report(data):
    rows = []
    for verb, folders in (("canal", [data / "ct", data / "dicom"]), ("cord", [data / "mr"])):
        scans = sorted(folders[0].glob("*/image.nii.gz"))
        Path("truncated.nii.gz").write_bytes(scans[0].read_bytes()[:50_000])
        command = [*CONSOLE, "batch", verb, *folders, "truncated.nii.gz", "-o"]
        one, two = (cost([*command, f"{verb}{jobs}", "--jobs", jobs], 1) for jobs in (1, 2))
        with subprocess.Popen([*command, f"{verb}-killed", "--jobs", "2"], stderr=subprocess.DEVNULL) as run:
            time.sleep(two.seconds / 2)
            run.kill()
        cost([*command, f"{verb}-killed", "--jobs", 2], 1)
        results = read_csv(f"{verb}1/results.csv")
        for other in (f"{verb}2", f"{verb}-killed"):
            for row, again in zip(results, read_csv(f"{other}/results.csv"), strict=True):
                assert row == again, (other, row["case"], set(row.items()) ^ set(again.items()))
        largest = max(scans, key=lambda path: path.stat().st_size)
        alone = cost([*CONSOLE, "batch", verb, largest, "-o", f"{verb}-alone"], 1)
        statuses = ", ".join(
            f"{count} {status}" for status, count in Counter(row["status"] for row in results).most_common()
        )
        rows.append(
            (
                verb,
                statuses,
                f"{one.seconds:.0f}",
                f"{one.seconds / two.seconds:.2f} x",
                f"{one.peak_mb:.0f}",
                f"{alone.peak_mb:.0f}",
            )
        )
    table(
        "Cohorts",
        ("Batch", "Scans", "One job, s", "Two jobs are faster by", "Peak, MB", "Largest file alone, MB"),
        rows,
    )
