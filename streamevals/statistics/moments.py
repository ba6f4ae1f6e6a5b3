"""Weighted means and centred second moments, pooled after Chan, Golub and LeVeque."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamevals.columns import MAX_SUM, Array
from streamevals.statistics.grouping import Grouping
from streamevals.statistics.statistic import Fields, Statistic
from streamevals.statistics.values import Value, clip, divide

_MOST_CANCELLATION = 256


@dataclass(slots=True)
class Moments(Fields):
    """The weight, mean and spread (the weighted sum of squares about the mean) of some values.

    >>> from streamevals.statistics.grouping import Whole
    >>> Moments.of(np.array([1.0, 2.0, 6.0]), None, Whole(3))
    Moments(weight=3.0, mean=3.0, spread=14.0, residue=0.0)
    """

    kind = "moments"
    weight: Value = 0.0
    mean: Value = 0.0
    spread: Value = 0.0
    residue: Value = 0.0  # what rounding took from the mean; it matters at large offsets

    @classmethod
    def of(cls, values: Array, weight: Array | None, by: Grouping, **_: Any) -> Self:
        return cls._about(0.0, values, None, weight, by)

    def merge_groups(self, by: Grouping) -> Self:
        weight, mean, spread, residue = map(np.atleast_1d, self.fields)
        origin = divide(by.dot(mean, weight), by.sum(weight))
        between = self._about(origin, mean, residue, weight, by)
        between.spread = between.spread + by.sum(spread)
        return between

    @classmethod
    def _about(
        cls, origin: Value, values: Array, residue: Array | None, weight: Array | None, by: Grouping
    ) -> Self:
        size = by.lengths * 1.0 if weight is None else by.sum(weight)
        shifted = values if residue is None else values - by.broadcast(origin) + residue
        # Squares about a far origin cancel; then move the origin to the mean and sum again.
        for is_last in (False, False, True):
            weighted = shifted if weight is None else shifted * weight
            offset = divide(by.sum(weighted), size)
            squares = by.dot(weighted, shifted)
            spread = squares - size * offset * offset
            if is_last or not np.count_nonzero(squares > _MOST_CANCELLATION * spread):
                break
            origin = origin + offset
            shifted = values - by.broadcast(origin)
            if residue is not None:
                shifted += residue
        mean = origin + offset
        return cls(size, mean, clip(spread, 0.0), offset - (mean - origin))

    def add(self, value: float, weight: float) -> None:
        before, mean, residue = self.weight, self.mean, self.residue
        self.weight = after = before + weight
        gap = (value - mean) - residue
        move = gap * (weight / after)
        if weight > before:  # moving nearly all the way from the lighter side would cancel
            mean, residue = value, -gap * (before / after)
        else:
            residue += move
        self.mean = pooled = mean + residue
        self.residue = residue - (pooled - mean)
        self.spread += gap * move * before

    def scaled(self, factors: Value) -> Self:
        return type(self)(self.weight * factors, self.mean, self.spread * factors, self.residue)

    def squares_about(self, centre: Value) -> Value:
        gap = self.mean - centre
        return self.spread + self.weight * gap * gap

    def is_possible(self) -> Value:
        return np.logical_and(self.weight >= 0, np.logical_not(self.spread < 0))


@dataclass(slots=True)
class Mean(Statistic):
    """A mean that knows its standard error, the weights being sampling weights."""

    kind = "mean"
    moments: Moments
    by_squared_weight: Moments  # the very same object when all weights are 1

    @classmethod
    def of(cls, values: Array, weight: Array | None, by: Grouping, **_: Any) -> Self:
        moments = Moments.of(values, weight, by)
        return cls(moments, moments if weight is None else Moments.of(values, weight * weight, by))

    @classmethod
    def of_repeats(cls, values: Array, repeats: Array, by: Grouping, **_: Any) -> Self:
        moments = Moments.of(values, repeats, by)
        return cls(moments, moments)

    @property
    def is_weighted(self) -> bool:
        return self.by_squared_weight is not self.moments

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        moments = Moments.concat([part.moments for part in parts])
        if any(part.is_weighted for part in parts):
            return cls(moments, Moments.concat([part.by_squared_weight for part in parts]))
        return cls(moments, moments)

    def take(self, groups: Array) -> "Mean":
        moments = self.moments.take(groups)
        return Mean(moments, self.by_squared_weight.take(groups) if self.is_weighted else moments)

    def merge_groups(self, by: Grouping) -> "Mean":
        moments = self.moments.merge_groups(by)
        squared = self.by_squared_weight.merge_groups(by) if self.is_weighted else moments
        return Mean(moments, squared)

    def scaled(self, factors: Value) -> "Mean":
        return Mean(self.moments.scaled(factors), self.by_squared_weight.scaled(factors * factors))

    def growing(self) -> "Mean":
        moments = self.moments.growing()
        return Mean(moments, self.by_squared_weight.growing() if self.is_weighted else moments)

    def add(self, value: float, weight: float) -> None:
        moments = self.moments
        if weight != 1.0 and self.by_squared_weight is moments:
            self.by_squared_weight = moments.growing()
        if self.by_squared_weight is not moments and (squared := weight * weight):
            self.by_squared_weight.add(value, squared)
        moments.add(value, weight)

    @property
    def weight(self) -> Value:
        return self.moments.weight

    @property
    def mean(self) -> Value:
        return self.moments.mean

    @property
    def standard_error(self) -> Value:
        """The root of sum(w² (x - mean)²) / sum(w)²."""
        return np.sqrt(self.by_squared_weight.squares_about(self.mean)) / self.weight

    @property
    def effective_rows(self) -> Value:
        """How many unweighted rows would give as sure a mean."""
        return divide(self.weight, self.by_squared_weight.weight) * self.weight

    def to_state(self) -> dict[str, Any]:
        squared = self.by_squared_weight.to_state() if self.is_weighted else None
        return {**self.moments.to_state(), "by_squared_weight": squared}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        moments, squared = Moments.from_state(state, groups), state["by_squared_weight"]
        return cls(moments, moments if squared is None else Moments.from_state(squared, groups))


@dataclass(slots=True)
class Extent(Fields):
    """How many values there are, whatever their weights, and the largest among them."""

    kind = "extent"
    rows: Value = 0.0
    largest: Value = 0.0

    @classmethod
    def of(cls, values: Array, weight: Array | None, by: Grouping, **_: Any) -> Self:
        return cls(by.lengths * 1.0, by.max(values))

    @classmethod
    def of_repeats(cls, values: Array, repeats: Array, by: Grouping, **_: Any) -> Self:
        return cls(by.sum(repeats), by.max(values))

    def merge_groups(self, by: Grouping) -> "Extent":
        return Extent(by.sum(np.atleast_1d(self.rows)), by.max(np.atleast_1d(self.largest)))

    def scaled(self, factors: Value) -> Self:
        return self

    def add(self, value: float, weight: float) -> None:
        self.rows, self.largest = self.rows + 1, max(self.largest, value)

    def is_possible(self) -> Value:
        return (self.rows >= 0) & (self.rows < MAX_SUM) & (self.largest >= 0)


@dataclass(slots=True)
class Range(Fields):
    """The least and the greatest of some values."""

    kind = "range"

    least: Value = math.inf
    greatest: Value = -math.inf

    @classmethod
    def of(cls, values: Array, weight: Array | None, by: Grouping, **_: Any) -> Self:
        return cls(values, values).merge_groups(by)

    def merge_groups(self, by: Grouping) -> Self:
        lows, highs = map(np.atleast_1d, self.fields)
        if by.size == 1:
            return type(self)(float(lows.min(initial=np.inf)), float(highs.max(initial=-np.inf)))
        least, greatest = np.full(by.size, np.inf), np.full(by.size, -np.inf)
        np.minimum.at(least, by.ids, lows)
        np.maximum.at(greatest, by.ids, highs)
        return type(self)(least, greatest)

    def scaled(self, factors: Value) -> Self:
        return self

    def add(self, value: float, weight: float) -> None:
        self.least, self.greatest = min(self.least, value), max(self.greatest, value)

    def is_possible(self) -> Value:
        return (self.least > -math.inf) & (self.greatest < math.inf)


@dataclass(slots=True)
class Total(Fields):
    """The sum of some values, whatever their weights."""

    kind = "total"

    total: Value = 0.0

    @classmethod
    def of(cls, values: Array, weight: Array | None, by: Grouping, **_: Any) -> Self:
        return cls(by.sum(values))

    def merge_groups(self, by: Grouping) -> "Total":
        return Total(by.sum(np.atleast_1d(self.total)))

    def scaled(self, factors: Value) -> Self:
        return self

    def add(self, value: float, weight: float) -> None:
        self.total += value

    def is_possible(self) -> Value:
        return True
