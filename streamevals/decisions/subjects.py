"""What a decision is made from: any accumulator, or its result."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.traffic import Traffic
from streamevals.errors import InputError, StateError, suggest
from streamevals.results.report import Report
from streamevals.results.reports import Reports

Subject = Accumulator[Any] | Report | Reports


def result_of(subject: Subject) -> Report | Reports:
    """Of each of its groups, if it has any."""
    if isinstance(subject, Accumulator):
        return subject.report()
    if not isinstance(subject, Report | Reports):
        raise InputError(f"Pass an accumulator or its Report, not a {type(subject).__name__}.")
    return subject


def report_of(subject: Subject) -> Report:
    """Of all its rows together."""
    result = result_of(subject)
    return result.total() if isinstance(result, Reports) else result


def sliced_by(result: Report | Reports, columns: Iterable[str]) -> Reports:
    """The result, if its groups tell the slices of these columns apart."""
    if not (isinstance(result, Reports) and result.by):
        raise InputError("These rows have no slices. Replay with --by; in Python, pass a Grouped.")
    for name in columns:
        if name not in result.by:
            raise InputError(f"The rows were not sliced by {name!r}. {suggest(name, result.by)}")
    return result


def groups_in(
    traffic: Traffic,
    reference: Traffic | None = None,
    *,
    by: Any = None,
    every: Any = None,
    last: Any = None,
    where: Mapping[str, Any] | None = None,
) -> Reports:
    """As `Traffic.reports`, but a slice that no row has ever had is taken for a slip."""
    if not traffic.is_grouped and (by or every or last or where):
        raise StateError("This state has no groups. Replay with --by, or --time and --every.")
    groups = traffic.reports(reference, by=by or None, every=every, last=last, where=where)
    if where and not groups:
        for name, wanted in where.items():
            _refuse_unknown_slice(traffic, name, wanted)
    return groups


def _refuse_unknown_slice(traffic: Traffic, name: str, wanted: Any) -> None:
    known = [key[name] for key in traffic.reports(by=name).slices]
    if known and not traffic.reports(by=name, where={name: wanted}):
        value = wanted[0] if isinstance(wanted, list | tuple) and wanted else wanted
        hint = suggest(str(value).lower(), filter(None, known))
        raise InputError(f"No row has {name}={value}. {hint}")
