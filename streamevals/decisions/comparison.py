"""Two models, or two weeks of one, side by side, and what to conclude."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import gt, lt
from typing import Any, Literal

from streamevals.decisions import judgement
from streamevals.decisions.difference import Difference, unpaired
from streamevals.decisions.enough import shortage
from streamevals.decisions.explanation import Explanation, explain
from streamevals.decisions.same_rows import refuse_same_rows
from streamevals.decisions.subjects import Subject, report_of, result_of
from streamevals.errors import InputError
from streamevals.formatting import number, parts_of, span
from streamevals.metrics.declaration import VALUES
from streamevals.metrics.declaration import Direction as Direction
from streamevals.render.table import Printable, TextTable
from streamevals.results.remarks import without_cluster
from streamevals.results.report import Report
from streamevals.state.files import FilePath
from streamevals.statistics.moments import Moments

Verdict = Literal["better", "worse", "too close to tell", "too few rows"]
FailIf = Literal["worse", "not-better"]
_LEVEL, _UNLIKE_SHARES = 0.05, 0.05
_SLICES_ON_A_PAGE = 100


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable, Mapping[str, Difference]):
    """A Difference for each metric, by name, and a `verdict` on B that rests on `metric`."""

    differences: Mapping[str, Difference]
    metric: str
    a: Report
    b: Report
    paired: bool
    names: tuple[str, str] = ("A", "B")
    explanation: Explanation | None = None  # of the deciding metric, in a comparison `by` slices
    cautions: tuple[str, ...] = ()  # that only the maker of the two can know

    def __getitem__(self, name: str) -> Difference:
        return self.differences[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.differences)

    def __len__(self) -> int:
        return len(self.differences)

    @property
    def verdict(self) -> Verdict:
        deciding = self[self.metric]
        if deciding.p_value is None or self._shortage:
            return "too few rows"
        if deciding.p_value >= _LEVEL or self._is_within_bounds(self.metric):
            return "too close to tell"
        return "better" if deciding.gain > 0 else "worse"

    @property
    def _shortage(self) -> str | None:
        return shortage(self.a, self.metric) or shortage(self.b, self.metric)

    def fails_if(self, condition: FailIf) -> bool:
        """Whether B is "worse", or is "not-better". Too few rows to tell fail either way."""
        if condition == "worse":
            return self.verdict in ("worse", "too few rows")
        if condition == "not-better":
            return self.verdict != "better"
        raise InputError(f'Cannot fail if {condition!r}. Give "worse" or "not-better".')

    def _is_within_bounds(self, name: str) -> bool:
        """Whether binning alone could have made the difference."""
        spans = judgement.certain_span(self.a, name), judgement.certain_span(self.b, name)
        return judgement.Verdict.HOLDS not in [judgement.judge(order, *spans) for order in (lt, gt)]

    @property
    def conclusion(self) -> str:
        verdict, found = self.verdict, self[self.metric]
        if verdict == "too few rows" or found.p_value is None:
            if self._shortage:
                return f"There are too few rows to tell: {self.metric} needs {self._shortage}."
            sides = self.a, self.b
            whys = [side.reason(self.metric) or side.why_withheld(self.metric) for side in sides]
            why = whys[0] or whys[1] or "it has no interval"
            return f"There is no telling by {self.metric}, since {why}."
        size, chance = number(abs(found.difference)), _p_text(found.p_value, "p = ", "p < ")
        if verdict != "too close to tell":
            side = "higher" if found.difference > 0 else "lower"
            return f"{self.names[1]} is {verdict}: its {self.metric} is {size} {side} ({chance})."
        if found.p_value < _LEVEL:
            chance = "within the binning's bounds; raise --max-bins"
        return f"It is too close to tell: {self.metric} differs by {size} ({chance})."

    @property
    def remarks(self) -> list[str]:
        """Where the difference may not be the models'."""
        found, sides = list(self.cautions), (self.a, self.b)
        shares = [side.get("labelled_share", 1.0) for side in sides]
        if abs(shares[0] - shares[1]) > _UNLIKE_SHARES:
            found.append(
                f"{shares[0]:.0%} of A's predictions have labels, and {shares[1]:.0%} of B's. The "
                "labels that come first are a biased sample."
            )
        if self.a.is_clustered != self.b.is_clustered:
            found.append("Only one side's interval allows for clusters.")
        owners = {"the": self.a} if self.paired else {"A's": self.a, "B's": self.b}
        for whose, side in owners.items():
            found += without_cluster(side.rows_without_cluster, whose)
        return found

    def _dissent(self) -> list[str]:
        """The other metrics that clearly say otherwise, allowing for how many were tried."""
        if self.verdict == "too few rows":
            return []
        clear = [
            found
            for name, found in self.items()
            if found.p_value is not None
            and found.p_value < _LEVEL / len(self)
            and not self._is_within_bounds(name)
            and not (shortage(self.a, name) or shortage(self.b, name))
        ]
        sides = {"worse": (self.names[0], -1), "better": (self.names[1], 1)}
        return [
            f"{name} is ahead in {', '.join(ahead)}."
            for verdict, (name, sign) in sides.items()
            if verdict != self.verdict and (ahead := [d.metric for d in clear if d.gain * sign > 0])
        ]

    def to_dict(self) -> dict[str, Any]:
        explained = {"explanation": self.explanation.to_dict()} if self.explanation else {}
        return {
            "a": {"name": self.names[0], "n": self.a.n},
            "b": {"name": self.names[1], "n": self.b.n},
            "paired": self.paired,
            "metrics": {name: found.to_dict() for name, found in self.items()},
            "decided_by": self.metric,
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "remarks": self.remarks,
            **explained,
        }

    def _heading(self) -> str:
        a, b = (
            letter if name == letter else f"{letter} ({name})"
            for letter, name in zip("AB", self.names, strict=True)
        )
        return (
            f"{a} and {b}, paired on the same {self.a.n:,} rows."
            if self.paired
            else f"{a} on {self.a.n:,} rows and {b} on {self.b.n:,}, unpaired."
        )

    def _table(self) -> TextTable:
        rows = [
            [
                name,
                *map(number, (found.a, found.b, found.difference)),
                span(*found.interval) if found.interval else "",
                "" if found.p_value is None else _p_text(found.p_value, "", "<"),
            ]
            for name, found in self.items()
        ]
        return TextTable(["metric", "A", "B", "B - A", "95% interval", "p-value"], rows)

    def _splits(self) -> TextTable:
        rows = [
            [name, *parts_of([found.difference, found.mix, found.within])]
            for name, found in self.items()
            if found.mix is not None and found.within is not None
        ]
        return TextTable(["metric", "B - A", "mix", "within"], rows)

    def blocks(self) -> list[str | TextTable]:
        ending = [*self.remarks, *self._dissent(), self.conclusion]
        if self.explanation is None:
            return [self._heading(), self._table(), "\n".join(ending)]
        return [
            self._heading(),
            self._table(),
            self._splits(),
            self.explanation.table(),
            *self.explanation.notes(),
            "\n".join([*ending, self.explanation.sentence]),
        ]

    def to_html(self, path: FilePath | None = None) -> str:
        """One HTML page that opens offline, with no scripts. With `path`, it is written there."""
        from streamevals.render.page.comparison import ComparisonPage

        asides = [*self.remarks, *self._dissent()]
        page = ComparisonPage(self.verdict, self.conclusion, self._heading(), asides, self._table())
        if (why := self.explanation) is not None:
            page = replace(
                page,
                sentence=why.sentence,
                splits=self._splits(),
                slices=why.table(_SLICES_ON_A_PAGE),
                effects=[one.explains for one in why.leading(_SLICES_ON_A_PAGE)],
                better=self[self.metric].better,
                notes=why.notes(_SLICES_ON_A_PAGE),
            )
        return page.save(path)


def _p_text(p: float, equal: str, under: str) -> str:
    return f"{under}0.0001" if p < 0.0001 else f"{equal}{p:.{2 if p > 0.1 else 4}f}"


def compared_metrics(a: Report, b: Report, first: str | None, *, paired: bool) -> list[str]:
    """Those of both that are declared with a rank or were asked for, the deciding one first.

    Any metric can decide on the same rows. On different rows it takes one with an interval.
    """
    shared = {k: m for k, m in a.metrics.items() if k in b and (m.needs_labels or m.interval)}
    chosen = [k for k, m in shared.items() if m.rank or not (m.is_default and m.needs_labels)]
    if first is not None:
        if missing := [report for report in (a, b) if report.find(first) is None]:
            raise InputError(f"Cannot decide by {first!r} here. {missing[0].why_not(first)}")
        shared[first] = a.metric(first)
    elif not chosen:
        chosen = list(shared)
    if a.statistics["task"] in VALUES:  # whose quantiles are listed without being asked for
        chosen = [name for name in chosen if shared[name].rank]

    def has_test(name: str) -> bool:
        metric = shared[name]
        return bool(
            paired or (a.has_interval(name) and b.has_interval(name) and not metric.is_total)
        )

    def precedence(name: str) -> tuple[bool, bool, float]:
        return not has_test(name), a.better(name) is None, shared[name].rank or math.inf

    names = list(dict.fromkeys([*filter(None, [first]), *sorted(chosen, key=precedence)]))
    if not names or (first is None and not has_test(names[0])):
        raise InputError(
            "The two share no metric that has a standard error. Use a bundle such as "
            "BinaryMetrics for both, or for two models on the same rows, compare_paired."
        )
    if not has_test(names[0]):
        tested = ", ".join(name for name in shared if has_test(name)) or "none"
        raise InputError(
            f"Cannot decide by {first!r} here: it has no standard error, except in compare_paired. "
            f"Those that have one: {tested}."
        )
    return names


def compare(
    a: Subject,
    b: Subject,
    *,
    metric: str | None = None,
    better: Direction | None = None,
    by: str | Iterable[str] | None = None,
) -> Comparison:
    """Two accumulators or Reports of different rows, such as last week's and this week's.

    `metric` is the one that decides. For two models on the same rows, `compare_paired` is keener.
    Two Distributions are compared by their means, and they or `better` must say which way is good.
    `by` names columns that both are sliced by, and splits each difference into mix and within.
    """
    a, b = result_of(a), result_of(b)
    before, after = report_of(a), report_of(b)
    names = compared_metrics(before, after, metric, paired=False)
    if _subject_matter(before) != _subject_matter(after):
        raise InputError(
            f"One is of {_subject_matter(before)} and the other of {_subject_matter(after)}. "
            "Make both with the same options."
        )
    kept = [r.statistics["log_losses"] for r in (before, after) if "log_losses" in r.statistics]
    if "log_loss" in names and any(isinstance(losses, Moments) for losses in kept):
        raise InputError(
            "LogLoss keeps no standard error. Use BinaryMetrics or MulticlassMetrics, "
            'with metrics=["log_loss"] if that is all you need.'
        )
    tested = {name: unpaired(name, before, after) for name in names}
    differences, explanation = directed(tested, before, after, better), None
    refuse_same_rows(a, b, before, after)
    if by:
        differences, explanation = explain(differences, (a, b), (before, after), by)
    return Comparison(differences, names[0], before, after, False, explanation=explanation)


def directed(
    differences: Mapping[str, Difference], a: Report, b: Report, better: Direction | None
) -> dict[str, Difference]:
    """Each with the way that is good for it. The first decides, so it must have one."""
    deciding = next(iter(differences))
    if better is not None and a.metric(deciding).better:
        raise InputError(
            f"{deciding} has its own direction. better goes with one that has none, such as the "
            "mean of a Distribution."
        )
    given = {better, a.better(deciding), b.better(deciding)} - {None}
    if given not in ({"higher"}, {"lower"}):
        raise InputError('Say which way is good, once: pass better="higher" or better="lower".')
    found = {name: one._replace(better=a.better(name)) for name, one in differences.items()}
    return found | {deciding: found[deciding]._replace(better=given.pop())}


def _subject_matter(report: Report) -> str:
    if "binary_classes" in report.statistics:
        return f"the positive class {report.statistics['binary_classes'][1]!r}"
    if report.statistics["task"] in ("multilabel", "ranking"):
        return f"a {report.statistics['task']} task"
    return "a task with no positive class"
