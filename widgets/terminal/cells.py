"""Fit phrases to terminal cells. All text passes through here, and comes out unable to steer the terminal."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from rich.cells import cell_len, chop_cells, set_cell_size

from workbench.widgets.formatting import printable
from workbench.widgets.sheet import Phrase, Tone

Align: TypeAlias = Literal["left", "right", "end"]
""""end" is left-aligned, and loses its start when it is too long: names differ most at their ends."""

LONGEST_TEXT = 4000
_EIGHTHS = " ▏▎▍▌▋▊▉"


def width_of(phrases: Iterable[Phrase]) -> int:
    return sum(cell_len(printable(phrase.text)) for phrase in phrases)


def fit(phrases: Sequence[Phrase], width: int, align: Align = "left") -> list[Phrase]:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    safe = [Phrase(printable(text), tone) for text, tone in phrases]
    spare = width - sum(cell_len(phrase.text) for phrase in safe)
    if spare >= 0:
        return [Phrase(" " * spare), *safe] if align == "right" else [*safe, Phrase(" " * spare)]
    if width < 1:
        return []
    if align == "end":
        return _mirrored(_cut(_mirrored(safe), width))
    return _cut(safe, width)


def _mirrored(phrases: Sequence[Phrase]) -> list[Phrase]:
    return [Phrase(text[::-1], tone) for text, tone in reversed(phrases)]


def _cut(phrases: Sequence[Phrase], width: int) -> list[Phrase]:
    kept = []
    for text, tone in phrases:
        if cell_len(text) >= width:
            kept.append(Phrase(set_cell_size(text, width - 1) + "…", tone))
            break
        kept.append(Phrase(text, tone))
        width -= cell_len(text)
    return kept


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces, and inside a word that is longer than a line."""
    width = max(width, 2)
    shown = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
    lines = [""]
    for word in printable(shown).split(" "):
        joined = f"{lines[-1]} {word}" if lines[-1] else word
        if cell_len(joined) <= width:
            lines[-1] = joined
        elif cell_len(word) <= width:
            lines.append(word)
        else:
            lines[-1:] = chop_cells(joined, width)
    return lines


def bar(share: float, width: int, tone: Tone = "accent") -> Phrase:
    """A bar to the nearest eighth of a cell."""
    whole, part = divmod(round(min(max(share, 0.0), 1.0) * width * 8), 8)
    return Phrase("█" * whole + _EIGHTHS[part].strip(), tone)


def span_bar(start: float, share: float, width: int, tone: Tone = "accent") -> list[Phrase]:
    """A bar that begins `start` of the way along, and is never too thin to see."""
    offset = min(int(start * width), width - 1)
    return [Phrase(" " * offset), Phrase(bar(share, width).text[: width - offset] or "▏", tone)]


def columns_chart(counts: Sequence[int], width: int, height: int) -> list[str]:
    """Counts as columns, top line first. A count above zero always shows."""
    if len(counts) > width:
        edges = [len(counts) * column // width for column in range(width + 1)]
        heights = [sum(counts[edges[n] : edges[n + 1]]) / (edges[n + 1] - edges[n]) for n in range(width)]
    else:
        heights = [count for count in counts for _ in range(width // len(counts))]
    tallest = max(heights) or 1
    eighths = [max(1, round(count / tallest * height * 8)) if count else 0 for count in heights]
    return [
        "".join(" ▁▂▃▄▅▆▇█"[min(max(level - 8 * line, 0), 8)] for level in eighths) for line in reversed(range(height))
    ]
