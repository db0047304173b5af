"""The command line's grammar."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from pathlib import Path

from spinalseg.structures import STRUCTURES
from spinalseg.version import VERSION

_IMAGE_HELP = "a 3-D image file, or a DICOM folder"


def number(text: str) -> float:
    """An argument's type that, unlike float, takes neither NaN nor infinity."""
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def positive(text: str) -> int:
    """An argument's type for a whole number from 1 up."""
    if (value := int(text)) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return value


def build_parser() -> ArgumentParser:
    """The parser of every command. `command` names the function of `commands.py` that runs it."""
    parser = ArgumentParser(
        "spinalseg",
        description="The spinal canal in CT, and the cord and the dural sac in MR. "
        "Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"spinalseg {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, output: str | None = None) -> ArgumentParser:
        each = commands.add_parser(name, help=purpose, description=purpose)
        if output:
            each.add_argument("-o", "--output", type=Path, required=True, metavar=output)
        return each

    command("demo", "run both methods on generated phantoms, with pictures").add_argument(
        "-o", "--output", type=Path, default=Path("demo"), metavar="DIR"
    )

    canal = command("canal", "segment the bony spinal canal in a CT", "MASK")
    cord = command("cord", "segment the spinal cord in an MR; without seeds, it finds them", "MASK")
    sac = command("sac", "segment the dural sac in an MR with bright fluid", "MASK")
    levels = command("levels", "find and name the discs in a CT or an MR", "DISCS.mrk.json")
    report = command("report", "segment whatever suits a CT or an MR, and write a one-page report", "REPORT.html")
    for each in (canal, cord, sac, levels, report):
        each.add_argument("image", type=Path, help=_IMAGE_HELP)
    for each in (canal, cord, sac):
        each.add_argument("--soft", action="store_true", help="write each voxel's fraction, not 0 and 1")
    for each in (canal, sac):
        _add_point(each, "--outside", "a point that the mask must leave out")
    cord.add_argument("--energy", choices=("learned", "paper"), default="learned", help="paper is the published energy")
    cord.add_argument("--no-refine", action="store_true", help="keep the path's own shapes, as the paper does")
    canal.add_argument("--no-refine", action="store_true", help="keep the random walker's own mask, as the paper does")

    measure = command("measure", "measure any mask of the cord, the sac or the canal", "TABLE.csv")
    measure.add_argument("mask", type=Path)
    measure.add_argument("--label", type=positive, help="the value to measure in a label map")
    measure.add_argument(
        "--canal", type=Path, metavar="MASK", help="add the share of this sac or canal that the cord fills"
    )
    measure.add_argument("--sct-columns", action="store_true", help="use Spinal Cord Toolbox's column names")
    anchor = measure.add_mutually_exclusive_group()
    anchor.add_argument(
        "--discs",
        type=Path,
        metavar="FILE",
        help="your own disc points or levels file; by default, those in the mask's record",
    )
    anchor.add_argument("--c2c3", type=number, nargs=3, metavar=("R", "A", "S"), help="a point on the C2-C3 disc")
    table = measure.add_mutually_exclusive_group()
    table.add_argument("--per-level", action="store_true", help="a row per vertebral level")
    table.add_argument("--narrowings", action="store_true", help="a row per local narrowing")

    change = command("change", "measure the change in cord area between two visits", "TABLE.csv")
    change.add_argument("image1", type=Path, help=_IMAGE_HELP + "; seeds are on this one")
    change.add_argument("image2", type=Path)
    change.add_argument(
        "--dates", type=date.fromisoformat, nargs=2, metavar="YYYY-MM-DD", help="if the scans do not carry them"
    )

    change.add_argument(
        "--masks",
        type=Path,
        nargs=2,
        default=[None, None],
        metavar="MASK",
        help="measure these ready masks as they are",
    )
    change.add_argument(
        "--series", nargs="+", default=[None], metavar="NUMBER", help="the series of each DICOM folder, or one for both"
    )

    evaluate = command("evaluate", "compare a mask with a reference")
    evaluate.add_argument("mask", type=Path)
    evaluate.add_argument("reference", type=Path, help="a mask, or an RTSTRUCT")
    evaluate.add_argument("--name", help="the structure of an RTSTRUCT")

    batch = command("batch", "run a cohort to tables and a review sheet; run it again to resume", "DIR")
    batch.add_argument("structure", choices=STRUCTURES)
    batch.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="files, folders, or a table of cases")
    batch.add_argument(
        "--contrast",
        action="append",
        default=[],
        metavar="T2w",
        help="run only scans of this contrast; repeat it for more",
    )
    batch.add_argument("--rtstruct", action="store_true", help="also export an RTSTRUCT for every DICOM case")
    batch.add_argument("--jobs", type=positive, default=1, metavar="N", help="scans to run at once")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    export = command("export", "write a mask as DICOM; with no mask, segment the series first", "FILE")
    export.add_argument("mask", type=Path, nargs="?")
    export.add_argument("--dicom", type=Path, required=True, metavar="DIR", help="the source series")
    export.add_argument("--name", help="the structure's name, of up to 16 characters")
    export.add_argument("--levels", metavar="C1:L2", help="export only these vertebrae")
    export.add_argument("--into", type=Path, metavar="RTSTRUCT", help="also hold this structure set's structures")
    export.add_argument("--format", dest="file_format", choices=("rtstruct", "seg"), default="rtstruct")
    for each in (batch, export):
        each.add_argument(
            "--margin",
            dest="margins_mm",
            type=number,
            action="append",
            default=[],
            metavar="MM",
            help="export a structure grown by this margin too; repeat it for more",
        )
    for each in (report, export):
        each.add_argument("--discs", type=Path, metavar="FILE", help="your own disc points or levels file")

    train = command("train", "train a model for --model from a folder of cases", "MODEL")
    train.add_argument("structure", choices=[*STRUCTURES, "spine"])
    train.add_argument(
        "--landmarks", type=Path, action="append", default=[], metavar="FILE", help="more landmarks for the cases"
    )
    train.add_argument("cases", type=Path)
    train.add_argument("--leave-out-fold", type=int, choices=range(3), help="hold back a third of the subjects")
    train.add_argument("--seed", type=int, default=0)
    train.add_argument("--effort", type=number, default=1.0, help="scales the amount of training data")

    for each in (canal, cord, sac, change):
        each.add_argument("--seeds", type=Path, metavar="FILE", help="Slicer markups: .mrk.json, .fcsv or .csv")
        _add_point(each, "--point", "a seed in mm; repeat it for more")
    for each in (canal, cord, sac, levels, report, change, batch, export):
        each.add_argument(
            "--model",
            type=Path,
            action="append",
            default=[],
            metavar="FILE",
            help="a model from spinalseg train; repeat it for one of another kind",
        )
    for each in (canal, cord, sac, levels, report, export):
        each.add_argument("--series", metavar="NUMBER", help="which series of a DICOM folder, by number or UID")
    for each in (measure, export):
        each.add_argument("--structure", choices=STRUCTURES, help="what the mask shows, if it has no record")
    for group in (table, batch.add_mutually_exclusive_group()):
        group.add_argument("--levels", metavar="C2:C3", help="the mean over these vertebrae")
        group.add_argument(
            "--below-c2c3", type=number, metavar="MM", help="the mean over this stretch below the C2-C3 disc"
        )
    for each in commands.choices.values():
        each.add_argument(
            "--install-dependencies",
            action="store_true",
            help="under Slicer, first install what training needs",
        )
    return parser


def _add_point(parser: ArgumentParser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=number, nargs=3, action="append", default=[], metavar=("R", "A", "S"), help=purpose)
