"""Two models on the same rows, in two passes and flat memory.

The first pass finds each model's metrics. The second finds how far each row pulls each metric: what
a row does to both models cancels, which makes a paired test far keener than an unpaired one.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.bundles import BinaryMetrics
from streamevals.accumulators.chunks import read_in_order
from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.config import MetricConfig
from streamevals.accumulators.plain import Plain
from streamevals.decisions.comparison import Comparison, Direction, compared_metrics, directed
from streamevals.decisions.difference import Difference
from streamevals.decisions.same_rows import refuse_same_column
from streamevals.decisions.significance import PairedMeans, PairedTest, clustered_tests, later_tests
from streamevals.errors import InputError
from streamevals.inputs.arrays import Columns, check_aligned
from streamevals.results.report import Report
from streamevals.tasks.batch import Batch


class Pair(NamedTuple):
    """The same labels and weights, with A's predictions and with B's."""

    a: Columns
    b: Columns
    cluster: Any = None


def compare_paired(
    y_true: Any,
    y_pred_a: Any,
    y_pred_b: Any = None,
    accumulator: Accumulator[Any] | None = None,
    *,
    weight: Any = None,
    cluster: Any = None,
    metric: str | None = None,
    better: Direction | None = None,
) -> Comparison:
    """Two models' predictions for the same rows. `metric` is the one that decides.

    The empty `accumulator` gives the task and its options; it is `BinaryMetrics()` by default.
    Where rows are alike, as one user's are, `cluster` gives each row's user.
    Two columns of any numbers need no labels: `compare_paired(a, b, Distribution(better="lower"))`.

    >>> from streamevals import RegressionMetrics
    >>> y = np.arange(100.0)
    >>> compare_paired(y, y + np.sin(y), y + np.sin(y) / 2, RegressionMetrics()).conclusion
    'B is better: its rmse is 0.3536 lower (p < 0.0001).'
    """
    if isinstance(y_pred_b, Accumulator):
        y_pred_b, accumulator = None, y_pred_b
    template = options.template(
        BinaryMetrics() if accumulator is None else accumulator, "A comparison"
    )
    task = template.config.task
    if y_pred_b is None and not task.has_labels:
        y_true, y_pred_a, y_pred_b = None, y_true, y_pred_a
    if y_pred_b is None or not (task.has_labels or y_true is None):
        raise InputError(
            "Pass labels and two models' predictions, or two columns and a Distribution."
        )
    check_aligned(y_pred_a, y_pred_b, cluster)
    refuse_same_column(y_pred_a, y_pred_b)
    a, b = (task.columns_of(y_true, predictions, weight) for predictions in (y_pred_a, y_pred_b))
    if len(a.labels) != len(b.labels):
        raise InputError(
            f"A has {len(a.labels):,} rows and B has {len(b.labels):,}. They must pair up."
        )
    if cluster is not None and not template.is_clustered:
        template = Clustered(template)
    return compare_in_passes(lambda: [Pair(a, b, cluster)], template, metric, better)


def compare_in_passes(
    read: Callable[[], Iterable[Pair]],
    accumulator: Accumulator[Any],
    metric: str | None = None,
    better: Direction | None = None,
) -> Comparison:
    """`read` gives all the rows each time that it is called, which is twice at the most."""
    template = options.template(accumulator, "A comparison")
    if not isinstance(template, Plain | Clustered) or not template.config.intervals:
        raise InputError("A comparison takes a bundle, such as BinaryMetrics, or a Distribution.")
    blank = template.config.blank_report
    names = compared_metrics(blank, blank, metric, paired=True)
    with np.errstate(all="ignore"):  # what overflows gets no test
        if isinstance(template, Clustered):
            a, b, tests = _of_clusters(read(), template, names)
        else:
            a, b, tests = _of_rows(read, template, names)
    tested = {found.metric: found for found in tests}
    differences = {name: tested.get(name) or Difference(name, a[name], b[name]) for name in names}
    return Comparison(directed(differences, a, b, better), names[0], a, b, paired=True)


def _of_clusters(
    pairs: Iterable[Pair], template: Clustered, names: list[str]
) -> tuple[Report, Report, list[Difference]]:
    """In one pass."""
    first, second = template.blank(), template.blank()
    for pair in pairs:
        first.add_columns(pair.a, None, None, pair.cluster)
        second.add_columns(pair.b, None, None, pair.cluster)
    a, b = first.report(), second.report()
    return a, b, list(clustered_tests(names, a, b))


def _of_rows(
    read: Callable[[], Iterable[Pair]], template: Plain[Any], names: list[str]
) -> tuple[Report, Report, list[Difference]]:
    config, means = template.config, PairedMeans(names)
    contents = [template.empty_contents] * 2
    for config, *batches in _checked(template.config, read()):
        contents = [
            so_far.with_rows(config, [batch], None)
            for so_far, batch in zip(contents, batches, strict=True)
        ]
        _add(config, [means], *batches)
    a, b = (template.with_contents(own).report() for own in contents)

    defined = [name for name in names if math.isfinite(b[name] - a[name])]
    later = later_tests([name for name in defined if not means.tests(a.metric(name))], a, b)
    if later:
        rows = 0
        for _, *batches in _checked(config, read()):
            rows += len(batches[0])
            _add(config, later, *batches)
        if rows != a.n:
            raise InputError("The rows changed between the two passes. Compare a copy of them.")
    return a, b, [found for test in (means, *later) for found in test.results(a, b)]


def _checked(
    config: MetricConfig, pairs: Iterable[Pair]
) -> Iterator[tuple[MetricConfig, Batch, Batch]]:
    """Chunks of both models' rows, each with the config that knows their classes."""
    for pair in pairs:
        both = [read_in_order(config, columns) for columns in pair[:2]]
        for (config_a, a), (config_b, b) in zip(*both, strict=True):
            config = config_a.merge(config_b)
            yield config, a, b


def _add(config: MetricConfig, tests: Iterable[PairedTest], a: Batch, b: Batch) -> None:
    a, b = a.drop_zero_weights(), b.drop_zero_weights()
    if len(a):
        for test in tests:
            test.add(config, a, b)
