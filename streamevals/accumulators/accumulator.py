"""What every accumulator can do."""

from abc import abstractmethod
from typing import Any, Generic, Self, TypeVar

from streamevals.accumulators.plan import Plan, unlike
from streamevals.accumulators.saving import Saveable
from streamevals.accumulators.timeline import Timeline
from streamevals.report.report import Report
from streamevals.report.reports import Reports
from streamevals.state.files import FilePath

Result = TypeVar("Result", covariant=True)


class Accumulator(Saveable, Generic[Result]):
    """Rows go in with `update`, shards combine with `merge`, and `result` reads the metrics.

    A call that raises changes nothing, and threads may share an accumulator.
    """

    plan: Plan
    by: tuple[str, ...] = ()  # the columns, and the panes, that `update` sorts rows into
    timeline = Timeline()

    @abstractmethod
    def update(self, y_true: Any, y_pred: Any, weight: Any = None) -> None:
        """Add one row, or a batch: lists, NumPy, pandas, polars, Arrow or torch."""

    @abstractmethod
    def result(self) -> Result: ...

    @abstractmethod
    def report(self) -> Report | Reports:
        """The result with its reasons, bounds and intervals; for groups, one Report each."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of rows, whatever their weights."""

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def blank(self) -> Self:
        """A new accumulator with the same options and no rows."""

    @abstractmethod
    def reset(self) -> None:
        """Forget the rows and keep the options."""

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Take over a copy that no one else holds."""

    def merge(self, other: Self) -> Self:
        """Add the rows of `other`, which stays as it is."""
        if not isinstance(other, Accumulator) or other.kind != self.kind:
            raise unlike("the kind", self.kind, getattr(other, "kind", type(other).__name__))
        # With a copy, no two locks are ever held at once.
        self._absorb(other.copy())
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
        return self.copy()
