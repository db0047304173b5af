"""A profile in one plain sentence. It gives measurements, and never a diagnosis."""

from collections.abc import Sequence

from spinalseg.measure.levels import place_name
from spinalseg.measure.narrowing import Narrowing, smallest_section
from spinalseg.measure.profile import Profile
from spinalseg.reliability import GOOD
from spinalseg.spine.discs import GUESS_MARK
from spinalseg.wording import listed

CLEARLY_LESS = 0.85
THICK_SLICE_MM = 3.5


def summary(profile: Profile, narrowings: Sequence[Narrowing]) -> str:
    """Where it is tightest and by how much, with any doubt that bears on that."""
    subject = f"the {profile.structure.name.lower()}" if profile.structure else "the mask"
    smallest = smallest_section(profile, "diameter_ap_mm")
    if not narrowings:
        return (
            f"No narrowing of {subject} stands out{_extent(profile)}; its smallest front-to-back diameter is "
            f"{_diameter(profile, smallest)}, {where(profile, smallest)}{_caveats(profile, smallest)}."
        )
    deepest, *others = sorted(narrowings, key=lambda each: each.rank)
    row = round(deepest.distance_mm)
    sizes = [f"{_diameter(profile, row)} from front to back{_less(deepest.compression_percent)}"]
    if deepest.area_reliability == GOOD or "area" in deepest.dip_in:
        rough = "" if deepest.area_reliability == GOOD else "roughly "
        sizes.append(f"{rough}{deepest.area_mm2:.0f} mm² in area{_less(deepest.area_reduction_percent)}")
    sentence = (
        f"{subject.capitalize()} narrows most {where(profile, row)}, to {' and '.join(sizes)}{_caveats(profile, row)}"
    )
    if others:
        places = dict.fromkeys(where(profile, round(each.distance_mm)) for each in others)
        sentence += f"; it narrows less {listed(places)}"
    is_tighter_elsewhere = profile["diameter_ap_mm"][smallest] < CLEARLY_LESS * deepest.diameter_ap_mm
    if is_tighter_elsewhere and place_name(profile, smallest) != deepest.level:
        sentence += f"; its smallest diameter is {_diameter(profile, smallest)}, {where(profile, smallest)}"
    return sentence + "."


def where(profile: Profile, row: int) -> str:
    """As "at C5-C6", or by distance where no level is known."""
    name = place_name(profile, row)
    if not name:
        return f"{row} mm from its top"
    return f"at about {name.removesuffix(GUESS_MARK)} (level uncertain)" if name.endswith(GUESS_MARK) else f"at {name}"


def _diameter(profile: Profile, row: int) -> str:
    diameter_mm = profile["diameter_ap_mm"][row]
    return f"{diameter_mm:.1f} mm" if profile.reliability.of_diameter_ap == GOOD else f"roughly {diameter_mm:.0f} mm"


def _less(percent: float) -> str:
    return f" ({percent:.0f} % less than nearby)" if percent >= 0.5 else ""


def _extent(profile: Profile) -> str:
    names = [name for name in profile.columns.get("level", []) if name]
    return f" from {names[0]} to {names[-1]}" if len(set(names)) > 1 else ""


def _caveats(profile: Profile, row: int) -> str:
    doubts = profile.doubts_at(row)
    thick = f" in {profile.reliability.slice_mm:.0f} mm slices, which can round a narrowing off"
    return thick * (profile.reliability.slice_mm > THICK_SLICE_MM) + f", though it is in doubt there ({doubts})" * bool(
        doubts
    )
