"""The base of the widgets that draw only the lines in view."""

from collections.abc import Iterable
from typing import ClassVar, get_args

from rich.segment import Segment
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.widgets.sheet import Phrase, Tone


class LineView(ScrollView):
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        *(f"tone--{tone}" for tone in get_args(Tone)),
        "line--plain",
        "line--cursor",
    }
    DEFAULT_CSS = """
    LineView {
        overflow-x: hidden;
        scrollbar-size-vertical: 1;
        scrollbar-gutter: stable;
        & > .tone--plain { color: $foreground; }
        & > .tone--strong { color: $foreground; text-style: bold; }
        & > .tone--muted { color: $foreground 68%; }
        & > .tone--faint { color: $foreground 50%; }
        & > .tone--accent { color: $text-primary; }
        & > .tone--good { color: $text-success; }
        & > .tone--warning { color: $text-warning; }
        & > .tone--error { color: $text-error; }
        & > .tone--transfer { color: $text-accent; }
        & > .line--cursor { background: $foreground 7%; }
        &:focus > .line--cursor { background: $primary 22%; }
    }
    """

    @property
    def line_width(self) -> int:
        return self.scrollable_content_region.width

    def paint(self, phrases: Iterable[Phrase], under_cursor: bool = False) -> Strip:
        """Phrases that `cells` has made safe, as one full line."""
        line = self.get_component_rich_style("line--cursor" if under_cursor else "line--plain")
        segments = [
            Segment(text, self.get_component_rich_style(f"tone--{tone}") + line.background_style)
            for text, tone in phrases
            if text
        ]
        return Strip(segments).adjust_cell_length(self.line_width, line)
