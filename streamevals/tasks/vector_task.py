"""What the tasks share whose labels and predictions are both vectors."""

from dataclasses import dataclass, replace
from typing import Any, Self

from streamevals.columns import Array
from streamevals.errors import MergeError
from streamevals.inputs.arrays import Columns, as_column, check_aligned, names_of
from streamevals.inputs.class_names import order_by_name
from streamevals.inputs.shapes import bad_shapes
from streamevals.inputs.vector_rows import as_vector_rows
from streamevals.tasks.batch import Batch
from streamevals.tasks.task import MeasuresOf, Task, no_measures

_MOST_ORDERS = 8  # that are remembered, since the items of rankings may be new in every batch

Order = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class VectorTask(Task):
    """Single rows take the path of a batch. Frames that have the same columns pair up by name."""

    has_vectors = True
    orders: tuple[Order, ...] = ()  # each set of columns that frames have had, as it first came

    def rows_of(self, data: Any, argument: str) -> tuple[Self, Array]:
        """In the order of the classes, or else of the first frame that had these columns."""
        rows, names = as_vector_rows(data, argument), names_of(data)
        is_named = rows.ndim == 2 and (hasattr(type(data), "columns") or len(rows) == 1)
        if not (is_named and names and len(set(names)) == rows.shape[1]):
            return self, rows
        own = tuple(map(str, names))
        if known := self._known(own):
            index_of = {name: index for index, name in enumerate(own)}
            return self, rows if known == own else rows[:, [index_of[name] for name in known]]
        if self.columns and (order := order_by_name(names, self.columns)):
            return self, rows[:, order]
        return replace(self, orders=(*self.orders, own)), rows

    def _known(self, names: Order) -> Order | None:
        return next((order for order in self.orders if set(order) == set(names)), None)

    def columns_of(self, y_true: Any, y_pred: Any, weight: Any) -> Columns:
        check_aligned(y_true, y_pred, weight)
        task, labels = self.rows_of([None] if y_true is None else y_true, "y_true")
        task, predictions = task.rows_of(y_pred, "y_pred")
        return _paired(labels, predictions, weight, task.orders)

    def unlabelled_columns(self, y_pred: Any, weight: Any) -> Columns:
        check_aligned(y_pred, weight)
        predictions = self.rows_of(y_pred, "y_pred")[1]
        return _paired(predictions, predictions, weight, ())

    def read(self, columns: Columns, measures: MeasuresOf = no_measures) -> tuple[Task, Batch]:
        return Task.read(self.with_orders(columns.orders), columns, measures)

    def with_orders(self, orders: tuple[Order, ...]) -> Self:
        new = tuple(order for order in orders if not self._known(order))
        if not new or len(self.orders) >= _MOST_ORDERS:
            return self
        return replace(self, orders=self.orders + new)

    def merge(self, other: Task) -> Task:
        assert isinstance(other, VectorTask)
        for order in other.orders:  # a ranking, of width 1, keeps nothing by column
            if (known := self._known(order)) and known != order and self.width > 1:
                raise MergeError(
                    f"One was given the columns {', '.join(known)} and the other "
                    f"{', '.join(order)}. Give every shard its columns in one order."
                )
        return self.with_orders(other.orders)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | (
            {"orders": list(map(list, self.orders))} if self.orders else {}
        )

    def restore(self, state: dict[str, Any]) -> Task:
        return self.with_orders(tuple(tuple(map(str, own)) for own in state.get("orders", ())))

    @property
    def fast_labels(self) -> tuple[()]:
        return ()

    @property
    def fast_scores(self) -> None:
        return None


def _paired(labels: Array, predictions: Array, weight: Any, orders: tuple[Order, ...]) -> Columns:
    if predictions.ndim not in (1, 2) or labels.shape != predictions.shape:
        remedy = "Pass both as (rows, values), with a prediction for each value of y_true."
        raise bad_shapes(labels, predictions, remedy)
    weights = None if weight is None else as_column(weight, "weight", len(labels))
    return Columns(labels, predictions, weights, orders=orders)
