"""What every accumulator can do."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from threading import RLock
from typing import Any, Generic, Self, TypeVar

from streamevals.accumulators.buffer import Buffer
from streamevals.accumulators.config import MetricConfig, unlike
from streamevals.accumulators.contents import Contents, TableContents
from streamevals.accumulators.saving import Saveable
from streamevals.accumulators.timeline import Timeline
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.state.files import FilePath

Result = TypeVar("Result", covariant=True)


class Accumulator(Saveable, Generic[Result]):
    """Rows go in with `update`, shards combine with `merge`, and `result` reads the metrics.

    A call that raises or is interrupted takes effect whole or not at all, and threads may share an
    accumulator.
    """

    by: tuple[str, ...] = ()  # the columns, and the panes, that `update` sorts rows into
    timeline = Timeline()
    is_clustered = False  # whether `update` takes each row's cluster
    _saved_attributes = frozenset({"_buffer", "empty_contents", "_lock"})
    _new_lock = staticmethod(RLock)  # so that a signal handler can save in the middle of an update

    def __init__(self, empty: Contents) -> None:
        self.empty_contents: Any = empty
        self._buffer = Buffer(empty)
        self._make_lock()

    @abstractmethod
    def update(self, y_true: Any, y_pred: Any, weight: Any = None) -> None:
        """Add one row, or a batch: lists, NumPy, pandas, polars, Arrow or torch."""

    @abstractmethod
    def result(self) -> Result: ...

    @abstractmethod
    def report(self) -> Report | Reports:
        """The result with its reasons, bounds and intervals; for groups, one Report each."""

    @abstractmethod
    def _merge(self, other: Self) -> None:
        """Add the rows of an accumulator of the same kind, never holding both locks."""

    def _change(self, change: Callable[[Any], Any] = lambda contents: contents) -> Any:
        """The one way that contents change. Gives the new ones, with no single row waiting."""
        with self._lock:
            return self._buffer.change(change)

    def flushed(self) -> TableContents:
        """Its table of groups, with no row waiting to join it. A Rolling has none."""
        contents: TableContents = self._change(TableContents.flushed)
        return contents

    @property
    def config(self) -> MetricConfig:
        config: MetricConfig = self._buffer.values[0].contents.config
        return config

    @property
    def n(self) -> int:
        """The number of rows, whatever their weights."""
        contents, waiting = self._buffer.counts()
        return int(contents.n + waiting)

    @property
    def rows_taken(self) -> int:
        """Rises with every row, also where `n` does not because a window is full."""
        contents, waiting = self._buffer.counts()
        return int(contents.taken + waiting)

    def with_contents(self, contents: Contents) -> Self:
        """An accumulator like this one, with those rows in place of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._buffer = Buffer(contents)
        twin._make_lock()
        return twin

    def copy(self) -> Self:
        return self.with_contents(self._change())

    def blank(self) -> Self:
        """A new accumulator with the same options and no rows."""
        return self.with_contents(self.empty_contents)

    def reset(self) -> None:
        """Forget the rows and keep the options."""
        with self._lock:
            self._buffer = Buffer(self.empty_contents)

    def merge(self, other: Self) -> Self:
        """Add the rows of `other`, which stays as it is."""
        if not isinstance(other, Accumulator) or other.kind != self.kind:
            raise unlike("the kind", self.kind, getattr(other, "kind", type(other).__name__))
        self._merge(other)
        return self

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline. With `path`, it is also written there."""
        return self.report().to_html(path)

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other)

    def __radd__(self, start: int) -> Self:
        """Lets `sum(shards)` begin from 0."""
        return self.copy() if isinstance(start, int) and start == 0 else NotImplemented

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.copy()
        vars(twin).update(copy.deepcopy(self._other_attributes(), memo))
        return twin
