"""The groups of a Grouped, by pane and slice, with the old panes folded into a remainder."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from streamevals.accumulators.plan import Plan
from streamevals.accumulators.summary import Summary
from streamevals.inputs.slices import MAX_GROUPS, Slice
from streamevals.state.sections import Section

Key = tuple[Any, ...]  # a pane's number, then the slice values


@dataclass
class Pane:
    groups: dict[Slice, Summary] = field(default_factory=dict)
    saved: Section | None = None  # its bytes, until a row is added


class Panes:
    """Pane None is the remainder, and the only pane where time is not cut."""

    def __init__(self, kept: int | None) -> None:
        self._kept = kept
        self._panes: dict[int | None, Pane] = {}
        self.newest: int | None = None
        self.size = 0

    def __iter__(self) -> Iterator[tuple[int | None, dict[Slice, Summary]]]:
        return ((number, pane.groups) for number, pane in self._panes.items())

    @property
    def oldest_kept(self) -> int | None:
        """The first pane that is not folded, once there is one."""
        return self.newest - self._kept + 1 if self._kept and self.newest is not None else None

    def keys(self) -> list[Key]:
        return [(number, *values) for number, groups in self for values in groups]

    def _newest_with(self, keys: Iterable[Key]) -> int | None:
        numbers = {key[0] for key in keys} | {self.newest}
        return max(numbers - {None}, default=None)  # type: ignore[type-var]

    def _home(self, number: int | None, newest: int | None) -> int | None:
        if self._kept and number is not None and newest is not None:
            return number if number > newest - self._kept else None
        return number

    def size_with(self, keys: list[Key]) -> int:
        """How many groups there would be with rows for these keys."""
        newest = self._newest_with(keys)
        aging = [number for number in self._panes if self._home(number, newest) != number]
        moved = [(None, values) for number in aging for values in self._panes[number].groups]
        homes = {*moved, *((self._home(key[0], newest), key[1:]) for key in keys)}
        new = sum(
            n not in self._panes or values not in self._panes[n].groups for n, values in homes
        )
        return self.size - len(moved) + new

    def advance(self, plan: Plan, keys: Iterable[Key]) -> None:
        """Before rows are added for these keys, fold the panes that they make too old."""
        newest = self._newest_with(keys)
        if newest != self.newest:
            self.newest = newest
            for number in [n for n in self._panes if self._home(n, newest) != n]:
                for values, summary in self._panes.pop(number).groups.items():
                    self.size -= 1
                    self.absorb(plan, (None, *values), summary)

    def group(self, key: Key) -> Summary:
        """The summary that rows with this key are about to be added to."""
        number = self._home(key[0], self.newest)
        pane = self._panes.get(number) or self._panes.setdefault(number, Pane())
        pane.saved = None
        summary = pane.groups.get(key[1:])
        if summary is None:
            summary = pane.groups[key[1:]] = Summary()
            self.size += 1
        return summary

    def absorb(self, plan: Plan, key: Key, summary: Summary) -> None:
        group = self.group(key)
        group.absorb(plan, summary, plan.group_room)
        group.merge_parts(plan)

    def copy(self) -> "Panes":
        twin = Panes(self._kept)
        twin.newest, twin.size = self.newest, self.size
        for number, pane in self._panes.items():
            groups = {values: summary.copy() for values, summary in pane.groups.items()}
            twin._panes[number] = Pane(groups, pane.saved)
        return twin

    def to_state(self, plan: Plan) -> list[tuple[int | None, Section]]:
        state = []
        for number, pane in self._panes.items():
            if pane.saved is None:
                groups = [(values, group.to_state(plan)) for values, group in pane.groups.items()]
                pane.saved = Section.of(groups)
            state.append((number, pane.saved))
        return state

    def restore(self, plan: Plan, state: Any, checked: Callable[[list[Any]], Key]) -> None:
        for number, section in state:
            groups = {
                checked([number, *values])[1:]: Summary.restore(plan, saved)
                for values, saved in section.open()
            }
            self.size += len(groups)
            if not groups or number in self._panes or self.size > MAX_GROUPS:
                raise ValueError("its groups are impossible")
            self._panes[number] = Pane(groups, section)
        self.advance(plan, [(number,) for number in self._panes])
