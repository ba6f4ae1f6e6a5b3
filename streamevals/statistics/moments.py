"""Weighted means and centred second moments, pooled after Chan, Golub and LeVeque."""

import math
from dataclasses import dataclass
from typing import Any

from streamevals.columns import Array
from streamevals.statistics.reductions import dot, total

_MOST_CANCELLATION = 256


@dataclass(slots=True)
class Moments:
    """The weight, mean and spread (the weighted sum of squares about the mean) of some values.

    >>> Moments().add(1.0, 1.0).add(2.0, 1.0).add(6.0, 1.0)
    Moments(weight=3.0, mean=3.0, spread=14.0, residue=0.0)
    """

    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0
    residue: float = 0.0  # what rounding took from the mean; it matters at large offsets

    @staticmethod
    def of(values: Array, weight: Array | None) -> "Moments":
        size = float(len(values)) if weight is None else total(weight)
        if not size:
            return Moments()
        origin, shifted = 0.0, values
        # Squares about a far origin cancel; then move the origin to the mean and sum again.
        for last in (False, False, True):
            weighted = shifted if weight is None else shifted * weight
            offset = total(weighted) / size
            squares = dot(weighted, shifted)
            spread = squares - size * offset * offset
            if last or not squares > _MOST_CANCELLATION * spread:
                break
            origin += offset
            shifted = values - origin
        mean = origin + offset
        return Moments(size, mean, max(spread, 0.0), offset - (mean - origin))

    def add(
        self, mean: float, weight: float, spread: float = 0.0, residue: float = 0.0
    ) -> "Moments":
        """With one more value, or one more group of values."""
        if weight > self.weight:
            # Starting from the heavier side keeps the step, and so its rounding, small.
            heavier = Moments(weight, mean, spread, residue)
            return heavier.add(self.mean, self.weight, self.spread, self.residue)
        if not weight:
            return self
        both = self.weight + weight
        gap = (mean - self.mean) + (residue - self.residue)
        move = gap * (weight / both)
        step = move + self.residue
        pooled = self.mean + step
        spread += self.spread + gap * move * self.weight
        return Moments(both, pooled, spread, step - (pooled - self.mean))

    def merge(self, *others: "Moments") -> "Moments":
        for other in others:
            self = self.add(other.mean, other.weight, other.spread, other.residue)
        return self

    def squares_about(self, centre: float) -> float:
        return self.spread + self.weight * (self.mean - centre) * (self.mean - centre)

    def to_state(self) -> list[float]:
        return [self.weight, self.mean, self.spread, self.residue]

    def restore(self, state: Any) -> "Moments":
        weight, mean, spread, residue = map(float, state)
        if not weight >= 0 or spread < 0:
            raise ValueError("moments are impossible")
        return Moments(weight, mean, spread, residue)


@dataclass(slots=True)
class Mean:
    """A mean that knows its standard error, the weights being sampling weights."""

    moments: Moments
    by_squared_weight: Moments  # the very same object when all weights are 1

    @staticmethod
    def empty() -> "Mean":
        return Mean.unweighted(Moments())

    @staticmethod
    def unweighted(moments: Moments) -> "Mean":
        return Mean(moments, moments)

    @staticmethod
    def of(values: Array, weight: Array | None) -> "Mean":
        if weight is None:
            return Mean.unweighted(Moments.of(values, None))
        return Mean(Moments.of(values, weight), Moments.of(values, weight * weight))

    @property
    def weight(self) -> float:
        return self.moments.weight

    @property
    def mean(self) -> float:
        return self.moments.mean

    @property
    def standard_error(self) -> float:
        """The root of sum(w² (x - mean)²) / sum(w)²."""
        return math.sqrt(self.by_squared_weight.squares_about(self.mean)) / self.weight

    @property
    def effective_rows(self) -> float:
        return self.weight / self.by_squared_weight.weight * self.weight

    def merge(self, *others: "Mean") -> "Mean":
        moments = self.moments.merge(*[other.moments for other in others])
        if all(part.moments is part.by_squared_weight for part in (self, *others)):
            return Mean.unweighted(moments)
        return Mean(moments, self.by_squared_weight.merge(*[o.by_squared_weight for o in others]))

    def to_state(self) -> list[list[float]]:
        if self.moments is self.by_squared_weight:
            return [self.moments.to_state()]
        return [self.moments.to_state(), self.by_squared_weight.to_state()]

    def restore(self, state: Any) -> "Mean":
        parts = [self.moments.restore(part) for part in state]
        return Mean(parts[0], parts[-1])


@dataclass(slots=True)
class Extent:
    """How many values there are, whatever their weights, and the largest size among them."""

    rows: int = 0
    largest: float = 0.0

    @staticmethod
    def of(sizes: Array) -> "Extent":
        return Extent(len(sizes), float(sizes.max()))

    def merge(self, *others: "Extent") -> "Extent":
        parts = (self, *others)
        return Extent(sum(part.rows for part in parts), max(part.largest for part in parts))

    def to_state(self) -> list[float]:
        return [self.rows, self.largest]

    def restore(self, state: Any) -> "Extent":
        rows, largest = state
        if type(rows) is not int or not 0 <= rows < 2**256 or largest < 0:
            raise ValueError("an extent is impossible")
        return Extent(rows, float(largest))
