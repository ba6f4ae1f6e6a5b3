"""Any plain accumulator, for rows that come in clusters."""

from typing import Any, Self

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.keyed import Keyed
from streamevals.accumulators.plain import Plain
from streamevals.accumulators.rollup import Rollup
from streamevals.accumulators.saving import kind_of
from streamevals.errors import InputError
from streamevals.results.report import Report


class Clustered(Keyed[Report], saved=True):
    """The metrics of an empty `accumulator`, with intervals that hold where rows are alike.

    A cluster is the rows of one user, question or image. For slices and panes, put it in Grouped.

    >>> from streamevals import BinaryMetrics
    >>> metrics = Clustered(BinaryMetrics())
    >>> metrics.update([1, 0, 1, 1], [0.9, 0.2, 0.4, 0.7], cluster=["ann", "ann", "bo", "cy"])
    >>> metrics.result()["accuracy"], metrics.result().why_withheld("accuracy")
    (0.75, 'there are too few clusters (it takes about 10)')
    """

    is_clustered = True

    def __init__(self, accumulator: Accumulator[Any]) -> None:
        template = options.template(accumulator, "Clustered")
        if not isinstance(template, Plain):
            raise InputError(
                "Clustered takes a plain accumulator. Grouped goes around it: "
                "Grouped(Clustered(BinaryMetrics()), by)."
            )
        self._template = template
        super().__init__(template.config)

    def result(self) -> Report:
        return self._reports(Rollup((), self.timeline, None, None, None, None)).total()

    def report(self) -> Report:
        return self.result()

    def total(self) -> Accumulator[Any]:
        """A plain accumulator of all the rows, which takes them to be independent."""
        contents = self.flushed()
        blocks = contents.table.rolled_up(contents.table.keys.without_buckets()).blocks
        return self._template.with_block(contents.config, blocks[0] if blocks else None)

    def config_state(self, config: MetricConfig) -> dict[str, Any]:
        return {"kind": self.kind, "of": config.to_state()}

    @classmethod
    def from_config_state(cls, state: dict[str, Any]) -> tuple[Self, MetricConfig]:
        template, config = kind_of(state["of"]).from_config_state(state["of"])
        return cls(template), config

    def to_state(self) -> dict[str, Any]:
        contents = self.flushed()
        return self.config_state(contents.config) | self._table_state(contents.table)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        blank, config = cls.from_config_state(state)
        return blank._with_saved_table(config, state)

    def __repr__(self) -> str:
        return f"<Clustered {self.config.kind}: {self.n:,} rows>"
