"""Where to cut the scores, chosen from their histogram alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from streamevals.columns import Label
from streamevals.decisions.cuts import Cuts, Merit
from streamevals.decisions.rules import Rule
from streamevals.decisions.subjects import Subject, report_of
from streamevals.errors import InputError, suggest
from streamevals.formatting import count, number
from streamevals.metrics import METRICS, declared, find_metric
from streamevals.metrics.declaration import Statistics
from streamevals.metrics.ranking import require_both_classes
from streamevals.metrics.undefined import Undefined
from streamevals.render.layout import metric_table
from streamevals.render.table import Printable, TextTable
from streamevals.results.report import Report
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.histogram import ScoreHistogram

# Youden's J is twice the balanced accuracy, less 1.
GOALS = {name: name for name in ("f1", "mcc", "accuracy", "balanced_accuracy")}
GOALS["youden"] = "balanced_accuracy"
_SHOWN = ["precision", "recall", "fpr", "f1", "mcc", "accuracy", "balanced_accuracy"]
_OF_COUNTS = {
    name: metric
    for name, metric in METRICS.items()
    if "binary" in metric.tasks and metric.needs == {"counts"} and metric.is_default
}


@dataclass(frozen=True, repr=False)
class Cut(Printable):
    """Predicting positive at `score >= threshold` gives exactly these `metrics`.

    The exception is a crowd of scores, where rows of weight `doubt` are known only to lie near the
    threshold. They count as errors, so the true metrics are at least this good.
    """

    threshold: float
    metrics: Report
    goal: str
    cost: float | None = None
    doubt: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        found = {"threshold": self.threshold, "goal": self.goal, "cost": self.cost}
        found |= {"doubt": self.doubt, **self.metrics.to_dict(tables=False)}
        del found["bounds"]
        return found

    def blocks(self) -> list[str | TextTable]:
        cost = "" if self.cost is None else f": {count(self.cost)}"
        heading = f"Threshold: {self.threshold!r}\nThe cut with {self.goal}{cost}."
        if not self.metrics["tp"] + self.metrics["fp"]:
            heading += "\nIt lies above every score, so that no row is predicted positive."
        if self.doubt:
            heading += (
                f"\n{count(self.doubt)} rows may lie on either side of it. They are counted as "
                "errors, so the true figures are at least this good."
            )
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
    cuts = Cuts(_scores(report, positive))
    best = cuts.best(merit, _meeting(demands) if demands else lambda _: True)
    if best is None:
        raise InputError(_unmet(goal, demands, cuts))
    counts, metrics = cuts.counts(best), _OF_COUNTS
    if report.is_clustered:  # these counts are of all the rows, and do not tell the clusters apart
        metrics = {name: replace(one, interval=None) for name, one in metrics.items()}
    return Cut(
        cuts.threshold(best),
        Report(metrics, Statistics(counts=counts, task="binary", binary_classes=(0, 1)), report.n),
        " where ".join(filter(None, [goal, " and ".join(map(str, demands))])),
        abs(merit(counts)) if by_cost else None,
        cuts.doubt(best),
    )


def _least_cost(cost_fp: float | None, cost_fn: float | None) -> tuple[str, Merit]:
    fp, fn = (1.0 if cost is None else cost for cost in (cost_fp, cost_fn))
    if not (fp >= 0 and fn >= 0 and 0 < fp + fn < 1e100):
        raise InputError(f"The costs are {fp} and {fn}. Give numbers from 0 up, not both 0.")
    goal = f"the least {fp:g} * fp + {fn:g} * fn"
    return goal, lambda counts: -(fp * counts.fp + fn * counts.fn)


def _greatest(maximize: str | None, demands: Sequence[Rule]) -> tuple[str, Merit]:
    if maximize is not None:
        name = GOALS.get(maximize.lower(), maximize.lower())
        if name not in GOALS and not (name.startswith("fbeta") and find_metric(name)):
            hint = suggest(maximize, [*GOALS, "fbeta@2"])
            raise InputError(f"Cannot maximize {maximize!r}. {hint}")
    elif demands:
        name = "precision" if [rule.metric for rule in demands] == ["recall"] else "recall"
    else:
        raise InputError(
            "Say what the cut is for: --cost-fp and --cost-fn, --min-precision, --min-recall, "
            "--max-fpr or --maximize (in Python, cost_fp= and so on)."
        )
    return f"the best {name}", lambda counts: _value(name, counts)


def _value(name: str, counts: BinaryCounts) -> float:
    return declared(name).evaluate(Statistics(counts=counts))[0]


def _scores(report: Report, positive: Label | None) -> ScoreHistogram:
    if "class_scores" in report.statistics:
        classes = list(report.statistics["class_scores"].by_class)
        if positive not in classes and (positive is not None or len(classes) != 2):
            raise InputError(f"A cut is for one class. Name it as positive: one of {classes[:12]}.")
    elif "scores" not in report.statistics:
        raise InputError("A threshold needs a classifier's scores, and these metrics keep none.")
    scores = report.curves.score_histogram(positive)
    try:
        require_both_classes(Statistics(scores=scores)["ranks"])
    except Undefined as why:
        raise InputError(f"No cut can be chosen, since {why}. It needs both classes.") from None
    return scores


def _meeting(demands: Sequence[Rule]) -> Callable[[BinaryCounts], bool]:
    """To find no positive row at all is no way of meeting a demand."""
    return lambda counts: counts.tp > 0 and all(r.holds(_value(r.metric, counts)) for r in demands)


def _unmet(goal: str, demands: Sequence[Rule], cuts: Cuts) -> str:
    text = f"No cut that finds a positive row meets {' and '.join(map(str, demands))}."
    if not demands or cuts.best(lambda _: 0, _meeting(demands)) is not None:
        return f"No cut has {goal}: it is undefined where all predictions are of one class."
    name, sign = demands[0].metric, 1 if demands[0].is_floor else -1
    nearest = cuts.best(lambda counts: sign * _value(name, counts), _meeting(demands[1:]))
    if nearest is not None:
        text += f" The best {name} within reach is {number(_value(name, cuts.counts(nearest)))}."
    return f"{text} Ask for less."
