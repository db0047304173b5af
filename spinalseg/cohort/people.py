"""Which cases are one person's, where only their DICOM headers tell. The headers' identifiers are never written."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spinalseg.cohort.cases import Case
from spinalseg.measure.visits import Acquisition


def with_visits(cases: Sequence[Case], headers: Sequence[Acquisition]) -> list[Case]:
    """Each case with its header's date and contrast, and with a subject and a session if it has a patient ID."""
    cases = [case.completed_by(header) for case, header in zip(cases, headers)]
    by_person: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, (case, header) in enumerate(zip(cases, headers)):
        if not case.subject and "patient ID" in header.person:
            by_person[header.person["patient ID"], header.person.get("date of birth", "")].append(index)
    names = [Path(os.path.commonpath([cases[index].image for index in own])).name for own in by_person.values()]
    counts = Counter([*names, *{case.subject for case in cases}])
    for number, (own, name) in enumerate(zip(by_person.values(), names), 1):
        for index in own:  # A person is named after the folder that holds all their scans, if nobody else is.
            cases[index] = replace(cases[index], subject=name if counts[name] == 1 else f"person {number}")
    return [replace(case, session=case.session or case.date) if case.subject else case for case in cases]
