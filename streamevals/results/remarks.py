"""Where a report's numbers are likely to mislead."""

import math
from collections.abc import Mapping

from streamevals.formatting import number
from streamevals.metrics import Metric, estimates

Bounds = Mapping[str, tuple[float, float]]
_WIDE_BOUNDS = 0.001


def wide_bounds(
    values: Mapping[str, float], metrics: Mapping[str, Metric], bounds: Bounds
) -> Bounds:
    """Bounds wider than 0.001, or for a metric in the target's own units than 1% of it."""

    def limit(name: str) -> float:
        return 0.01 * abs(values[name]) if metrics[name].range[1] == math.inf else _WIDE_BOUNDS

    return {name: (low, high) for name, (low, high) in bounds.items() if high - low > limit(name)}


def remarks(report: Mapping[str, float], wide: Bounds) -> list[str]:
    def value(name: str) -> float:
        return report.get(name, math.nan)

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
