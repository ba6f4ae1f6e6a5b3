"""Any plain accumulator, by slice and by pane of time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Generic, Self, cast

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.buffer import MOST_ROWS
from streamevals.accumulators.chunks import read_all
from streamevals.accumulators.config import unlike
from streamevals.accumulators.contents import TableContents
from streamevals.accumulators.plain import Plain
from streamevals.accumulators.rollup import Rollup
from streamevals.accumulators.saving import kind_of
from streamevals.accumulators.timeline import Timeline
from streamevals.errors import InputError, MergeError, StreamevalsError
from streamevals.groups.block import Block
from streamevals.groups.keys import NO_PANE, GroupKeys, Retention
from streamevals.groups.table import Table, combined
from streamevals.inputs.arrays import Columns, check_aligned
from streamevals.inputs.slices import MAX_GROUPS, as_slice_columns, plain_slice, too_many_groups
from streamevals.parallel import parallel_map
from streamevals.results.reports import Reports

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Inner = TypeVar("Inner", bound=Accumulator[Any], default=Any)
else:
    from typing import TypeVar

    Inner = TypeVar("Inner")


class Grouped(Accumulator[Reports], Generic[Inner], saved=True):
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
        if not isinstance(template, Plain):
            raise InputError(
                "Rolling depends on the order of rows. In Grouped, use every and keep."
            )
        self._template = template
        self.by = tuple(options.names(() if by is None else by, "by"))
        self.timeline = Timeline.of(every, keep, timezone)
        table = Table(GroupKeys.none(len(self.by)))
        retention = Retention(panes) if (panes := self.timeline.panes_kept) else None
        self._has_labels = template.config.task.has_labels
        super().__init__(TableContents(template.config, table, True, retention))

    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        weight: Any = None,
        *,
        by: Any = None,
        time: Any = None,
    ) -> None:
        """Add one row or a batch. `by` maps each column to its values; `time` defaults to now.

        Around a Distribution or Predictions it takes one column, and `weight` by name.
        """
        if not self._has_labels:
            y_true, y_pred = 0.0, options.one_column(y_true, y_pred)
        key, buffer = self.key_of_row(by, time), self._buffer
        has_room = buffer.values[0].contents.most_groups < MAX_GROUPS - MOST_ROWS
        if not (key and has_room and buffer.offer(y_true, y_pred, weight, key)):
            check_aligned(y_true, y_pred, by, time)
            self._add(self.config.task.columns_of(y_true, y_pred, weight), by, time)

    def _add(self, columns: Columns, by: Any, time: Any) -> None:
        keys = self.keys_of_columns(columns, by, time)

        def with_batch(contents: TableContents) -> TableContents:
            config, batches = read_all(contents.config, columns)
            return contents.with_rows(config, batches, keys, self._refusing(InputError))

        self._change(with_batch)

    def _refusing(self, error: type[StreamevalsError]) -> Any:
        def refuse_too_many(keys: GroupKeys) -> None:
            values = {name: len(c.values) for name, c in zip(self.by, keys.slices, strict=True)}
            raise error(too_many_groups(values, len(np.unique(keys.panes))))

        return refuse_too_many

    def key_of_row(self, by: Any, time: Any) -> tuple[Any, ...] | None:
        """One row's pane and slice values, or None unless that is plainly what they are."""
        values, every = plain_slice(self.by, by), self.timeline.every
        if values is None or every is None:
            return None if values is None else (NO_PANE, *values)
        seconds = self.timeline.read_plain(time)
        return None if seconds is None else (every.pane(seconds), *values)

    def keys_of_columns(self, columns: Columns, by: Any, time: Any) -> GroupKeys:
        """Where rows are the positions of images or texts, `by` and `time` are of those."""
        if columns.origin is None:
            return self.keys_of(by, time, len(columns.labels))
        return self.keys_of(by, time, columns.origin.shape[0])[columns.origin.samples]

    def keys_of(self, by: Any, time: Any, rows: int) -> GroupKeys:
        """The group of each row."""
        slices, panes = as_slice_columns(self.by, by, rows), np.broadcast_to(NO_PANE, rows)
        if self.timeline.every and rows:
            panes = self.timeline.every.panes(self.timeline.read(time, rows))
        return GroupKeys(panes, tuple(slices))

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
        rollup = Rollup(self.by, self.timeline, by, every, last, where)
        contents = self.flushed()
        config = contents.config
        return rollup.reports(
            contents.table, config.constants, config.blank_report, contents.retention
        )

    def hold(self, pane: int | None) -> int | None:
        """Fold no pane from this one on, whatever `keep` says. None lets them all go.

        Gives the pane that is held, which is a later one if this one has been folded.
        """

        def holding(contents: TableContents) -> TableContents:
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

        retention: Retention | None = self._change(holding).retention
        return retention.held if retention else None

    def report(self) -> Reports:
        return self.result()

    def total(self, *, last: Any = None, where: Mapping[str, Any] | None = None) -> Inner:
        """A plain accumulator of all the rows, or of those that `last` and `where` leave."""
        rollup = Rollup(self.by, self.timeline, None, None, last, where)
        contents = self.flushed()
        blocks = rollup.table(contents.table).blocks
        whole = self._template.with_block(contents.config, blocks[0] if blocks else None)
        return cast(Inner, whole)

    def check_alike(self, other: Self) -> None:
        """Raises MergeError unless both cut their rows into the same groups."""
        if sorted(self.by) != sorted(other.by):
            raise unlike("by", sorted(self.by), sorted(other.by))
        self.timeline.check_alike(other.timeline)

    def _merge(self, other: Self) -> None:
        self.check_alike(other)
        theirs = other.flushed()
        table = theirs.table
        if other.by != self.by:
            table = table.rolled_up(table.keys.with_columns(map(other.by.index, self.by)))

        def with_table(mine: TableContents) -> TableContents:
            return mine.with_table(
                mine.config.merge(theirs.config), table, self._refusing(MergeError)
            )

        self._change(with_table)

    def to_state(self) -> dict[str, Any]:
        contents = self.flushed()
        held = contents.retention.held if contents.retention else None
        return {
            "kind": self.kind,
            "of": contents.config.to_state(),
            "by": list(self.by),
            **self.timeline.to_state(),
            **({} if held is None else {"held": held}),
            "keys": contents.table.keys.to_state(),
            "blocks": parallel_map(Block.section, contents.table.blocks),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        template, config = kind_of(state["of"]).from_config_state(state["of"])
        cuts = {name: state[name] for name in ("every", "keep", "timezone")}
        grouped = cls(template, state["by"], **cuts)
        blocks = [config.checked(block) for block in parallel_map(Block.opened, state["blocks"])]
        keys = grouped.restore_keys(state["keys"], sum(map(len, blocks)))
        if len(keys) > 2 * MAX_GROUPS:
            raise ValueError("it has too many groups")
        if state.get("held") is not None:
            grouped.timeline.check_saved(np.array([state["held"]]))
            grouped.hold(state["held"])
        contents = grouped.flushed()
        # This puts the groups in order, and leaves blocks as they are if they are in order.
        table = combined([Table(keys, tuple(blocks))], contents.retention, {}, config.blank)
        return grouped.with_contents(contents.with_state(config, table))

    def restore_keys(self, state: Mapping[str, Any], size: int) -> GroupKeys:
        keys = GroupKeys.from_state(state, size, len(self.by))
        self.timeline.check_saved(keys.panes[keys.panes != NO_PANE])
        return keys

    def __repr__(self) -> str:
        cuts = [f"{name}={value}" for name, value in self.timeline.to_state().items() if value]
        described = " ".join([self.config.kind, f"by={list(self.by)}", *cuts])
        return f"<Grouped {described}: {self.n:,} rows>"
