"""Names for exported structures, within the 16 characters of AAPM TG-263."""

from collections.abc import Sequence

from spinalseg.errors import Refusal

MAX_CHARACTERS = 16


def structure_names(name: str, margins_mm: Sequence[float]) -> list[str]:
    """The structure's own, and then one for each margin."""
    if not 0 < len(name) <= MAX_CHARACTERS or not (name.isascii() and name.isprintable()) or "\\" in name:
        raise Refusal(
            f"A structure's name must be 1 to {MAX_CHARACTERS} plain letters, digits or signs. Choose another."
        )
    names = [name, *(_margin_name(name, mm) for mm in margins_mm)]
    if len(set(names)) < len(names):
        raise Refusal(f"Two margins would both be named {max(names, key=names.count)}. Give them in whole millimetres.")
    return names


def _margin_name(name: str, margin_mm: float) -> str:
    """Two digits of whole millimetres. Where that is too long the zero goes, and then the underscore."""
    digits = (f"{margin_mm:02.0f}", f"{margin_mm:.0f}") if margin_mm == round(margin_mm) else ("", "")
    for each in (f"{name}_PRV{digits[0]}", f"{name}_PRV{digits[1]}", f"{name}PRV{digits[1]}"):
        if len(each) <= MAX_CHARACTERS:
            return each
    raise Refusal(f'"{name}" leaves no room for its margin within {MAX_CHARACTERS} characters. Choose a shorter name.')
