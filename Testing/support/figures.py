"""The manual's figures: results on real scans, and each method's steps."""

from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import spinalseg
from spinalseg.canal import method as canal_method
from spinalseg.geometry.sections import Sections
from spinalseg.networks import sigmoid
from spinalseg.progress import Progress
from spinalseg.report.pictures import CurvedView, Outline, Picture, section_planes, side_by_side
from spinalseg.sac import method as sac_method
from spinalseg.spine import strips
from spinalseg.spine.anatomy import Contents
from spinalseg.structures import CANAL, CORD, SAC

HEIGHT_PX, TILE_PX, CAPTION_PX, LABEL_PX = 520, 170, 26, 62
FONT = ImageFont.load_default(15)
LINE_COLOURS = {Contents.BRAIN_STEM: "violet", Contents.CORD: "yellow", Contents.SAC: "cyan", Contents.CANAL: "lime"}


def captioned(picture, text):
    sheet = Image.new("RGB", (max(picture.width, round(FONT.getlength(text)) + 12), picture.height + CAPTION_PX))
    sheet.paste(picture, (0, CAPTION_PX))
    ImageDraw.Draw(sheet).text((6, 4), text, "white", FONT)
    return sheet


def with_discs(picture, view, discs):
    pen = ImageDraw.Draw(picture)
    for disc in discs:
        x, y = view.pixels_of(np.array(disc.ras))
        pen.text(
            (max(x - 13 / view.pixel_mm, LABEL_PX), y),
            disc.label,
            "white",
            FONT,
            "rm",
            stroke_width=2,
            stroke_fill="black",
        )
    return picture


def step(caption, scan, mask, structure, line):
    """A curved sagittal view and three cross-sections, with a mask's outline."""
    outlines = [Outline(mask.with_voxels(mask.voxels.astype(np.float32)), structure)]
    sections = Sections.across(line)[(np.array([0.25, 0.5, 0.75]) * len(line.points_ras)).astype(int)]
    planes = (
        CurvedView.along(line, HEIGHT_PX).plane,
        np.vstack(section_planes(sections, structure.view_radius_mm, TILE_PX)),
    )
    return captioned(side_by_side([Picture.of(scan, outlines, plane).flat() for plane in planes], 2), caption)


def recording(module, name, into):
    """Keeps what one of a method's steps yields, while the method runs as it always does."""
    original = getattr(module, name)

    def recorded(*arguments):
        into.extend([arguments, *original(*arguments)])
        return into[1:]

    return patch.object(module, name, recorded)


def results(data):
    views = []
    for name, caption in (
        ("ct/4dlung-113-detail", "Canal, beside rods"),
        ("ct/crlm-1004-detail", "Canal, lumbar"),
        ("mr/errsm22_t2", "Cord and sac, T2"),
        ("mr/errsm30_t2_full", "Cord and sac, T2"),
        ("mr/errsm21_t1", "Cord, T1"),
    ):
        scan = spinalseg.read_volume(data / name / "image.nii.gz")
        verb = "canal" if name.startswith("ct") else "sac" if "t2" in name else "cord"
        result = getattr(spinalseg, f"segment_{verb}")(scan)
        view = CurvedView.along(result.line, HEIGHT_PX)
        outlines = [Outline(each.fractions, each.structure) for each in (result, result.cord) if each]
        views.append(captioned(with_discs(Picture.of(scan, outlines, view.plane).flat(), view, result.discs), caption))
    return side_by_side(views)


def canal_steps(data):
    scan, kept = spinalseg.read_volume(data / "ct/hcc-007-detail/image.nii.gz"), []
    with recording(canal_method, "walk_canal", kept):
        canal = spinalseg.segment_canal(scan)
    masks = {
        "1. The classifier's seeds": kept[1].mask,
        "2. The first walk": kept[2].mask,
        "3. The last walk": kept[-1].mask,
        "4. The wall": canal.fractions,
    }
    return side_by_side([step(caption, scan, mask, CANAL, canal.line) for caption, mask in masks.items()], 14)


def cord_steps(data):
    session = spinalseg.CordSession(data / "mr/errsm18_t2/image.nii.gz")
    cord, tracer = session.segment(), session.tracers.holding(None, Progress())
    masks = {
        "1. Pixels that look like cord": tracer.stack.coarse.with_voxels(
            sigmoid(tracer.cord_map.log_odds).transpose(1, 2, 0)
        ),
        "2. The minimal path's shapes": session.segment(refine=False).fractions,
        "3. The refined outline": cord.fractions,
    }
    return side_by_side([step(caption, session.scan, mask, CORD, cord.line) for caption, mask in masks.items()], 14)


def sac_steps(data):
    scan, kept = spinalseg.read_volume(data / "mr/errsm22_t2/image.nii.gz"), []
    with recording(sac_method, "walk_sac", kept):
        sac = spinalseg.segment_sac(scan)
    straight = kept[0][0]
    image, line = straight.volume(np.nan_to_num(straight.values)), kept[-1].line
    steps = [
        step("1. Straightened, and classified", image, straight.volume(straight.probability), SAC, line),
        step("2. The walk", image, kept[-1].mask, SAC, line),
        step("3. The wall, on the scan itself", scan, sac.fractions, SAC, sac.line),
    ]
    return side_by_side(steps, 14)


def spine_steps(data):
    session = spinalseg.CordSession(data / "mr/errsm30_t2_full/image.nii.gz")
    reading, scan = session.spine.reading, session.scan
    view, no_outline = CurvedView.along(reading.line, HEIGHT_PX), [Outline(scan.with_voxels(0 * scan.voxels), CORD)]

    def with_line(colours):
        picture = Picture.of(scan, no_outline, view.plane).flat()
        for (x, y), colour in zip(view.pixels_of(reading.line.points_ras), colours):
            ImageDraw.Draw(picture).ellipse((x - 1.5, y - 1.5, x + 1.5, y + 1.5), colour)
        return picture

    rows = strips.rows_at(
        reading.line.at(np.linspace(0, reading.line.length_mm, HEIGHT_PX)), np.array([1.0, 0, 0]), 100
    )
    front_mm = np.arange(*strips.SAGITTAL_FRONT_MM[[0, -1]], -reading.line.length_mm / HEIGHT_PX)[None]
    straightened = Picture.of(scan, no_outline, rows.points(0 * front_mm, front_mm)).flat()
    read = with_discs(with_line(LINE_COLOURS.get(each, "grey") for each in reading.contents), view, reading.discs)
    steps = {
        "1. The line": with_line(["white"] * len(reading.contents)),
        "2. Straightened": straightened,
        "3. Its contents and discs": read,
    }
    return side_by_side([captioned(picture, caption) for caption, picture in steps.items()], 14)
