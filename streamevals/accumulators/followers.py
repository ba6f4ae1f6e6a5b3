"""One metric's value after every row, from private statistics that take each row in place."""

from collections.abc import Generator
from math import isfinite, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from streamevals.metrics import Metric
from streamevals.metrics.declaration import sources_of
from streamevals.metrics.undefined import Undefined
from streamevals.tasks.regression import RegressionTask
from streamevals.tasks.rows import MeasuredRows, measure_all

if TYPE_CHECKING:
    from streamevals.accumulators.live import LiveStatistics

FIELDS = 4  # of a row in the buffer: label, prediction, weight and key
FEW_FIELDS = 32 * FIELDS  # up to so many rows, adding them one by one beats making arrays of them
Follower = Generator[float, int, None]
LOST_TRACK = ArithmeticError, LookupError, StopIteration, ValueError, Undefined


def follow(metric: Metric, statistics: "LiveStatistics") -> Follower:
    """Sent the buffer's length, it takes in the new rows and gives the value, or raises LOST_TRACK.

    It needs no lock: Python lets one thread at a time into a generator, and an interrupt ends it.
    """
    live, values, length = statistics.live, statistics.buffer, statistics.length
    config, arguments, steps, on_arrival, adds = live.contents.config, [], [], {}, {}
    for name in metric.arguments:
        if name in config.constants:
            arguments.append(config.constants[name])
            continue
        recipe = config.recipes.get(sources_of([name])[0])
        # Only in regression are the rows that are measured on arrival just the two given numbers.
        if not (recipe and (recipe.measure or isinstance(config.task, RegressionTask))):
            return
        if (copy := _growing(statistics, name)) is None:
            return
        arguments.append(copy)
        if recipe.measure:
            steps.append((copy.add, recipe.measure))
        else:
            on_arrival[name], adds[name] = recipe.on_arrival[1], copy.add

    row, formula, given = config.task.row_reader(), metric.formula, tuple(arguments)
    del statistics  # with all that was derived from them
    while True:
        try:
            value = float(formula(*given)) + 0.0
        except Undefined:
            value = nan
        else:
            if not isfinite(value):
                return
        wanted = yield value
        if wanted < length or wanted - length > FEW_FIELDS:
            return
        while length < wanted:
            label, prediction = values[length], values[length + 1]
            weight = values[length + 2]
            length += FIELDS
            if values[0] is not live:
                return
            if weight is None:
                weight = 1.0
            elif config.has_repeats:
                return
            elif not (weight := float(weight)):
                continue
            if on_arrival:
                rows = MeasuredRows(np.array([float(label)]), np.array([prediction]))
                for name, measured in measure_all(on_arrival, rows).items():
                    adds[name](measured.item(), weight)
            truth, prediction = row(label, prediction)
            for add, measure in steps:
                add(measure(truth, prediction), weight)


def _growing(statistics: "LiveStatistics", name: str) -> Any:
    is_kept = all(source in statistics for source in sources_of([name]))
    return statistics[name].growing() if is_kept and hasattr(statistics[name], "growing") else None
