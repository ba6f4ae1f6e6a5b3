"""The table of each class, or label, against the rest."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamevals.columns import Label
from streamevals.metrics import METRICS, Metric
from streamevals.metrics.classification import margins
from streamevals.metrics.declaration import Statistics
from streamevals.results.confusion import class_counts
from streamevals.statistics.counts import BinaryCounts

ClassTable = Mapping[Label, Mapping[str, float]]


def per_class(statistics: Statistics, listed: Mapping[str, Metric]) -> ClassTable:
    """It has a column for the Jaccard index or average precision if their average is `listed`."""
    needed = {(m.stands_for or m.name).removesuffix("_macro") for m in listed.values()}
    columns: dict[str, Any] = {}
    seen: Any = None
    if "counts" in statistics:
        counts = class_counts(statistics)
        seen, classes = margins(counts), counts.classes
    elif "label_counts" in statistics:
        seen, classes = statistics["label_margins"], statistics["label_names"]
    elif "label_names" not in statistics or "class_scores" not in statistics:
        return {}

    if seen is None:
        labels = list(statistics["class_scores"].by_class)
        support = statistics["class_rankings"].positives[:, 0]
    else:
        labels, support = [classes[code] for code in seen.codes.tolist()], seen.actual
        # Each class against the rest is a group of its own.
        cells = BinaryCounts(tp=seen.hits, fp=seen.predicted - seen.hits, fn=support - seen.hits)
        names = [
            "precision",
            "recall",
            "f1",
            *["jaccard"] * ("jaccard" in needed),
        ]
        with np.errstate(all="ignore"):
            columns = {name: METRICS[name].formula(cells) for name in names}
    if "class_scores" in statistics:
        scored = statistics["class_scores"].by_class
        for name in ["roc_auc", *["average_precision"] * ("average_precision" in needed)]:
            values = dict(zip(scored, statistics["class_rankings"].values(name)[:, 0], strict=True))
            columns[name] = [values.get(label, np.nan) for label in labels]
    rows = np.array([*columns.values(), support]).T.tolist()
    names = [*columns, "support"]
    return {k: dict(zip(names, row, strict=True)) for k, row in zip(labels, rows, strict=True)}


def weakest_first(classes: ClassTable) -> tuple[str, ClassTable]:
    """The metric that ranks the classes, and the classes in its order. Undefined last.

    It is F1 if there is one, since a class that is never predicted has no precision.
    """
    metric = "f1" if any("f1" in values for values in classes.values()) else "roc_auc"

    def strength(label: Label) -> float:
        value = classes[label][metric]
        return math.inf if math.isnan(value) else value

    return metric, {label: classes[label] for label in sorted(classes, key=strength)}
