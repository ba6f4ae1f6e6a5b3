"""A model's labelled rows beside all its predictions, and beside a reference."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.rollup import Rollup
from streamevals.accumulators.unlabelled import Predictions
from streamevals.caching import cached_property
from streamevals.columns import MAX_CLASSES
from streamevals.errors import InputError
from streamevals.groups.block import Block
from streamevals.groups.keys import GroupKeys, Retention
from streamevals.groups.table import Table, combined, side_by_side
from streamevals.metrics import METRICS, estimates
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.lookup import metric_from
from streamevals.metrics.reference import Baseline, Baselines
from streamevals.results.report import REPEATED_ROWS, Report, scope_of
from streamevals.results.reports import Reports
from streamevals.results.weights import weight_of
from streamevals.statistics.moments import Total
from streamevals.statistics.values import Value, as_value
from streamevals.tasks.predictions import (
    DISTRIBUTIONS,
    SELECTIONS,
    PredictionsTask,
    ValuesTask,
    as_arrived,
    recovered_selections,
)
from streamevals.tasks.task import Task

_ROUNDING = 1e-12  # a regression's prediction is recovered as truth + error
_KINDS = {
    "arrived_scores": "one number a row",
    "arrived_class_scores": "a probability for each class",
    "arrived_classes": "predicted classes",
}


def predictions_of(accumulator: Accumulator[Any]) -> Accumulator[Any]:
    """An accumulator for predictions alone, with the groups and the rows of this one."""
    if isinstance(accumulator, Rolling):
        return Rolling(predictions_of(accumulator.blank().window()), accumulator.size)
    twin: Accumulator[Any]
    if isinstance(accumulator, Grouped):
        cuts: Any = accumulator.timeline.to_state()
        twin = Grouped(predictions_of(accumulator.blank().total()), accumulator.by, **cuts)
    elif isinstance(accumulator, Clustered):
        twin = Clustered(Predictions(accumulator.blank().total()))
    else:
        twin = Predictions(accumulator)
    contents = accumulator.flushed()
    if not contents.n:
        return twin
    task = contents.config.task

    def alone(block: Block) -> Block:
        repeats = {k: one for k, one in block.statistics.items() if k == REPEATED_ROWS}
        return Block(block.n, as_arrived(task, block.statistics, block.n) | repeats)

    table = contents.table.map(alone)
    config = twin.config.with_task(PredictionsTask(task))
    return twin.with_contents(contents.with_state(config, table))


def with_gaps(predictions: Accumulator[Any]) -> Accumulator[Any]:
    """A copy that knows each of its groups so far to lack some predictions."""
    if isinstance(predictions, Rolling):
        return predictions

    def with_gap(block: Block) -> Block:
        return Block(block.n, {**block.statistics, "gaps": Total(as_value(block.n * np.nan))})

    contents = predictions.flushed()
    return predictions.with_contents(
        contents.with_state(contents.config, contents.table.map(with_gap))
    )


@dataclass(frozen=True)
class Traffic:
    """Together, the accumulators in `arrived` hold each prediction once; `labelled` may be one.

    All have the same groups, and must not change. A Distribution stands on both sides.
    """

    labelled: Accumulator[Any] | None
    arrived: Sequence[Accumulator[Any]]
    _slices: dict[str, "_Slices"] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(accumulator: Accumulator[Any]) -> "Traffic":
        """Where it holds all the predictions."""
        whole = accumulator.window() if isinstance(accumulator, Rolling) else accumulator.copy()
        return Traffic(None if whole.config.task.name == PredictionsTask.name else whole, [whole])

    @property
    def _like(self) -> Accumulator[Any]:
        return self.labelled or self.arrived[0]

    @property
    def by(self) -> tuple[str, ...]:
        return self._like.by

    @property
    def is_grouped(self) -> bool:
        return isinstance(self._like, Grouped)

    def report(self, reference: "Traffic | None" = None) -> Report | Reports:
        """Of each group, if there are any."""
        groups = self.reports(reference)
        return groups if self.is_grouped else groups.total()

    def reports(
        self,
        reference: "Traffic | None" = None,
        *,
        by: str | Iterable[str] | None = None,
        every: Any = None,
        last: Any = None,
        where: Mapping[str, Any] | None = None,
    ) -> Reports:
        """As `Grouped.result`, with the metrics of all predictions after those of the labelled."""
        like = self._like
        if by is None and every is None:
            by, every = like.by, like.timeline.every
        rollup = Rollup(like.by, like.timeline, by, every, last, where)
        # With no labels, how the predictions are spread is all that a page can draw.
        is_spread_read = reference or not (self.labelled and self.labelled.n)
        table = self._with_distributions if is_spread_read else self._without_distributions
        constants, blank = self._constants(reference, where or {}), self.blank_report(reference)
        return rollup.reports(table, constants, blank, self._retention)

    def _constants(self, reference: "Traffic | None", where: Mapping[str, Any]) -> dict[str, Any]:
        constants = self._like.config.constants | {
            "score_type": getattr(self._model, "score_type", None)
        }
        return constants | self._constants_against(reference, where) if reference else constants

    def blank_report(self, reference: "Traffic | None" = None) -> Report:
        """Of no rows. It tells which metrics can be read."""
        blank, config = self._blank.statistics, self._like.config
        metrics = dict(config.metrics) if config.task.has_labels else {}
        names = ["predictions", "labelled_share", *["mean_score"] * ("arrived_mean" in blank)]
        if config.task.name == ValuesTask.name and not reference:  # these may be no model's
            metrics, names = dict(config.metrics), []
        constants = self._constants(reference, {})
        if reference:
            names += self._metrics_against(reference)
            one_group = GroupKeys(np.zeros(1))
            constants = constants | {"baselines": constants["reference"].for_groups((), one_group)}
        metrics |= {name: METRICS[name] for name in names}
        statistics = Statistics({**blank, **constants})
        scope = replace(scope_of(statistics), custom=config.custom)
        for name in config.metrics.keys() & metrics.keys():
            if (found := metric_from(name, scope)) and not found.needs_labels:
                metrics[name] = found  # of all predictions, in place of the labelled ones
        return Report(metrics, statistics, 0)

    @cached_property
    def _retention(self) -> Retention | None:
        retention: Retention | None = self._like.flushed().retention
        return retention

    @cached_property
    def _with_distributions(self) -> Table:
        return self._table(leave_out=self._unread)

    @cached_property
    def _without_distributions(self) -> Table:
        return self._table(leave_out=[*self._unread, *DISTRIBUTIONS])

    @property
    def _unread(self) -> list[str]:
        """Where every prediction has a label, the labelled rows tell how many are positive."""
        is_counted_apart = any(SELECTIONS in one.config.recipes for one in self.arrived)
        return [] if is_counted_apart else [SELECTIONS]

    @cached_property
    def _fullest(self) -> Accumulator[Any]:
        """Its task has learned the most."""
        return max(self.arrived, key=lambda one: one.n)

    @cached_property
    def _blank(self) -> Block:
        config = self._fullest.config
        return self._blank_labelled.beside(self._arrived(config.task, self._unread, config.blank))

    @property
    def _blank_labelled(self) -> Block:
        none = Block(np.zeros(1, np.int64), {})
        return self._counted(self.labelled.config.blank if self.labelled else none)

    @cached_property
    def _has_repeats(self) -> bool:
        """Whether a weight is a number of rows. An older state may not say so, or lack the sums."""
        every = [*self.arrived, *([self.labelled] if self.labelled else [])]
        return any(one.config.has_repeats for one in every) and all(
            _repeats(block) is not None for one in every for block in one.flushed().table.blocks
        )

    def _rows(self, block: Block) -> Value:
        weight = _repeats(block) if self._has_repeats else None
        return as_value(block.n * 1.0) if weight is None else weight

    def _counted(self, block: Block) -> Block:
        rows = self._rows(block) * self._like.config.task.has_labels
        return Block(block.n, {**block.statistics, "labelled_rows": Total(rows)})

    def _arrived(self, task: Task, leave_out: Collection[str], block: Block) -> Block:
        """Its groups' predictions. They add nothing to `n`, which is of labelled rows."""
        statistics: dict[str, Any] = as_arrived(task, block.statistics, block.n)
        statistics["arrived_rows"] = Total(self._rows(block) + statistics["gaps"].total)
        if SELECTIONS not in leave_out:
            found = statistics.get(SELECTIONS) or recovered_selections(task, statistics, block.n)
            statistics[SELECTIONS] = found.as_repeats() if self._has_repeats else found
        left_out = {*leave_out, REPEATED_ROWS}  # which would replace that of the labelled rows
        return Block(0 * block.n, {k: one for k, one in statistics.items() if k not in left_out})

    def _table(self, leave_out: Collection[str]) -> Table:
        """Every group, with the statistics of its labelled rows and of all its predictions."""
        parts = [one.flushed() for one in self.arrived if one.n] or [self._fullest.flushed()]
        tables = [
            one.table.map(partial(self._arrived, one.config.task, leave_out)) for one in parts
        ]
        blank = self._arrived(self._fullest.config.task, leave_out, self._fullest.config.blank)
        arrived = combined(tables, self._retention, {}, blank) if tables[1:] else tables[0]
        labelled = Table(GroupKeys.none(len(self.by)))
        if self.labelled:
            labelled = self.labelled.flushed().table.map(self._counted)
        return side_by_side((labelled, self._blank_labelled), (arrived, blank), self._retention)

    @property
    def _model(self) -> Task | None:
        """What the predictions are of, unless they are just numbers."""
        task = self._fullest.config.task
        return None if task.name == ValuesTask.name else getattr(task, "model", task)

    @property
    def _kind(self) -> str | None:
        """The name of the distribution that says the most about its predictions."""
        kept = self._blank.statistics
        if "arrived_scores" not in kept and "arrived_classes" not in kept:
            return None
        return next(name for name in DISTRIBUTIONS if name in kept)

    @property
    def keeps_predictions(self) -> bool:
        """Whether it has their distribution, which an older state of a regression does not."""
        blocks = self._with_distributions.blocks
        return self._kind is not None and all(self._kind in one.statistics for one in blocks)

    def _metrics_against(self, reference: "Traffic") -> list[str]:
        model, total = reference._model, self._slices_of(reference, {}).total
        estimated: tuple[str, ...] = ()
        if model and self._kind != "arrived_classes" and total.has_enough_labels:
            if "scores" in total.statistics:
                has_cut = self._threshold(reference) is not None
                estimated = estimates.OF_RANKS + estimates.OF_COUNTS * has_cut
            elif "class_scores" in total.statistics and "counts" in total.statistics:
                estimated = estimates.OF_CLASSES
        return ["score_ks", "score_psi", *(estimates.PREFIX + name for name in estimated)]

    def _threshold(self, reference: "Traffic") -> float | None:
        return getattr(self._model or reference._model, "threshold", None)

    def _constants_against(self, reference: "Traffic", where: Mapping[str, Any]) -> dict[str, Any]:
        kept = self._blank.statistics
        return {name: None for name in DISTRIBUTIONS if name not in kept} | {
            "reference": self._slices_of(reference, where),
            "threshold": self._threshold(reference),
        }

    def _slices_of(self, reference: "Traffic", where: Mapping[str, Any]) -> "_Slices":
        """For rows that were chosen by `where`. The reference keeps them for the next time."""
        _refuse_unlike(self, reference)
        known = {name: values for name, values in where.items() if name in reference.by}
        is_regression = any(m and m.name == "regression" for m in (self._model, reference._model))
        key = repr((known, is_regression))
        if key not in reference._slices:
            reference._slices[key] = _Slices(reference, known, _ROUNDING * is_regression)
        return reference._slices[key]

    def baseline_groups(self, by: tuple[str, ...], where: Mapping[str, Any]) -> Reports:
        rollup = Rollup(self.by, self._like.timeline, by, None, None, where)
        return rollup.reports(self._with_distributions, {}, self.blank_report(), None)


def _repeats(block: Block) -> Value | None:
    """Each group's weight, if known. An older state has it only in its predictions' spread."""
    names = REPEATED_ROWS, "arrived_mean", "arrived_classes"
    return next((weight_of(block.statistics[k]) for k in names if k in block.statistics), None)


def _refuse_unlike(traffic: Traffic, reference: Traffic) -> None:
    ours, theirs = traffic._model, reference._model
    if any(task and (task.has_vectors or getattr(task, "tokens", None)) for task in (ours, theirs)):
        raise InputError(
            "Drift is not measured for multilabel, ranking, several outputs or over "
            f"{MAX_CLASSES:,} classes. Keep a Distribution of one number a row, such as a score."
        )
    if traffic._kind is None:
        raise InputError("These metrics keep no distribution of predictions. Leave out metrics=.")
    if reference._kind is None or not reference.keeps_predictions:
        raise InputError(
            "The reference keeps no distribution of its predictions. Make it again with this "
            "release, and with the default metrics."
        )
    if traffic._kind != reference._kind:
        raise InputError(
            f"The reference has {_KINDS[reference._kind]}, and these rows have "
            f"{_KINDS[traffic._kind]}. Make both with the same options; in Python, "
            "Predictions(reference) takes what the reference does."
        )
    for option in ("name", "score_type", "positive") if ours and theirs else ():
        mine, other = getattr(ours, option, None), getattr(theirs, option, None)
        if mine != other:
            raise InputError(
                f"The reference has another {option.replace('name', 'task')}: {other!r}, where "
                f"these rows have {mine!r}. Make both with the same options."
            )


class _Slices:
    """The baselines that a reference gives to groups: their own slice's, or else its total."""

    def __init__(self, reference: Traffic, where: Mapping[str, Any], rounding: float) -> None:
        self._reference, self._where, self._rounding = reference, where, rounding
        whole = _Slices(reference, {}, rounding).total if where else None
        self._by: dict[tuple[str, ...], dict[tuple[str | None, ...], Baseline]] = {}
        total = self._baselines((), whole).get((), whole)
        if total is None:
            raise InputError("The reference has no predictions.")
        self.total: Baseline = total

    def _baselines(
        self, by: tuple[str, ...], whole: Baseline | None
    ) -> dict[tuple[str | None, ...], Baseline]:
        if by not in self._by and set(by) <= set(self._reference.by):
            groups = self._reference.baseline_groups(by, self._where)
            each = {
                tuple(g.key.values()): Baseline(g.statistics, whole, self._rounding) for g in groups
            }
            self._by[by] = {key: one for key, one in each.items() if one.has_predictions}
        return self._by.get(by, {})

    def for_groups(self, by: tuple[str, ...], keys: GroupKeys) -> Baselines:
        own = self._baselines(by, self.total)
        slices = zip(*(column.tolist() for column in keys.slices), strict=True)
        return Baselines([own.get(key, self.total) for key in (slices if by else [()] * len(keys))])
