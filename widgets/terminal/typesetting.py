"""Set a sheet in lines of a given width."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from workbench.runtime.records.profile import TensorStatistics
from workbench.widgets.plan_index import Place
from workbench.widgets.sheet import Drawing, Field, Heading, Histogram, Paragraph, Phrase, Sheet, SideBySide
from workbench.widgets.terminal.cells import columns_chart, fit, width_of, wrap

LABEL_WIDTHS = range(8, 21)
HISTOGRAM_HEIGHT = 2
HISTOGRAM_WIDTH = 32


class Line(NamedTuple):
    phrases: Sequence[Phrase] = ()
    link: Place | None = None
    right_link: Place | None = None
    """For the right half of a side-by-side line."""


def typeset(sheet: Sheet, width: int) -> list[Line]:
    lines: list[Line] = []
    label_width = _label_width(sheet, width)
    for position, block in enumerate(sheet):
        if lines and isinstance(block, Heading | SideBySide):
            lines.append(Line())
        match block:
            case Heading():
                lines += _heading(block, width)
                label_width = _label_width(sheet[position + 1 :], width)
            case Paragraph(text, tone, link, indent):
                tone = "accent" if link and tone == "plain" else tone
                lines += [Line([Phrase(" " * indent + part, tone)], link) for part in wrap(text, width - indent)]
            case Field():
                lines += _field(block, label_width, width)
            case Drawing(phrases, link):
                room = width - width_of(phrases[:-1])
                lines.append(Line(fit([*phrases[:-1], *fit(phrases[-1:], room, "end")], width), link))
            case Histogram(statistics):
                lines += _histogram(statistics, width)
            case SideBySide():
                lines += _side_by_side(block, width)
    return lines


def _label_width(sheet: Sheet, width: int) -> int:
    """Labels line up as far as the next heading."""
    longest = LABEL_WIDTHS[0]
    for block in sheet:
        if isinstance(block, Heading):
            break
        if isinstance(block, Field):
            longest = max(longest, len(block.label))
    return min(longest, LABEL_WIDTHS[-1], width // 2)


def _heading(heading: Heading, width: int) -> Iterator[Line]:
    title, basis = Phrase(heading.text, "strong"), Phrase(heading.basis, "faint")
    room = width - width_of([title])
    if width_of([basis]) < room:
        yield Line([*fit([title], width - room), *fit([basis], room, "right")])
    else:
        for text, tone in (title, basis):
            yield from (Line([Phrase(part, tone)]) for part in wrap(text, width) if part)


def _field(field: Field, label_width: int, width: int) -> Iterator[Line]:
    room = width - label_width - 2
    if field.link:
        values = [fit([Phrase(field.value, "accent")], room, "end")]
    else:
        values = [[Phrase(part, field.tone)] for part in wrap(field.value, room)]
    for position, value in enumerate(values):
        label = fit([Phrase(field.label * (position == 0), "muted")], label_width)
        yield Line([*label, Phrase("  "), *value], field.link)


def _histogram(statistics: TensorStatistics, width: int) -> Iterator[Line]:
    chart = columns_chart(statistics.histogram, max(min(width - 2, HISTOGRAM_WIDTH), 1), HISTOGRAM_HEIGHT)
    yield from (Line([Phrase(f"  {line}", "accent")]) for line in chart)
    low, high = f"{statistics.min:.3g}", f"{statistics.max:.3g}"
    yield Line([Phrase(f"  {low} {high.rjust(len(chart[0]) - len(low) - 1)}", "muted")])


def _side_by_side(block: SideBySide, width: int) -> Iterator[Line]:
    half = (width - 3) // 2
    for left, right in zip_longest(typeset(block.left, half), typeset(block.right, half), fillvalue=Line()):
        yield Line([*fit(left.phrases, half), Phrase(" │ ", "faint"), *right.phrases], left.link, right.link)
