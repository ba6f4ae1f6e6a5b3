"""Where to cut the scores, chosen from their histogram alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.columns import Label
from streamevals.decisions.rules import Rule
from streamevals.decisions.subjects import Subject, report_of
from streamevals.errors import InputError, suggest
from streamevals.metrics import METRICS
from streamevals.metrics.declaration import Undefined
from streamevals.metrics.ranking import both_classes
from streamevals.report.layout import metric_table
from streamevals.report.report import Report
from streamevals.report.table import Printable, Table, count, number
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import Histogram

# Youden's J is twice the balanced accuracy, less 1.
GOALS = {name: name for name in ("f1", "mcc", "accuracy", "balanced_accuracy")}
GOALS["youden"] = "balanced_accuracy"
_SHOWN = ["precision", "recall", "fpr", "f1", "mcc", "accuracy", "balanced_accuracy"]
_OF_COUNTS = {
    name: metric
    for name, metric in METRICS.items()
    if "binary" in metric.tasks and metric.needs == ("counts",)
}


@dataclass(frozen=True, repr=False)
class Cut(Printable):
    """Predicting positive at `score >= threshold` gives exactly these `metrics`."""

    threshold: float
    metrics: Report
    goal: str
    cost: float | None = None

    def to_dict(self) -> dict[str, Any]:
        found = {"threshold": self.threshold, "goal": self.goal, "cost": self.cost}
        found |= self.metrics.to_dict(tables=False)
        del found["bounds"]
        return found

    def blocks(self) -> list[str | Table]:
        cost = "" if self.cost is None else f": {count(self.cost)}"
        heading = f"Threshold: {self.threshold!r}\nThe cut with {self.goal}{cost}."
        if not self.metrics["tp"] + self.metrics["fp"]:
            heading += "\nIt lies above every score, so that no row is predicted positive."
        return [heading, metric_table(self.metrics, [*_SHOWN, "tp", "fp", "fn", "tn"])]


def best_threshold(
    subject: Subject,
    *,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    maximize: str | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    max_fpr: float | None = None,
    positive: Label | None = None,
) -> Cut:
    """The cut with the least cost, or the best of `maximize`, among those that meet the demands.

    With demands alone it has the best recall, or for `min_recall` the best precision. Where there
    are more than two classes, `positive` names the one to set against the rest.

    >>> from streamevals import ROCAUC
    >>> scores = ROCAUC()
    >>> scores.update([1, 0, 1, 0], [0.93, 0.61, 0.44, 0.17])
    >>> cut = best_threshold(scores, cost_fp=1, cost_fn=5)
    >>> cut.threshold, cut.cost, cut.metrics["recall"]
    (0.3, 1.0, 1.0)
    """
    limits = {"precision >=": min_precision, "recall >=": min_recall, "fpr <=": max_fpr}
    demands = [Rule.parse(f"{k} {limit}") for k, limit in limits.items() if limit is not None]
    by_cost = cost_fp is not None or cost_fn is not None
    if by_cost and maximize is not None:
        raise InputError("Give costs or a metric to maximize, not both.")
    goal, merit = _least_cost(cost_fp, cost_fn) if by_cost else _greatest(maximize, demands)

    report = report_of(subject)
    scores = _scores(report, positive)
    cuts = _promising_cuts(scores)
    merits = {
        place: value
        for place, counts in cuts.items()
        if (by_cost or counts.tp or not demands)
        and all(rule.holds(_value(rule.metric, counts)) for rule in demands)
        and not math.isnan(value := merit(counts))
    }
    if not merits:
        raise InputError(_unmet(goal, demands, list(cuts.values())))
    place = max(merits, key=lambda place: (merits[place], cuts[place].tp))
    return Cut(
        _threshold_before(scores, place),
        Report(_OF_COUNTS, {"counts": cuts[place], "binary_classes": (0, 1)}, report.n),
        " where ".join(filter(None, [goal, " and ".join(map(str, demands))])),
        0.0 - merits[place] if by_cost else None,
    )


Goal = tuple[str, Callable[[BinaryCounts], float]]


def _least_cost(cost_fp: float | None, cost_fn: float | None) -> Goal:
    fp, fn = (1.0 if cost is None else cost for cost in (cost_fp, cost_fn))
    if not (fp >= 0 and fn >= 0 and 0 < fp + fn < 1e100):
        raise InputError(f"The costs are {fp} and {fn}. Give numbers from 0 up, not both 0.")
    goal = f"the least cost, at {fp:g} a false positive and {fn:g} a false negative"
    return goal, lambda counts: -(fp * counts.fp + fn * counts.fn)


def _greatest(maximize: str | None, demands: Sequence[Rule]) -> Goal:
    if maximize is not None:
        if maximize.lower() not in GOALS:
            raise InputError(f"Cannot maximize {maximize!r}. {suggest(maximize, GOALS)}")
        name = GOALS[maximize.lower()]
    elif demands:
        name = "precision" if [rule.metric for rule in demands] == ["recall"] else "recall"
    else:
        raise InputError(
            "Say what the cut is for: --cost-fp and --cost-fn, --min-precision, --min-recall, "
            "--max-fpr or --maximize (in Python, cost_fp= and so on)."
        )
    return f"the best {name}", lambda counts: _value(name, counts)


def _value(name: str, counts: BinaryCounts) -> float:
    return METRICS[name].evaluate({"counts": counts})[0]


def _scores(report: Report, positive: Label | None) -> Histogram:
    if "class_scores" in report.statistics:
        classes = list(report.statistics["class_scores"].by_class)
        if positive not in classes and (positive is not None or len(classes) != 2):
            raise InputError(f"A cut is for one class. Name it as positive: one of {classes[:12]}.")
    elif "scores" not in report.statistics:
        raise InputError("A threshold needs a classifier's scores, and these metrics keep none.")
    scores = report.curves.score_histogram(positive)
    try:
        both_classes(scores)
    except Undefined as why:
        raise InputError(f"No cut can be chosen, since {why}. It needs both classes.") from None
    return scores


def _promising_cuts(scores: Histogram) -> dict[int, BinaryCounts]:
    """The counts with the highest so many bins predicted positive, by that number.

    A cut is left out if moving it by a bin would shed only false positives or gain only true ones.
    """
    sums = np.vstack([scores.tally.weights, scores.tally.squares])
    none = np.zeros((len(sums), 1))
    above = np.hstack([none, sums[:, ::-1].cumsum(axis=1)])
    below = np.hstack([sums.cumsum(axis=1)[:, ::-1], none])
    promising = np.r_[True, sums[1, ::-1] > 0] & np.r_[sums[0, ::-1] > 0, True]
    promising[[0, 1, -2, -1]] = True  # precision and MCC are undefined at the very ends
    promising[0] = scores.edges[1][-1] < 1e300  # or no number is certain to be above every score
    places = promising.nonzero()[0]
    cells = np.stack([below[:, places], above[:, places]], axis=1).reshape(8, -1)
    return dict(zip(places.tolist(), map(BinaryCounts._make, cells.T.tolist()), strict=True))


def _threshold_before(scores: Histogram, place: int) -> float:
    """Above every score of the bin at this place from the top, and within reach of the higher."""
    least, greatest = (edge[::-1] for edge in scores.edges)
    if place == 0:
        top = float(greatest[0])
        return 1.0 if top < 1 else shortest_decimal(top, 2 * top)
    low = float(least[place - 1])
    if place == len(least):
        return 0.0 if low >= 0 else shortest_decimal(max(2 * low, -np.finfo(float).max), low)
    return shortest_decimal(float(greatest[place]), low)


def shortest_decimal(above: float, up_to: float) -> float:
    """The number with the fewest digits in (above, up_to], and of those the most central.

    >>> shortest_decimal(0.4149, 0.4382), shortest_decimal(0.2, 0.3), shortest_decimal(-3, 1)
    (0.43, 0.3, 0.0)
    """
    near = (above / 2 + up_to / 2, up_to)
    with np.errstate(over="ignore"):
        for value in [0.0, *(float(f"{x:.{digits}g}") for digits in range(1, 17) for x in near)]:
            # Scores kept as float32 are often compared as such, which rounds the threshold.
            if above < value <= up_to and float(np.float32(value)) != above:
                return value
    return up_to


def _unmet(goal: str, demands: Sequence[Rule], cuts: Sequence[BinaryCounts]) -> str:
    if not demands:
        return f"No cut has {goal}: it is undefined for all, since the scores do not differ."
    first, *others = demands
    allowed = [c for c in cuts if c.tp and all(r.holds(_value(r.metric, c)) for r in others)]
    text = f"No cut that finds a positive row meets {' and '.join(map(str, demands))}."
    if allowed:
        nearest = (max if first.is_floor else min)(_value(first.metric, c) for c in allowed)
        text += f" The best {first.metric} within reach is {number(nearest)}."
    return f"{text} Ask for less."
