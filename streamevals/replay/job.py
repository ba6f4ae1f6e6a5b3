"""What a replay is to do: how to read the logs, and what to accumulate."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.bundles import (
    BinaryMetrics,
    Bundle,
    MulticlassMetrics,
    MultilabelMetrics,
    RankingMetrics,
    RegressionMetrics,
)
from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.grouped import Grouped
from streamevals.columns import Coded
from streamevals.decisions.rules import ROWS
from streamevals.errors import InputError
from streamevals.inputs.durations import Duration
from streamevals.logs import LogSpec
from streamevals.logs.spec import split_bands
from streamevals.metrics import METRICS
from streamevals.metrics.lookup import find_metric, metric_from, no_such_metric

OWN_FLAGS = ("threshold", "n_features", "max_bins")  # those that are not about reading


@dataclass(frozen=True)
class Waiting:
    """How rows wait for labels that are in other logs."""

    wait: Duration | None
    max_ids: int

    @staticmethod
    def of(wait: str | None, max_ids: int) -> "Waiting":
        return Waiting(Duration.parse(wait, "--wait") if wait else None, max_ids)


@dataclass(frozen=True)
class Job:
    spec: LogSpec
    threshold: float | None = None
    n_features: int | None = None
    max_bins: int | None = None
    # To be kept beside the default ones, as far as they are this task's.
    metrics: tuple[str, ...] = field(default=(), kw_only=True)
    utc_panes: bool = field(default=False, kw_only=True)  # whatever the zone of the logs
    allow_repeats: bool = field(default=False, kw_only=True)  # files that hold others' rows

    def __post_init__(self) -> None:
        has_cut = self.spec.kind in ("binary", "multilabel") and not self.spec.pred
        if self.threshold is not None and not has_cut:
            raise InputError("--threshold goes with --score, or with --task multilabel.")
        if self.n_features is not None and self.spec.kind != "regression":
            raise InputError("--n-features goes with --task regression.")
        for name in self.metrics:
            if name != ROWS and find_metric(name) is None:
                others = [other for other, one in METRICS.items() if not one.needs_labels]
                raise InputError(no_such_metric(name, self._bundle().config.scope, others))
        self.accumulator()  # so that bad options are refused before any reading
        self.spec.paths_in_expressions()  # and bad SQL

    @property
    def zone_of_panes(self) -> str | None:
        return None if self.utc_panes else self.spec.timezone

    def accumulator(self) -> Accumulator[Any]:
        spec = self.spec
        bundle = self._bundle()
        bundle = bundle.also_keeping(
            name for name in self.metrics if metric_from(name, bundle.config.scope)
        )
        metrics = Clustered(bundle) if spec.cluster else bundle
        if spec.by or spec.every or spec.keep:
            zone = self.zone_of_panes if spec.every else None
            return Grouped(metrics, spec.by, every=spec.every, keep=spec.keep, timezone=zone)
        return metrics

    def _bundle(self) -> Bundle:
        spec = self.spec
        weight_type: Any = "count" if spec.impressions else spec.weight_type or "sampling"
        if spec.kind == "ranking":
            return RankingMetrics(weight_type=weight_type)
        options: dict[str, Any] = {"max_bins": self.max_bins, "weight_type": weight_type}
        if spec.kind == "regression":
            return RegressionMetrics(n_features=self.n_features, outputs=spec.outputs, **options)
        options["score_type"] = "label" if spec.pred else spec.prediction_type
        if spec.kind == "binary":
            return BinaryMetrics(positive=spec.positive, threshold=self.threshold, **options)
        options["classes"] = spec.classes or None
        if spec.kind == "multilabel":
            return MultilabelMetrics(threshold=self.threshold, **options)
        return MulticlassMetrics(**options)

    @property
    def default_label(self) -> Any:
        """As a joiner takes it."""
        default = self.spec.default_label
        if default is None or self.spec.kind == "regression":
            return default
        return Coded([default], np.zeros(1, np.uint8), spelled=True)

    def flags(self) -> dict[str, Any]:
        """Those that decide the result, so that a resumed replay must repeat them."""
        accumulator = self.accumulator()
        flags = self.spec.to_dict() | accumulator.timeline.to_state()
        bands = {split_bands(written)[0]: written for written in flags.pop("bands") or ()}
        flags["by"] = [bands.get(name, name) for name in self.spec.by]
        flags["timezone"] = self.spec.timezone  # which the logs are read in, whatever the panes
        flags |= {name: accumulator.config.options.get(name) for name in OWN_FLAGS}
        return {name: value for name, value in flags.items() if name != "skip_invalid"}

    def with_classes(self, classes: Any) -> "Job":
        return replace(self, spec=replace(self.spec, classes=classes))
