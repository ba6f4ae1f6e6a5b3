"""Model metrics for streams: accumulators that stay small and merge across shards."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamevals import render as render
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.bundles import (
    BinaryMetrics,
    MulticlassMetrics,
    MultilabelMetrics,
    RankingMetrics,
    RegressionMetrics,
)
from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import from_bytes, load
from streamevals.accumulators.single_metrics import R2, ROCAUC, ConfusionMatrix, LogLoss
from streamevals.accumulators.unlabelled import Distribution, Predictions
from streamevals.errors import InputError, MergeError, StateError
from streamevals.metrics.custom import metric
from streamevals.results.confusion import Confusion
from streamevals.results.report import Report
from streamevals.results.reports import Reports

if TYPE_CHECKING:
    from streamevals.decisions.comparison import compare
    from streamevals.decisions.drift import drift
    from streamevals.decisions.gate import check
    from streamevals.decisions.paired import compare_paired
    from streamevals.decisions.parts import compare_parts
    from streamevals.decisions.relative import ratios
    from streamevals.decisions.threshold import best_threshold
    from streamevals.integrations.frames import evaluate
    from streamevals.joining.joiner import LabelJoiner

# Loaded when first used, to keep the import quick.
_HOMES = {
    "LabelJoiner": "joining.joiner",
    "best_threshold": "decisions.threshold",
    "check": "decisions.gate",
    "compare": "decisions.comparison",
    "compare_paired": "decisions.paired",
    "compare_parts": "decisions.parts",
    "drift": "decisions.drift",
    "evaluate": "integrations.frames",
    "ratios": "decisions.relative",
}

__version__ = "0.1.0"
__all__ = [
    "R2",
    "ROCAUC",
    "Accumulator",
    "BinaryMetrics",
    "Clustered",
    "Confusion",
    "ConfusionMatrix",
    "Distribution",
    "Grouped",
    "InputError",
    "LabelJoiner",
    "LogLoss",
    "MergeError",
    "MulticlassMetrics",
    "MultilabelMetrics",
    "Predictions",
    "RankingMetrics",
    "RegressionMetrics",
    "Report",
    "Reports",
    "Rolling",
    "StateError",
    "best_threshold",
    "check",
    "compare",
    "compare_paired",
    "compare_parts",
    "drift",
    "evaluate",
    "from_bytes",
    "load",
    "metric",
    "ratios",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
