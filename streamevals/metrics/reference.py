"""What drift and estimates are measured against: one slice of a reference, worked out once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import Array, Label
from streamevals.metrics.classification import AnyCounts
from streamevals.statistics.counts import BinaryCounts
from streamevals.statistics.grouping import Runs
from streamevals.statistics.histogram import Histogram
from streamevals.statistics.sorting import indexes_of_runs
from streamevals.statistics.values import Value, divide

FEWEST_LABELS = 30  # of a class and of the rest, for a map from score to chance


def cell_weights(histogram: Histogram) -> Array:
    """Whatever the rows' labels."""
    weights: Array = histogram.tally.weights.sum(axis=0, dtype=np.float64)
    return weights


class Cumulative:
    """The share of one group's weight on either side of any value, as far as its cells tell."""

    def __init__(self, histogram: Histogram, rounding: float) -> None:
        """Values that differ by a share of `rounding` or less are taken to be one."""
        weights, (low, high) = cell_weights(histogram), histogram.edges
        margin = rounding * abs(low) * (low == high)
        self._sides = []  # the cells in order of their low edges, and then of their high ones
        for edges in (low - margin, high + margin):
            order = edges.argsort(kind="stable")
            reached = np.append(0, weights.take(order).cumsum())
            self._sides.append((edges.take(order), reached / (reached[-1] or 1)))

    def possibly_up_to(self, values: Array) -> Value:
        low, shares = self._sides[0]
        return shares.take(low.searchsorted(values, "right"))

    def surely_under(self, values: Array) -> Value:
        high, shares = self._sides[1]
        return shares.take(high.searchsorted(values))

    @cached_property
    def deciles(self) -> Value:
        """The upper ends of all but the last of ten equal bins, or of fewer where values tie."""
        (low, _), (high, shares) = self._sides
        cells = shares[1:].searchsorted(np.arange(1, 10) / 10 - 1e-12)
        # A crowd at the very top is parted from what lies under it, as any other is from above.
        under_top = max(high.searchsorted(low[-1]) - 1, 0)
        return np.unique(high.take(cells.clip(max=under_top)))

    @cached_property
    def decile_shares(self) -> Value:
        return np.diff(self.possibly_up_to(self.deciles), prepend=0, append=1)


class Isotonic:
    """The rising map from score to chance that fits one group's labelled scores best."""

    def __init__(self, scores: Histogram) -> None:
        order = scores.middles.argsort(kind="stable")
        self._scores = scores.middles.take(order)
        weights, positives = cell_weights(scores).take(order), scores.tally.weights[1].take(order)
        positives, cells = positives.astype(np.float64), np.ones(len(order), np.intp)
        while True:  # pool each run of neighbours whose chances do not rise
            chances = positives / weights
            starts = np.append(True, chances[1:] > chances[:-1]).nonzero()[0]
            if len(starts) >= len(chances):
                break
            weights, positives, cells = (
                np.add.reduceat(sums, starts) for sums in (weights, positives, cells)
            )
        self._chances = chances.repeat(cells)

    def __call__(self, scores: Array) -> Array:
        chances: Array = np.interp(scores, self._scores, self._chances)
        return chances


def predicted_classes(counts: AnyCounts) -> dict[Label, Array]:
    """For each class, the weight that each group has predicted to be of it."""
    if isinstance(counts, BinaryCounts):
        return dict(enumerate(np.reshape([counts.tn + counts.fn, counts.tp + counts.fp], (2, -1))))
    tally = counts.tally
    weights = tally.by.sum_by(counts.cell_classes[1], len(counts.classes), tally.weights[0])
    return dict(zip(counts.classes, weights.T, strict=True))


def hits_among_highest(by: Runs, weights: Array, chances: Array, predicted: Array) -> Value:
    """For each group, the weight expected to be of a class in its `predicted` highest scores."""
    above = by.sum_from_here(weights) - weights
    return by.dot((predicted.repeat(by.lengths) - above).clip(0, weights), chances)


class Baseline:
    """One group's `statistics`, of all its predictions and of those with labels.

    Where it has too few labels to tell what a score means, the `whole` reference does.
    """

    def __init__(
        self, statistics: Mapping[str, Any], whole: "Baseline | None", rounding: float
    ) -> None:
        self.statistics, self._whole, self._rounding = statistics, whole, rounding
        self._cumulatives: dict[Label | None, Cumulative] = {}
        self._maps: dict[Label | None, Isotonic] = {}

    @property
    def has_predictions(self) -> bool:
        """Whether any has a weight."""
        if "arrived_scores" in self.statistics:
            return bool(self.statistics["arrived_scores"].cells.any())
        return bool(sum(predicted_classes(self.statistics["arrived_classes"]).values()))

    @cached_property
    def has_enough_labels(self) -> bool:
        """Uneven weights count as fewer rows."""
        histograms = [self.statistics["scores"]] if "scores" in self.statistics else []
        if "class_scores" in self.statistics:
            histograms = list(self.statistics["class_scores"].by_class.values())
        sums = ((h.tally.weights.sum(1) ** 2.0, h.tally.squared_weights.sum(1)) for h in histograms)
        return any(divide(*pair).min() > FEWEST_LABELS - 1e-6 for pair in sums)

    @property
    def labelled(self) -> "Baseline":
        return self if self.has_enough_labels or not self._whole else self._whole.labelled

    # A `label` names a class among many. None stands for the one score of other tasks.

    def cumulative(self, label: Label | None) -> Cumulative | None:
        if label not in self._cumulatives:
            if (scores := self._histogram("arrived_", label)) is None:
                return None
            self._cumulatives[label] = Cumulative(scores, self._rounding)
        return self._cumulatives[label]

    def chances(self, label: Label | None, scores: Array) -> Array:
        own = self.labelled
        if label not in own._maps:
            if (labelled := own._histogram("", label)) is None:
                return np.zeros(len(scores))
            own._maps[label] = Isotonic(labelled)
        return own._maps[label](scores)

    def _histogram(self, prefix: str, label: Label | None) -> Any:
        if label is None:
            return self.statistics[f"{prefix}scores"]
        return self.statistics[f"{prefix}class_scores"].by_class.get(label)

    @cached_property
    def class_shares(self) -> dict[Label, float]:
        weights = predicted_classes(self.statistics["arrived_classes"])
        total = sum(weights.values())
        return {label: (weight / total).item() for label, weight in weights.items()}

    @cached_property
    def hit_ratios(self) -> dict[Label, float]:
        """Each class's true hits, over those expected among as many of its highest scores."""
        counts, ratios = self.statistics["counts"], {}
        truth, guess = counts.cell_classes
        hits = np.bincount(truth, counts.tally.weights[0] * (truth == guess), len(counts.classes))
        for (label, predicted), hit in zip(predicted_classes(counts).items(), hits, strict=True):
            scores = self.statistics["class_scores"].by_class[label]
            chances = self.chances(label, scores.middles)
            expected = hits_among_highest(scores.tally.by, cell_weights(scores), chances, predicted)
            ratios[label] = hit / expected if expected else 1.0
        return ratios


@dataclass(frozen=True)
class Baselines:
    """The baseline of each of some groups."""

    each: Sequence[Baseline]

    def take(self, groups: Array) -> "Baselines":
        return Baselines([self.each[group] for group in groups.tolist()])

    @cached_property
    def _groups(self) -> dict[Baseline, list[int]]:
        groups: dict[Baseline, list[int]] = {}
        for group, baseline in enumerate(self.each):
            groups.setdefault(baseline, []).append(group)
        return groups

    def __iter__(self) -> Iterator[tuple[Baseline, list[int]]]:
        return iter(self._groups.items())

    def for_cells(
        self, histogram: Histogram, values: Array, convert: Callable[[Baseline, Array], Any]
    ) -> Array:
        """What each group's baseline makes of the values of that group's cells."""
        found, tally = np.zeros(len(values)), histogram.tally
        for baseline, groups in self:
            cells: Any = slice(None)
            if len(groups) < len(self.each):
                starts = tally.offsets.take(groups)
                cells = indexes_of_runs(starts, tally.offsets[1:].take(groups) - starts)
            found[cells] = convert(baseline, values[cells])
        return found
