"""The table that `measure` was asked for, and what the console says of it."""

from argparse import Namespace
from dataclasses import asdict, dataclass, fields

from spinalseg.errors import Refusal
from spinalseg.geometry.volume import Volume
from spinalseg.measure import levels, toolbox
from spinalseg.measure.narrowing import Narrowing, find_narrowings
from spinalseg.measure.profile import Profile
from spinalseg.measure.summary import summary


@dataclass(frozen=True)
class Table:
    """The rows to write, and the lines to print."""

    rows: list[dict[str, object]]
    headline: str
    doubts: list[str]
    columns: list[str] | None = None  # For a table that may have no rows.


def measured_table(profile: Profile, mask: Volume, arguments: Namespace) -> Table:
    """`mask` lies on its own grid, whose slices the toolbox's columns count."""
    every_doubt = [*profile.disc_doubts, *map(str, profile.doubts)]
    if arguments.narrowings:
        if arguments.sct_columns:
            raise Refusal("Spinal Cord Toolbox's columns have no place for narrowings. Leave out --sct-columns.")
        found = find_narrowings(profile)
        headline = f"{summary(profile, found)} Local narrowings: {len(found)}."
        return Table(list(map(asdict, found)), headline, every_doubt, [field.name for field in fields(Narrowing)])
    if arguments.per_level:
        stretches, rows = levels.each_level(profile), levels.level_rows(profile, profile.structure)
        headline = f"Measured {', '.join(str(row['level']) for row in rows)}."
        doubts = list(dict.fromkeys(doubt for stretch in stretches for doubt in levels.doubts_of(profile, stretch)))
    else:
        stretch = levels.chosen_stretch(profile, arguments.below_c2c3, arguments.levels)
        means = levels.means(profile, stretch)
        headline = f"Mean area {means['area_mm2']:.1f} mm2 over {means['length_mm']:.0f} mm of whole sections."
        if arguments.below_c2c3 is None and arguments.levels is None:
            stretches, rows, doubts = toolbox.each_section(profile), profile.rows(), every_doubt
        else:
            stretches, rows, doubts = [stretch], [means], levels.doubts_of(profile, stretch)
    if arguments.sct_columns:
        upright = mask.upright().grid
        rows = [toolbox.toolbox_row(profile, each, upright, str(arguments.mask)) for each in stretches]
    return Table(rows, headline, doubts)
