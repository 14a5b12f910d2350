"""One model on several targets."""

from workbench.notebook.result import Result, Rows, record_rows
from workbench.runtime.advice.compare import Comparison, TargetSummary
from workbench.widgets.web.card import Card, Grid, target_text


class ComparisonResult(Result[Comparison]):
    """Predicted. Its one table has a row for each target."""

    @property
    def targets(self) -> tuple[TargetSummary, ...]:
        return self.record.targets

    def _tables(self) -> dict[str, Rows]:
        columns, values = record_rows(TargetSummary, self.targets, without=["target"])
        named = [[target_text(one.target), *row] for one, row in zip(self.targets, values, strict=True)]
        return {"targets": Rows(["target", *columns], named)}

    def _card(self) -> Card:
        columns = ("Target", "Nodes", "Fall back", "Partitions", "Copies", "Casts added", "Fusions", "Top cause")
        return Card(
            title=self.record.model.name,
            subtitle="predicted, for each target",
            notes=tuple(dict.fromkeys(caveat for summary in self.targets for caveat in summary.caveats)),
            grid=Grid(columns, [_row(summary) for summary in self.targets]),
        )


def _row(summary: TargetSummary) -> tuple[str, ...]:
    fallbacks = summary.off_accelerator - summary.harmless
    counts = (summary.nodes, fallbacks, summary.partitions, summary.copies, summary.casts_added, summary.fusions)
    return (target_text(summary.target), *(f"{count:,}" for count in counts), summary.top_cause or "")
