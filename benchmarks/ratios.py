"""How often the 95% interval of a ratio between groups holds the truth.

Run it as `python -m benchmarks.ratios`.
"""

import numpy as np
from scipy import special

import streamevals as se
from streamevals.columns import Array

METRICS = ["fpr", "fnr", "precision", "selection_rate", "roc_auc", "log_loss"]
_MODELS = {"base": (1.5, -1.2), "other": (1.2, -0.8)}  # the signal, and the negatives' mean logit


def _rows(group: str, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    (signal, offset), y = _MODELS[group], rng.random(size) < 0.3
    return y, special.expit(rng.normal(size=size) + signal * y + offset)


def coverage(rows: int, base_rows: int, trials: int, *, weighted: bool = False) -> dict[str, float]:
    """By metric, of the trials that have an interval."""
    rng, truth = np.random.default_rng(0), {}
    state = se.Grouped(se.BinaryMetrics(metrics=METRICS), by=["trial", "group"])
    for group, size in (("base", base_rows), ("other", rows)):
        whole = se.BinaryMetrics(metrics=METRICS)
        whole.update(*_rows(group, 2_000_000, rng))
        truth[group], total = whole.result(), size * trials
        by = {"trial": np.arange(total) // size, "group": np.full(total, group)}
        weight = rng.lognormal(0, 1, total) if weighted else None
        state.update(*_rows(group, total, rng), weight, by=by)
    reports, held = se.ratios(state.result(), {"group": "base"}), {}
    for name in METRICS:
        ratio = truth["other"][name] / truth["base"][name]
        intervals = [found for report in reports if (found := report.interval(f"{name}_ratio"))]
        held[name] = float(np.mean([low <= ratio <= high for low, high, _ in intervals]))
    return held


if __name__ == "__main__":
    print("rows", "base rows", "weights", *METRICS, sep=" | ")
    for sizes in ((50, 50), (50, 1000), (1000, 100), (1000, 1000)):
        for weighted in (False, True):
            shares = coverage(*sizes, trials=4000, weighted=weighted).values()
            weights = "lognormal" if weighted else "none"
            print(*sizes, weights, *(f"{share:.1%}" for share in shares), sep=" | ")
