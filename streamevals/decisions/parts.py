"""Comparing two slices, or two periods, of one state."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import Any, Literal, NamedTuple

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.traffic import Traffic
from streamevals.decisions.comparison import Comparison, Direction, compare
from streamevals.decisions.subjects import groups_in
from streamevals.errors import InputError
from streamevals.formatting import slice_text, timestamp
from streamevals.results.reports import Reports

Where = Mapping[str, Any]


class Part(NamedTuple):
    groups: Reports
    name: str  # empty for all the rows that the other side may have too


@dataclass(frozen=True)
class Parts:
    """Which rows are A's and which are B's. `where` and `last` narrow both."""

    a: Where = field(default_factory=dict)
    b: Where = field(default_factory=dict)
    where: Where = field(default_factory=dict)
    last: str | timedelta | None = None
    against: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(one, Mapping) for one in (self.a, self.b, self.where)):
            raise InputError('Give a slice as its column and value: a={"arm": "old"}.')
        if bool(self.a) != bool(self.b):
            raise InputError("Name both slices: --a arm=old --b arm=new (in Python, a= and b=).")
        if self.against not in (None, "previous"):
            raise InputError(f'Cannot compare against {self.against!r}. Give "previous".')
        if self.against and self.last is None:
            raise InputError("--against previous needs the length of a period, such as --last 7d.")
        if twice := sorted(self.where.keys() & {*self.a, *self.b}):
            raise InputError(f"--where and --a or --b both name {twice[0]!r}. Leave one out.")

    @property
    def differ(self) -> bool:
        return bool(self.a or self.against)

    def of(self, first: Traffic, second: Traffic) -> tuple[Part, Part]:
        """A's rows of the first, and B's of the second."""
        a = groups_in(first, last=self.last, where={**self.where, **self.a})
        b = groups_in(second, last=self.last, where={**self.where, **self.b})
        names = [_slice_words(self.a), _slice_words(self.b)]
        if self.against:
            a = self._previous(first, a)
            for words, groups in zip(names, (a, b), strict=True):
                words += [_period_text(*groups.span)] if groups.span else []
        return Part(a, " ".join(names[0])), Part(b, " ".join(names[1]))

    def _previous(self, traffic: Traffic, latest: Reports) -> Reports:
        """As many panes again, just before those."""
        if latest.history is None or (window := latest.history.window) is None:
            return latest  # of a state with no rows
        first, every = window.start - len(window), latest.history.every
        groups = traffic.reports(where={**self.where, **self.a})
        if groups.kept_from and every.start(first) < groups.kept_from:
            raise InputError(
                f"The {self.last} before the last {self.last} reach beyond what is kept, which is "
                f"from {timestamp(groups.kept_from)}. Give a shorter --last."
            )
        panes = groups.group_keys.panes
        earlier = groups[((panes >= first) & (panes < window.start)).nonzero()[0]]
        span = every.start(first), every.start(window.start)
        return replace(earlier, span=span)


def _slice_words(where: Where) -> list[str]:
    words = []
    for name, wanted in where.items():
        values = (
            wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        )
        texts = (slice_text(None if value in (None, "") else str(value)) for value in values)
        words.append(f"{name}={','.join(dict.fromkeys(texts))}")
    return words


def _period_text(start: datetime, end: datetime) -> str:
    """Whole days are named by the first and the last of them."""
    if start.time() != time.min or end.time() != time.min:
        return f"{timestamp(start)} until {timestamp(end)}"
    first, last = start.date(), end.date() - timedelta(days=1)
    return str(first) if first == last else f"{first} to {last}"


def compare_parts(
    state: Accumulator[Any],
    *,
    a: Where | None = None,
    b: Where | None = None,
    last: str | timedelta | None = None,
    against: Literal["previous"] | None = None,
    where: Where | None = None,
    by: str | Iterable[str] | None = None,
    metric: str | None = None,
    better: Direction | None = None,
) -> Comparison:
    """Two slices of one Grouped, `a` and `b`, or its `last` period `against` the previous one.

    `where` and `last` narrow both sides. The other options are those of `compare`.

    >>> from streamevals import Distribution, Grouped
    >>> waits = Grouped(Distribution(better="lower"), by="arm")
    >>> waits.update([3, 5] * 20 + [1, 2] * 20, by={"arm": ["old"] * 40 + ["new"] * 40})
    >>> compare_parts(waits, a={"arm": "old"}, b={"arm": "new"}).conclusion
    'arm=new is better: its mean is 2.5000 lower (p < 0.0001).'
    """
    if not isinstance(state, Accumulator):
        raise InputError(f"Pass a Grouped, not a {type(state).__name__}.")
    parts = Parts(a or {}, b or {}, where or {}, last, against)
    if not parts.differ:
        raise InputError('Name two slices, a= and b=, or a period: last="7d", against="previous".')
    traffic = Traffic.of(state)
    first, second = parts.of(traffic, traffic)
    found = compare(first.groups, second.groups, metric=metric, better=better, by=by)
    return replace(found, names=(first.name, second.name))
