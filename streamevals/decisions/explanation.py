"""Why a metric changed: the mix of the slices, or change within them, and which slices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from streamevals.accumulators import options
from streamevals.caching import cached_property
from streamevals.columns import Array
from streamevals.decisions.difference import FEWEST_ROWS, Difference
from streamevals.decisions.mixing import Mixture, SliceEffects
from streamevals.decisions.subjects import sliced_by
from streamevals.formatting import finite_or_none, key_text, number, parts_of, slice_text
from streamevals.groups.keys import GroupKeys
from streamevals.render.table import TextTable
from streamevals.results.report import Report
from streamevals.results.reports import Reports

_LISTED, _NAMED = 10, 5
_LEAST_KEPT = 0.05  # of the worth of A's rows, once they are reweighted
Status = Literal["new", "vanished"]


class SliceChange(NamedTuple):
    """One slice: its shares of the weight, its own values, and its parts of the difference."""

    key: dict[str, str | None]
    status: Status | None
    share_a: float
    share_b: float
    a: float
    b: float
    mix: float
    within: float

    @property
    def explains(self) -> float:
        return self.mix + self.within

    def to_dict(self) -> dict[str, Any]:
        numbers = dict(zip(self._fields[2:], self[2:], strict=True), explains=self.explains)
        finite = {name: finite_or_none(value) for name, value in numbers.items()}
        return {"key": self.key, "status": self.status, **finite}


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Of one metric's difference. Its `slices` come in order of how much of it each explains."""

    by: tuple[str, ...]
    difference: Difference
    _keys: GroupKeys
    _effects: SliceEffects
    doubt: str | None = None  # why the split is rough, if it is

    @cached_property
    def _order(self) -> Array:
        """Those that push the way that the whole went come first."""
        effects = self._effects.mix + self._effects.within
        return (effects if self.difference.difference < 0 else -effects).argsort(kind="stable")

    @cached_property
    def slices(self) -> list[SliceChange]:
        return self._changes(self._order)

    def leading(self, most: int) -> list[SliceChange]:
        """The slices that move the metric the most either way, in the order of `slices`."""
        sizes = abs(self._effects.mix + self._effects.within)[self._order]
        return self._changes(self._order[np.sort((-sizes).argsort(kind="stable")[:most])])

    def _changes(self, which: Array) -> list[SliceChange]:
        keys = zip(*(column.tolist() for column in self._keys[which].slices), strict=True)
        rows = zip(*(column[which].tolist() for column in self._effects), strict=True)
        return [
            SliceChange(dict(zip(self.by, key, strict=True)), _status(*row[:2]), *row)
            for key, row in zip(keys, rows, strict=True)
        ]

    @property
    def sentence(self) -> str:
        found = self.difference
        mix, within = found.mix, found.within
        if mix is None or within is None or math.isnan(within):
            return f"The change in {found.metric} cannot be split into mix and within."
        (first,) = self._changes(self._order[:1])
        whole, of_mix, of_within, of_first = parts_of([mix + within, mix, within, first.explains])
        text = (
            f"Of the {whole} in {found.metric}, {of_mix} comes from the mix of "
            f"{' and '.join(self.by)} and {of_within} from change within the slices"
        )
        if first.explains * found.difference > 0:
            text += f"; {key_text(first.key)} explains the most ({of_first}){_because(first)}"
        return f"{text}. {self.doubt}" if self.doubt else f"{text}."

    def table(self, most: int = _LISTED) -> TextTable:
        shown = self.leading(most)
        effects = parts_of([part for one in shown for part in (one.explains, one.mix, one.within)])
        rows = [
            [
                ", ".join(map(slice_text, one.key.values())),
                *effects[3 * row : 3 * row + 3],
                *map(_share, (one.share_a, one.share_b)),
                *map(number, (one.a, one.b)),
            ]
            for row, one in enumerate(shown)
        ]
        header = ["explains", "mix", "within", "share A", "share B", "A", "B"]
        return TextTable([", ".join(self.by), *header], rows)

    def notes(self, most: int = _LISTED) -> list[str]:
        """What goes under a table of so many slices."""
        about = f"A and B are each slice's own {self.difference.metric}."
        if len(self._keys) > most:
            about += f" These {most} of {len(self._keys):,} slices move it the most."
        shares = self._effects.share_a, self._effects.share_b
        new = self._only_in(shares[1], shares[0], "New in B", "B")
        vanished = self._only_in(shares[0], shares[1], "Vanished from B", "A")
        return ["\n".join([about, *new, *vanished])]

    def _only_in(self, shares: Array, others: Array, title: str, side: str) -> list[str]:
        alone = np.flatnonzero(others == 0)
        if not len(alone):
            return []
        largest = alone[(-shares[alone]).argsort(kind="stable")[:_NAMED]]
        names = ", ".join(key_text(one.key) for one in self._changes(largest))
        more = f" and {len(alone) - _NAMED:,} more" if len(alone) > _NAMED else ""
        share = _share(float(shares[alone].sum()))
        return [f"{title}, and counted as mix: {names}{more} ({share} of {side})."]

    def to_dict(self) -> dict[str, Any]:
        return {
            "by": list(self.by),
            "metric": self.difference.metric,
            "sentence": self.sentence,
            "new": [one.key for one in self.slices if one.status == "new"],
            "vanished": [one.key for one in self.slices if one.status == "vanished"],
            "slices": [one.to_dict() for one in self.slices],
        }

    def __repr__(self) -> str:
        return self.sentence


def _status(share_a: float, share_b: float) -> Status | None:
    if not share_a:
        return "new"
    return None if share_b else "vanished"


def _share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _because(change: SliceChange) -> str:
    if change.status:
        return ", as it is new" if change.status == "new" else ", as it has vanished"
    if abs(change.mix) > abs(change.within):
        return f", as its share went from {_share(change.share_a)} to {_share(change.share_b)}"
    return ""


def explain(
    differences: Mapping[str, Difference],
    results: Sequence[Report | Reports],
    totals: Sequence[Report],
    by: str | Iterable[str],
) -> tuple[dict[str, Difference], Explanation | None]:
    """Each difference with its mix, and the explanation of the first, if both sides have rows."""
    columns = tuple(dict.fromkeys(options.names(by, "by")))
    tables = [sliced_by(result, columns).table_by(columns) for result in results]
    mixture = Mixture.of(tables, totals, list(differences))
    if mixture is None:
        return {name: one._replace(mix=math.nan) for name, one in differences.items()}, None
    split = {name: one._replace(mix=mixture.mix(name)) for name, one in differences.items()}
    deciding = next(iter(split))
    effects, doubt = mixture.effects(deciding), None
    as_they_are, rows = mixture.effective_rows()
    if rows < max(FEWEST_ROWS, as_they_are * _LEAST_KEPT):
        doubt = (
            f"This is rough: in B's proportions, A's {totals[0].rows:,} rows are worth only "
            f"{rows:,.0f}."
        )
    return split, Explanation(columns, split[deciding], mixture.keys, effects, doubt)
