"""Every feature through every interface, with each stage's time."""

import json
import shutil
from pathlib import Path

import spinalseg
from accuracy.common import table
from benchmark.timing import CONSOLE, click_seconds, cost, host, panel_on, seconds
from spinalseg.cohort.review import write_review
from spinalseg.io.masks import write_volume
from spinalseg.phantoms import CtPhantom, MrPhantom
from support.cases import lay_out
from support.checks import BATCH_MODE


def row(name, words, call, panel=None, repeats=3):
    console, slicer = cost([*CONSOLE, *words], repeats), cost([*BATCH_MODE, *words], repeats)
    in_panel = click_seconds(*panel) if panel else None
    times = (console.seconds, seconds(call, repeats), slicer.seconds, in_panel)
    return name, *("" if each is None else f"{each:.2f}" for each in times), f"{console.peak_mb:.0f}"


def after(panel, button, **choices):
    host().click(getattr(panel.ui, button))
    for name, path in choices.items():
        getattr(panel.ui, name).currentPath = str(path)
    return panel


def segmenting(verb, folder, seeded, stages):
    image, seeds = folder / "image.nii.gz", folder / "seeds.mrk.json" if seeded else None
    name, mask = f"{verb}{', no seeds' * (verb == 'cord' and not seeded)}, `{folder.name}`", f"{folder.name}.nii.gz"
    segment = getattr(spinalseg, f"segment_{verb}")
    words = [verb, image, "-o", mask, *(["--seeds", seeds] if seeded else [])]
    found = row(
        name,
        words,
        lambda: spinalseg.save(segment(image, seeds), mask),
        (lambda: panel_on(verb, image, seeds), "applyButton"),
    )
    timings = json.loads(Path(f"{folder.name}.json").read_text())["timings_s"]
    stages.append((name, ", ".join(f"{step.lower()} {took:.2f}" for step, took in timings.items())))
    return found


def paper_alone(verb, folder, options, **settings):
    image, seeds = folder / "image.nii.gz", folder / "seeds.mrk.json" if verb == "cord" else None

    def prepare():
        panel = panel_on(verb, image, seeds)
        panel.ui.refineChoice.checked, panel.ui.energyChoice.currentIndex = False, 1
        return panel

    return row(
        f"{verb}, the paper alone, `{folder.name}`",
        [verb, image, "-o", "paper.nii.gz", "--no-refine", *options, *(["--seeds", seeds] if seeds else [])],
        lambda: spinalseg.save(
            getattr(spinalseg, f"segment_{verb}")(image, seeds, refine=False, **settings), "paper.nii.gz"
        ),
        (prepare, "applyButton"),
    )


def sac(folder):
    image = folder / "image.nii.gz"
    return row(
        f"sac, `{folder.name}`",
        ["sac", image, "-o", "sac.nii.gz"],
        lambda: spinalseg.save(spinalseg.segment_sac(image), "sac.nii.gz"),
        (lambda: panel_on("cord", image), "sacButton"),
    )


def reporting(verb, folder):
    image, host().saved_as = folder / "image.nii.gz", "report.html"
    return row(
        f"report, `{folder.name}`",
        ["report", image, "-o", "report.html"],
        lambda: spinalseg.write_report(image, "report.html"),
        (lambda: panel_on(verb, image), "reportButton"),
    )


def naming(folder):
    image = folder / "image.nii.gz"
    return row(f"levels, `{folder.name}`", ["levels", image, "-o", "d.mrk.json"], lambda: spinalseg.find_levels(image))


def measuring(verb, folder):
    mask, button = f"{folder.name}.nii.gz", "applyButton"
    panel = (lambda: after(panel_on(verb, folder / "image.nii.gz"), button), "measureButton")
    return row(
        f"measure, `{folder.name}`", ["measure", mask, "-o", "t.csv"], lambda: spinalseg.measure_mask(mask), panel
    )


def changing(first, second):
    def prepare():
        import slicer

        panel = panel_on("cord", first)
        panel.ui.secondVisitChoice.setCurrentNode(slicer.util.loadVolume(str(second)))
        return panel

    return row(
        f"change, `{first.parent.name}`",
        ["change", first, second, "-o", "t.csv"],
        lambda: spinalseg.measure_change(first, second),
        (prepare, "changeButton"),
    )


def exporting(series):
    write_volume(spinalseg.read_volume(series), "series.nrrd")
    spinalseg.save(spinalseg.segment_canal(series), "soft.nrrd", soft=True)
    panel = (
        lambda: after(
            panel_on("canal", Path("series.nrrd").resolve()),
            "applyButton",
            dicomFolderChoice=series,
            exportFileChoice="rs.dcm",
        ),
        "exportButton",
    )
    return row(
        f"export, `{series.name}`",
        ["export", "soft.nrrd", "--dicom", series, "-o", "rs.dcm"],
        lambda: spinalseg.export("soft.nrrd", series, "rs.dcm"),
        panel,
    )


def batching(scans):
    def fresh(run):
        shutil.rmtree("out", ignore_errors=True)
        return f"{run():.2f}"

    words = ["batch", "cord", *scans, "-o", "out"]
    runs = (
        lambda: cost([*CONSOLE, *words], 1).seconds,
        lambda: seconds(lambda: spinalseg.run_batch("cord", scans, "out"), 1),
        lambda: cost([*BATCH_MODE, *words], 1).seconds,
    )
    yield f"batch of {len(scans)} MR", *map(fresh, runs), "", ""
    batch = spinalseg.run_batch("cord", scans, "out")
    yield "its review sheet", "", f"{seconds(lambda: write_review(batch)):.2f}", "", "", ""


def report(data):
    ct, mr, stages = data / "ct", data / "mr", []
    rows = [segmenting("canal", ct / name, False, stages) for name in ("lungfcp-0001", "lung1-002")]
    rows += [segmenting("cord", mr / name, True, stages) for name in ("gmc9584_t2s", "errsm18_t2")]
    rows += [segmenting("cord", mr / name, False, stages) for name in ("sgsingle_glen_mt", "pam50_t2_template")]
    rows += [segmenting("cord", data / "spine" / name, False, stages) for name in ("chu10", "head_uih_1")]
    rows += [paper_alone("canal", ct / "lung1-002", [])]
    rows += [paper_alone("cord", mr / "errsm18_t2", ["--energy", "paper"], energy="paper")]
    rows += [sac(mr / "errsm18_t2"), sac(data / "spine/chu10")]
    rows += [reporting("cord", mr / "errsm18_t2"), reporting("cord", data / "spine/chu10")]
    rows += [reporting("canal", ct / "lung1-002")]
    rows += [naming(ct / "lung1-002"), naming(data / "spine/chu10")]
    rows += [measuring("cord", mr / "pam50_t2_template"), measuring("canal", ct / "lung1-002")]
    rows += [
        changing(mr / first / "image.nii.gz", mr / second / "image.nii.gz")
        for first, second in (("gmc9584_t2s", "gmc9584_t2s_run2"), ("errsm18_t2",) * 2)
    ]
    rows += [exporting(data / "dicom/crlm-1004"), *batching(sorted(mr.glob("gmc*/image.nii.gz"))[:10])]
    lay_out("ct", [CtPhantom(spacing_mm=(1.3,) * 3)])
    lay_out("mr", [MrPhantom()])
    for verb in ("canal", "cord"):
        words = ["train", verb, "cases", "-o", "m.npz", "--effort", 0.02]
        rows.append(
            row(
                f"train {verb} on a phantom, effort 0.02",
                words,
                lambda verb=verb: spinalseg.train(verb, "cases", "m.npz", effort=0.02),
                repeats=1,
            )
        )
    table("Seconds", ("Work", "Console", "Python", "Slicer batch", "Panel", "Console's peak, MB"), rows)
    table("Stages, seconds", ("Work", "Stages"), stages)
