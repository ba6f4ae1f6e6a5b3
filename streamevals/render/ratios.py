"""Ratios between groups, as a table."""

from collections.abc import Sequence

from streamevals.formatting import number, span
from streamevals.render.table import TextTable
from streamevals.render.text import ROWS_SHOWN, Blocks, headline, key_cells, lacks_labels
from streamevals.results.ratios import SUFFIX, Ratios, RelativeReport
from streamevals.results.report import Report

_AUDITED = ("selection_rate", "fpr", "fnr", "precision")


def audited(report: Report) -> list[str]:
    """What a fairness audit asks of a classifier, as far as the report can give it."""
    return [name for name in _AUDITED if report.find(name)]


def _asked(ratios: Ratios, metrics: Sequence[str] | None) -> Sequence[str]:
    return metrics or audited(ratios.groups.blank) or headline(ratios.groups.blank)


def divided_metrics(ratios: Ratios, metrics: Sequence[str] | None) -> list[str]:
    """Those of these metrics, or of the usual ones, that have a ratio."""
    asked = _asked(ratios, metrics)
    known = ratios.including(asked).metrics
    return [name for name in asked if name in known]


def why_no_ratios(ratios: Ratios, metrics: Sequence[str] | None) -> str | None:
    if not divided_metrics(ratios, metrics):
        asked = ", ".join(_asked(ratios, metrics))
        return f"No ratio is given of a total, or of what may be negative: {asked}."
    if all(report.is_base for report in ratios):
        return f"There is no group to set against {ratios.name}."
    return None


def notes_on(reports: Sequence[RelativeReport], names: Sequence[str]) -> list[str]:
    """Why some of these metrics' ratios are undefined."""
    notes = (
        f"{name}{SUFFIX} is undefined where {why}."
        for report in reports
        for name in names
        if (why := report.reason(name + SUFFIX))
    )
    return list(dict.fromkeys(notes))


def ratio_blocks(
    ratios: Ratios, metrics: Sequence[str] | None = None, limit: int | None = ROWS_SHOWN
) -> Blocks:
    if why := why_no_ratios(ratios, metrics):
        return [why]
    groups, every, names = ratios.groups, ratios.groups.every, divided_metrics(ratios, metrics)
    others = [report for report in ratios if not report.is_base]
    newest_matter = bool(every) and not groups.sorted_by
    shown = others
    if limit:
        shown = others[-limit:] if newest_matter else others[:limit]

    rows, notes = [], notes_on(shown, names)
    for report in shown:
        group = key_cells(report, every)
        for name in names:
            interval = report.interval(name + SUFFIX)
            numbers = map(number, (report[name], report.base[name], report[name + SUFFIX]))
            rows.append([*group, name, *numbers, span(*interval[:2]) if interval else ""])
    if len(shown) < len(others):
        which = "last" if newest_matter else "first"
        notes.append(f"These are the {which} {len(shown)} of {len(others):,} groups.")
    of_all = [name for name in names if not groups.blank.metric(name).needs_labels]
    if of_all and lacks_labels(groups):
        notes.append(f"Of all predictions, labelled or not: {', '.join(of_all)}.")
    keys = ["start"] * bool(every) + list(groups.by)
    table = TextTable(
        [*keys, "metric", "value", "base", "ratio", "95% interval"], rows, len(keys) + 1
    )
    blocks: Blocks = [f"Ratios to {ratios.name}, whose own value is the base:", table]
    return [*blocks, "\n".join(notes)] if notes else blocks
