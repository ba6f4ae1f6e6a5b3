"""Ratios between groups, as a table."""

from collections.abc import Sequence

from streamevals.formatting import number, slice_text, span
from streamevals.render.table import Table
from streamevals.render.text import ROWS_SHOWN, Blocks, headline, start_text
from streamevals.results.ratios import SUFFIX, Ratios
from streamevals.results.report import Report

_AUDITED = ("selection_rate", "fpr", "fnr", "precision")


def audited(report: Report) -> list[str]:
    """What a fairness audit asks of a classifier, as far as the report can give it."""
    return [name for name in _AUDITED if report.find(name)]


def ratio_blocks(
    ratios: Ratios, metrics: Sequence[str] | None = None, limit: int | None = ROWS_SHOWN
) -> Blocks:
    groups, every = ratios.groups, ratios.groups.every
    if metrics is None:
        metrics = audited(groups.blank) or headline(groups.blank)
    known = ratios.including(metrics).metrics
    names = [name for name in metrics if name in known]
    others = [report for report in ratios if not report.is_base]
    if not names:
        return [f"No ratio is given of a total, or of what may be negative: {', '.join(metrics)}."]
    if not others:
        return [f"There is no group to set against {ratios.name}."]
    newest_matter = bool(every) and not groups.sorted_by
    shown = others
    if limit:
        shown = others[-limit:] if newest_matter else others[:limit]

    rows, notes = [], []
    for report in shown:
        start = [start_text(report.start, every)] if every else []
        group = [*start, *map(slice_text, report.key.values())]
        for name in names:
            interval = report.interval(name + SUFFIX)
            numbers = map(number, (report[name], report.base[name], report[name + SUFFIX]))
            rows.append([*group, name, *numbers, span(*interval[:2]) if interval else ""])
            if why := report.reason(name + SUFFIX):
                notes.append(f"{name}{SUFFIX} is undefined where {why}.")
    if len(shown) < len(others):
        which = "last" if newest_matter else "first"
        notes.append(f"These are the {which} {len(shown)} of {len(others):,} groups.")
    keys = ["start"] * bool(every) + list(groups.by)
    table = Table([*keys, "metric", "value", "base", "ratio", "95% interval"], rows, len(keys) + 1)
    blocks: Blocks = [f"Ratios to {ratios.name}, whose own value is the base:", table]
    return [*blocks, "\n".join(dict.fromkeys(notes))] if notes else blocks
