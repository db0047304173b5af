"""Lists as a sentence gives them."""

from collections.abc import Iterable


def listed(words: Iterable[str]) -> str:
    """As "a", "a and b" or "a, b and c"."""
    words = list(words)
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
