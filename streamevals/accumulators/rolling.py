"""Any accumulator, over exactly the last rows."""

from typing import Any, Self, overload

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator, Result
from streamevals.accumulators.chunks import read_all
from streamevals.accumulators.config import unlike
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.plain import Plain
from streamevals.accumulators.saving import restore
from streamevals.accumulators.window import RollingContents, RollingStatistics
from streamevals.errors import InputError
from streamevals.groups.block import Block
from streamevals.groups.keys import GroupKeys
from streamevals.inputs.arrays import Columns, check_aligned
from streamevals.inputs.slices import as_slice_columns
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.tasks.batch import Batch, joined

SIZES = range(1, 50_000_001)


class Rolling(Accumulator[Result], saved=True):
    """The metrics of an empty `accumulator` over the last `size` rows.

    It keeps those rows and never subtracts, so one that has left leaves no trace. Merging appends
    the other's rows as the later ones.

    >>> from streamevals import R2
    >>> recent = Rolling(R2(), size=3)
    >>> recent.update([1e18, 1, 2, 3], [0, 1, 2, 3])
    >>> recent.result()
    1.0
    """

    def __init__(self, accumulator: Accumulator[Result], size: int) -> None:
        template = options.template(accumulator, "Rolling")
        if template.is_clustered:
            raise InputError(
                "Rolling does not take clusters. For a window of time, use "
                "Grouped(Clustered(...), every=...) and read it with last=."
            )
        if not isinstance(template, Plain | Grouped):
            raise InputError("This accumulator is rolling already. Wrap the one inside it.")
        self._template, self._is_grouped = template, isinstance(template, Grouped)
        self.by, self.timeline = template.by, template.timeline
        self._has_labels = template.config.task.has_labels
        self.size = options.whole_number(size, "size", SIZES)
        super().__init__(RollingContents(template.config, self.size))

    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        weight: Any = None,
        *,
        by: Any = None,
        time: Any = None,
    ) -> None:
        """Add one row or a batch, oldest first. `by` and `time` are for a Grouped inside."""
        if not self._has_labels:
            y_true, y_pred = 0.0, options.one_column(y_true, y_pred)
        if self._is_grouped:
            key = self._template.key_of_row(by, time)  # type: ignore[union-attr]
            if key and self._buffer.offer(y_true, y_pred, weight, key):
                return
        elif by is None and self._buffer.offer(y_true, y_pred, weight):
            return
        check_aligned(y_true, y_pred, by, time)
        self._add(self.config.task.columns_of(y_true, y_pred, weight), by, time)

    def _add(self, columns: Columns, by: Any, time: Any) -> None:
        keys = None
        if isinstance(self._template, Grouped):
            keys = self._template.keys_of_columns(columns, by, time)
        else:
            as_slice_columns((), by, 0)  # refuses slices, which would be ignored
        self._change(lambda window: window.with_rows(*read_all(window.config, columns), keys))

    @overload
    def window(self: "Rolling[Reports]") -> Grouped[Accumulator[Report]]: ...
    @overload
    def window(self) -> Accumulator[Result]: ...
    def window(self) -> Any:
        """An accumulator of the wrapped kind with the rows now in the window."""
        return self._wrapped(self._change())

    def _wrapped(self, window: RollingContents) -> Any:
        template, config = self._template, window.config
        if not window.n:
            return template.blank()
        if isinstance(template, Grouped):
            batches = [stretch.rows for stretch in window.stretches]
            keys = GroupKeys.concat(window.keys)
            return template.with_contents(template.empty_contents.with_rows(config, batches, keys))
        statistics = RollingStatistics(window)
        block = Block(np.array([window.n]), {name: statistics[name] for name in config.recipes})
        return template.with_block(config, block)

    def report(self) -> Report | Reports:
        report: Report | Reports = self.window().report()
        return report

    def result(self) -> Result:
        window, live = self._change(), self._buffer.values[0]
        if live.contents is window and live.last_read[0]:
            return live.last_read[1]  # type: ignore[no-any-return]
        result: Result
        if isinstance(self._template, Grouped):
            result = self._wrapped(window).result()
        else:
            result = self._template.present(window.config, RollingStatistics(window), window.n)
        if live.contents is window:
            live.last_read = 1, result
        return result

    @property
    def n(self) -> int:
        return min(super().n, self.size)

    def _merge(self, other: Self) -> None:
        if other.size != self.size:
            raise unlike("size", self.size, other.size)
        self._template.blank().merge(other._template)  # type: ignore[arg-type]
        if other.by != self.by:
            raise unlike("by", self.by, other.by)
        theirs = other._change()
        self._change(
            lambda mine: mine.with_stretches(mine.config.merge(theirs.config), theirs.stretches)
        )

    def to_state(self) -> dict[str, Any]:
        window = self._change()
        template = self._template.with_contents(
            self._template.empty_contents.with_config(window.config)
        )
        batches = joined([stretch.rows for stretch in window.stretches])
        measured = [dict(rows.measured) for rows in batches]
        return {
            "kind": self.kind,
            "of": template.to_state(),
            "size": self.size,
            "batches": [rows.to_state() for rows in batches],
            **({"measured": measured} if any(measured) else {}),
            "keys": GroupKeys.concat(window.keys).compact().to_state() if window.keys else None,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        template = restore(state["of"])
        rolling, config = cls(template, state["size"]), template.config
        saved = zip(
            state["batches"], state.get("measured", [{}] * len(state["batches"])), strict=True
        )
        batches = [config.restore_batch(Batch.restore(*one)) for one in saved]
        keys = None
        if isinstance(template, Grouped) and batches:
            keys = template.restore_keys(state["keys"], sum(map(len, batches)))
        return rolling.with_contents(rolling.empty_contents.with_rows(config, batches, keys))

    def __repr__(self) -> str:
        return f"<Rolling {self._template.kind} size={self.size}: {self.n:,} rows>"
