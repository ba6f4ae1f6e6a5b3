"""Where a report's numbers are likely to mislead."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from streamevals.formatting import number
from streamevals.groups.buckets import Buckets
from streamevals.metrics import Metric, estimates
from streamevals.metrics.curves import CalibrationCurve
from streamevals.results.jackknife import FEWEST_BUCKETS, why_withheld

Bounds = Mapping[str, tuple[float, float]]
DEPENDENT_POSITIONS = (
    "The intervals take every pixel or token to be independent. Those of one image or text are "
    "not, so the true intervals are wider. Clustered gives those."
)
_WIDE_BOUNDS = 0.001
_FEW_BUCKETS = 24  # which about 30 clusters fill
_FAR_OFF, _SURE_ERRORS = 1.5, 4  # as a factor, and in standard errors


def wide_bounds(
    values: Mapping[str, float], metrics: Mapping[str, Metric], bounds: Bounds
) -> Bounds:
    """Bounds wider than 0.001, or for a metric in the target's own units than 1% of it."""

    def limit(name: str) -> float:
        return 0.01 * abs(values[name]) if metrics[name].range[1] == math.inf else _WIDE_BOUNDS

    return {name: (low, high) for name, (low, high) in bounds.items() if high - low > limit(name)}


def remarks(report: Mapping[str, float], wide: Bounds) -> list[str]:
    def value(name: str) -> float:
        return report[name] if name in report else math.nan  # noqa: SIM401

    found = []
    if value("accuracy") <= value("baseline_accuracy") < 1:
        found.append(
            "Accuracy is no better than always predicting the largest class "
            f"({number(report['baseline_accuracy'])})."
        )
    if value("roc_auc") < 0.5:
        found.append(
            "AUC is under 0.5, so the positive class is probably the other one. "
            "Check which class the score is for (positive, --positive)."
        )
    elif value("roc_auc_macro") < 0.5:
        found.append("AUC is under 0.5. Check that the classes are in the order of the columns.")
    elif value("log_loss_skill") < 0:
        found.append("Log-loss is worse than always predicting the class shares.")
    if value("r2") < 0:
        found.append("R² is negative: always predicting the mean would do better.")
    if value("baseline_accuracy") == 1 and value("labelled_share") < 0.5:
        found.append(
            "Every label is of one class, and most predictions have none. If only that class is "
            "logged, give the others theirs with --default-label (default_label=)."
        )
    if any(name.startswith(estimates.PREFIX) for name in report):
        found.append(estimates.ASSUMPTION)
    if wide:
        found.append(
            f"The bins are too coarse to pin down {', '.join(wide)}: the exact value lies within "
            "the bounds. Raise max_bins (--max-bins) to narrow them."
        )
    return found


def without_cluster(rows: int, whose: str = "the") -> list[str]:
    if not rows:
        return []
    return [
        f"There is no cluster id for {rows:,} of {whose} rows. They count as one cluster, and the "
        "intervals allow for their belonging to the others."
    ]


def few_clusters(buckets: Buckets, withheld: Sequence[str]) -> list[str]:
    """`withheld` are the metrics that they leave with no interval."""
    count, why = buckets.counts.item(), why_withheld(buckets)
    if count < FEWEST_BUCKETS:
        return [f"No intervals are given, since {why}."]
    found = []
    if count < _FEW_BUCKETS:
        found.append(f"The intervals are widened, since they rest on only {count} or so clusters.")
    if withheld:
        found.append(f"No interval is given for {', '.join(withheld)}, since {why}.")
    return found


@np.errstate(all="ignore")
def hidden_miscalibration(curve: CalibrationCurve, rows: float) -> list[str]:
    """Of a curve whose crowded bin was split. The weights are worth so many plain `rows`."""
    predicted, observed, weight = curve
    rarer = np.minimum(predicted, 1 - predicted)
    seen = np.where(predicted < 0.5, observed, 1 - observed)
    # Roots of counts have a steady standard error, also where few are expected.
    gaps = 2 * abs(np.sqrt(seen) - np.sqrt(rarer)) * np.sqrt(rows * weight / weight.sum())
    is_off = (gaps > _SURE_ERRORS) & (np.maximum(seen, rarer) > _FAR_OFF * np.minimum(seen, rarer))
    if not is_off.any():
        return []
    worst = (abs(seen - rarer) * weight * is_off).argmax()
    return [
        f"The probabilities are off: for {weight[worst] / weight.sum():.0%} of the rows they "
        f"average {number(predicted[worst])}, and {number(observed[worst])} came true. Most rows "
        "share one of the ten bins of ece, so look at the calibration curve instead."
    ]
