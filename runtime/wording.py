"""Counts, sizes and lists as they read in a sentence."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: "1 copy", "1,200 copies"."""
    if count != 1:
        noun = plural or (f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s")
    return f"{count:,} {noun}"


def byte_size(size: int | None) -> str:
    if size is None:
        return "?"
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= 0.99995 * scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def listed(items: Iterable[str], most: int = 4) -> str:
    """A short list: "a, b and c", or "a, b, c, d and 7 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
