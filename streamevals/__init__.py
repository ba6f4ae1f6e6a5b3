"""Model metrics for streams: accumulators that stay small and merge across shards."""

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.bundles import BinaryMetrics, MulticlassMetrics, RegressionMetrics
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import from_bytes, load
from streamevals.accumulators.singles import R2, ROCAUC, ConfusionMatrix, LogLoss
from streamevals.decisions.comparison import compare
from streamevals.decisions.gate import check
from streamevals.decisions.paired import compare_paired
from streamevals.decisions.threshold import best_threshold
from streamevals.errors import InputError, MergeError, StateError
from streamevals.integrations.frames import evaluate
from streamevals.joining.joiner import LabelJoiner
from streamevals.report.confusion import Confusion
from streamevals.report.report import Report
from streamevals.report.reports import Reports

__version__ = "0.1.0"
__all__ = [
    "R2",
    "ROCAUC",
    "Accumulator",
    "BinaryMetrics",
    "Confusion",
    "ConfusionMatrix",
    "Grouped",
    "InputError",
    "LabelJoiner",
    "LogLoss",
    "MergeError",
    "MulticlassMetrics",
    "RegressionMetrics",
    "Report",
    "Reports",
    "Rolling",
    "StateError",
    "best_threshold",
    "check",
    "compare",
    "compare_paired",
    "evaluate",
    "from_bytes",
    "load",
]
