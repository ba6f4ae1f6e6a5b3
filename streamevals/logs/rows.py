"""What a reader gives: batches of usable rows, and news on the way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.logs.files import Log


@dataclass(frozen=True)
class Rows:
    """Usable rows, never none, in the forms that `update` takes. What was not read is None.

    Predictions that lack a label come in batches of their own.

    Numbers are float64, and an (n, k) matrix in the order of `spec.classes` for --probs. Classes
    are `Coded` by what they spell: 1, "1.0" and TRUE are the int 1. Times are datetime64[us] in
    UTC. The arrays may be read-only.
    """

    size: int
    label: Any = None
    prediction: Any = None
    second: Any = None
    weight: Array | None = None
    by: dict[str, Coded] | None = None
    time: Array | None = None
    label_time: Array | None = None
    id: Any = None  # an Arrow array of text or integers
    clicks: Array | None = None  # in place of `label`, out of `weight` impressions
    cluster: Array | None = None  # integers that stand for the ids

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, which: slice | Array) -> "Rows":
        def cut(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: values[which] for name, values in column.items()}
            return None if column is None else column[which]

        columns = {name: cut(column) for name, column in vars(self).items() if name != "size"}
        return Rows(len(np.arange(self.size)[which]), **columns)

    def with_clicks_as_labels(self) -> "Rows":
        """Each row becomes two: its clicks, and its other impressions."""
        if self.clicks is None or self.weight is None:
            return self
        weight = np.append(self.clicks, self.weight - self.clicks)
        label = Coded([1, 0], np.arange(2, dtype=np.uint8).repeat(self.size), spelled=True)
        twice = self[np.tile(np.arange(self.size), 2)]
        return replace(twice, label=label, weight=weight, clicks=None)


@dataclass(frozen=True)
class Watcher:
    """Callbacks, made one at a time, though a join makes them from another thread."""

    # Given the bytes read since the last call; they add up to the logs' `stored`.
    on_progress: Callable[[int], object] | None = None
    # Given a message with the place, for each invalid value that --skip-invalid skips.
    on_invalid: Callable[[str], object] | None = None
    # Given a log, and a hash for each of some of its rows, usable or not.
    on_hashes: Callable[[Log, Array], object] | None = None
    # With `on_hashes`: given some logs with how many rows of each follow, and the parsed block.
    on_columns: Callable[[list[tuple[Log, int]], Any], object] | None = None
    # Given a log, how many some of its rows are, and their `rough_sums`, which cost far less.
    on_sums: Callable[[Log, int, int], object] | None = None
