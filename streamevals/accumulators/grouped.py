"""Any plain accumulator, by slice and by pane of time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Generic, Self, cast

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.contents import TableContents
from streamevals.accumulators.keyed import Keyed
from streamevals.accumulators.plain import Plain
from streamevals.accumulators.rollup import Rollup
from streamevals.accumulators.saving import kind_of
from streamevals.accumulators.timeline import Timeline
from streamevals.errors import InputError
from streamevals.groups.keys import Retention
from streamevals.groups.table import combined
from streamevals.results.reports import Reports

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Inner = TypeVar("Inner", bound=Accumulator[Any], default=Any)
else:
    from typing import TypeVar

    Inner = TypeVar("Inner")


class Grouped(Keyed[Reports], Generic[Inner], saved=True):
    """The metrics of an empty `accumulator` for each slice of `by` and each pane of `every`.

    Panes older than `keep` fold into one remainder for each slice, so no row is lost. Days, weeks
    and months are those of `timezone`, as are times with no zone.

    >>> from streamevals import BinaryMetrics
    >>> groups = Grouped(BinaryMetrics(), by=["shop"])
    >>> groups.update([1, 0, 1], [0.9, 0.2, 0.4], by={"shop": ["de", "de", "fr"]})
    >>> {report.key["shop"]: report["accuracy"] for report in groups.result()}
    {'de': 1.0, 'fr': 0.0}
    """

    def __init__(
        self,
        accumulator: Inner,
        by: str | Iterable[str] | None = (),
        *,
        every: Any = None,
        keep: Any = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        if isinstance(accumulator, Grouped):
            raise InputError("One Grouped takes all the columns: pass them together, in by.")
        template = options.template(accumulator, "Grouped")
        if not isinstance(template, Plain | Clustered):
            raise InputError(
                "Rolling depends on the order of rows. In Grouped, use every and keep."
            )
        self._template, self.is_clustered = template, template.is_clustered
        self.by = tuple(options.names(() if by is None else by, "by"))
        self.timeline = Timeline.of(every, keep, timezone)
        super().__init__(template.config)

    def result(
        self,
        *,
        by: str | Iterable[str] | None = None,
        every: Any = None,
        last: Any = None,
        where: Mapping[str, Any] | None = None,
    ) -> Reports:
        """A Report for each group. Naming `by` or `every` rolls up to what is named, and no more.

        `last` keeps the newest panes, and `where` the slices with those values.
        """
        if by is None and every is None:
            by, every = self.by, self.timeline.every
        return self._reports(Rollup(self.by, self.timeline, by, every, last, where))

    def hold(self, pane: int | None) -> int | None:
        """Fold no pane from this one on, whatever `keep` says. None lets them all go.

        Gives the pane that is held, which is a later one if this one has been folded.
        """

        def with_hold(contents: TableContents) -> TableContents:
            contents, held = contents.flushed(), pane
            if contents.retention is None:
                return contents
            table = contents.table
            if held is not None and (newest := table.keys.newest) is not None:
                held = max(held, contents.retention.oldest(newest))
            retention = contents.retention._replace(held=held)
            if (table.keys.keeping(retention).panes != table.keys.panes).any():
                table = combined([table], retention, {}, contents.config.blank)
            return replace(contents, table=table, retention=retention)

        retention: Retention | None = self._change(with_hold).retention
        return retention.held if retention else None

    def report(self) -> Reports:
        return self.result()

    def total(self, *, last: Any = None, where: Mapping[str, Any] | None = None) -> Inner:
        """The wrapped accumulator with all the rows, or those that `last` and `where` leave."""
        rollup = Rollup(self.by, self.timeline, None, None, last, where)
        contents = self.flushed()
        empty = self._template.empty_contents
        whole = empty.with_state(contents.config, rollup.table(contents.table))
        return cast(Inner, self._template.with_contents(whole))

    def to_state(self) -> dict[str, Any]:
        contents = self.flushed()
        held = contents.retention.held if contents.retention else None
        return {
            "kind": self.kind,
            "of": self._template.config_state(contents.config),
            "by": list(self.by),
            **self.timeline.to_state(),
            **({} if held is None else {"held": held}),
            **self._table_state(contents.table),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        template, config = kind_of(state["of"]).from_config_state(state["of"])
        cuts = {name: state[name] for name in ("every", "keep", "timezone")}
        grouped = cls(template, state["by"], **cuts)
        if state.get("held") is not None:
            grouped.timeline.check_saved(np.array([state["held"]]))
            grouped.hold(state["held"])
        return grouped._with_saved_table(config, state)

    def __repr__(self) -> str:
        cuts = [f"{name}={value}" for name, value in self.timeline.to_state().items() if value]
        kind = f"Clustered {self.config.kind}" if self.is_clustered else self.config.kind
        described = " ".join([kind, f"by={list(self.by)}", *cuts])
        return f"<Grouped {described}: {self.n:,} rows>"
