"""What every statistic offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from streamevals.columns import MAX_SUM, Array
from streamevals.statistics.grouping import Grouping, Whole
from streamevals.statistics.values import Value, as_value

KINDS: dict[str, type["Statistic"]] = {}


class Statistic(ABC):
    """The summaries of some groups of rows, numbered from 0."""

    __slots__ = ()
    kind: ClassVar[str]  # its name in saved states
    is_by_class: ClassVar[bool] = False  # `of` then also takes `classes`

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    @abstractmethod
    def of(cls, values: Any, weight: Array | None, by: Grouping, **parameters: Any) -> Self:
        """The statistic of rows, whose weights are above 0."""

    @classmethod
    def of_repeats(cls, values: Any, repeats: Array, by: Grouping, **parameters: Any) -> Self:
        """The statistic of rows that each stand for so many alike, in standard errors too."""
        return cls.of(values, repeats, by, **parameters).as_repeats()

    def as_repeats(self) -> Self:
        """As if all its weight came from rows of weight 1."""
        return self

    @abstractmethod
    def scaled(self, factors: Value) -> Self:
        """As if each group's weights were multiplied by its factor, which is above 0."""

    @classmethod
    @abstractmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The groups of two or more parts, one after another."""

    @abstractmethod
    def take(self, groups: Array) -> Self:
        """Some of several groups."""

    @abstractmethod
    def merge_groups(self, by: Grouping) -> Self:
        """Each group merged into the one that `by` gives it."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """Its parameters and its content, as plain values and arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        """Raises on impossible values."""

    @property
    def cells(self) -> Value:
        """For each group, how many entries it has beyond a fixed few; by class, for each class."""
        return 0

    @property
    def most_cells(self) -> int:
        """About how far `cells` can grow."""
        return 0

    def is_like(self, other: "Statistic") -> bool:
        """Whether the two can be merged."""
        return type(self) is type(other)

    def growing(self) -> Any:
        """If single rows are cheap to take: a copy of one group, whose `add` takes one in place."""
        return None

    def merge(self, *others: Self) -> Self:
        """The rows of all, where each has one group."""
        return self.concat([self, *others]).merge_groups(Whole(1 + len(others))) if others else self


class Fields(Statistic):
    """A dataclass with slots, of which each holds a number for each group."""

    __slots__ = ()

    @property
    def fields(self) -> list[Value]:
        return [getattr(self, name) for name in self.__match_args__]  # type: ignore[attr-defined]

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        rows = [part.fields for part in parts]
        if all(type(row[0]) is not np.ndarray for row in rows):
            return cls(*np.array(rows, np.float64).T.copy())
        return cls(*(np.hstack(column) for column in zip(*rows, strict=True)))

    def take(self, groups: Array) -> Self:
        return type(self)(*(as_value(field.take(groups)) for field in self.fields))

    def growing(self) -> Self:
        return type(self)(*self.fields)

    @abstractmethod
    def add(self, value: Any, weight: float) -> None:
        """One row, in place. Its weight is above 0."""

    def to_state(self) -> dict[str, Any]:
        return dict(zip(self.__match_args__, self.fields, strict=True))  # type: ignore[attr-defined]

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        saved = [state[name] for name in cls.__match_args__]  # type: ignore[attr-defined]
        if groups == 1:
            found = cls(*(float(value + 0) for value in saved))
        elif all(field.shape == (groups,) for field in saved):
            found = cls(*(field.astype(np.float64, copy=False) for field in saved))
        else:
            raise ValueError("a statistic has another number of groups")
        if not np.all(found.is_possible()):
            raise ValueError(f"its {cls.kind} are impossible")
        return found

    @abstractmethod
    def is_possible(self) -> Value: ...


class Sums(Statistic):
    """A dataclass of arrays that add up. Each has a row for each group, and the same columns."""

    __slots__ = ()

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*(part.to_state().values() for part in parts), strict=True)
        return cls(*map(np.concatenate, arrays))

    def take(self, groups: Array) -> Self:
        return type(self)(*(array.take(groups, axis=0) for array in self.to_state().values()))

    def scaled(self, factors: Value) -> Self:
        column = np.reshape(factors, (-1, 1))
        return type(self)(*(array * column for array in self.to_state().values()))

    def merge_groups(self, by: Grouping) -> Self:
        arrays = self.to_state().values()
        if by.size == 1:
            return type(self)(*(array.sum(axis=0, keepdims=True) for array in arrays))
        return type(self)(*(np.column_stack([*map(by.sum, array.T)]) for array in arrays))

    def to_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__match_args__}  # type: ignore[attr-defined]

    @classmethod
    def from_state(cls, state: Mapping[str, Any], groups: int) -> Self:
        arrays = [state[name] for name in cls.__match_args__]  # type: ignore[attr-defined]
        shape = groups, arrays[0].shape[1]
        for array in arrays:
            if array.shape != shape or not 0 <= array.min() <= array.max() < MAX_SUM:
                raise ValueError(f"its {cls.kind} sums are impossible")
        return cls(*(array.astype(np.float64, copy=False) for array in arrays))

    def is_like(self, other: Statistic) -> bool:
        if not super().is_like(other):
            return False
        mine, theirs = (next(iter(one.to_state().values())) for one in (self, other))
        return bool(mine.shape[1] == theirs.shape[1])
