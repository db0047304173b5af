"""A BIDS study of 100 and of 1,000 small phantoms: time and memory for each scan, and opening the review sheet."""

import time
from pathlib import Path

from accuracy.common import table
from benchmark.timing import CONSOLE, cost
from spinalseg.phantoms import MrPhantom
from support.browser import browser
from support.checks import read_csv
from support.study import add_scan, date_sessions

PHANTOM = {"size_mm": (48, 56, 36), "spacing_mm": (1, 1, 2), "bow_mm": 0}
VISITS = 2


def opening_seconds(sheet):
    """From asking for the sheet until a key has marked its first case."""
    with browser() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(sheet.resolve().as_uri())
        page.keyboard.press("p")
        page.wait_for_selector(".mark.pass", state="attached")
        return time.perf_counter() - start


def report(data):
    scans, rows = [MrPhantom(**PHANTOM, seed=seed).render().scan for seed in range(VISITS)], []
    for count in (100, 1000):
        root, out = Path(f"bids{count}"), Path(f"study{count}")
        for subject in range(count // VISITS):
            for session, scan in enumerate(scans):
                add_scan(root, subject, session, scan)
            date_sessions(root, subject, **{str(session): f"202{session}-01-01" for session in range(VISITS)})
        first, again = (cost([*CONSOLE, "batch", "cord", root, "--jobs", 2, "-o", out], 1) for _ in range(2))
        assert all(row["change_percent_per_year"] for row in read_csv(out / "changes.csv"))
        per_scan_ms = [f"{1000 * each.seconds / count:.0f}" for each in (first, again)]
        rows.append((count, *per_scan_ms, f"{first.peak_mb:.0f}", f"{opening_seconds(out / 'review.html'):.1f}"))
    table("Studies", ("Scans", "For each scan, ms", "To resume, ms", "Peak, MB", "Opening the sheet, s"), rows)
