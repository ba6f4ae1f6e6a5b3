"""Ratios between groups, as a small table for each metric, so that each fits a phone."""

from collections.abc import Sequence
from typing import NamedTuple

from streamevals.render.page import grids
from streamevals.render.page.grids import Column, Grid
from streamevals.render.page.groups import key_headings
from streamevals.render.page.titles import title
from streamevals.render.ratios import divided_metrics, notes_on, why_no_ratios
from streamevals.render.text import key_cells
from streamevals.results.ratios import SUFFIX, Ratios


class RatioCard(NamedTuple):
    name: str
    title: str
    meaning: str
    grid: Grid
    notes: list[str]


class RatioSection(NamedTuple):
    base: str
    about: str
    cards: list[RatioCard]


def ratio_section(ratios: Ratios, metrics: Sequence[str] | None) -> RatioSection:
    if why := why_no_ratios(ratios, metrics):
        return RatioSection(ratios.name, why, [])
    groups = ratios.groups
    base = ratios.name
    if groups.every or len(groups.by) > len(ratios.relative_to):
        base = f"the group that has {base} and is otherwise alike"
    about = (
        f"The base is {base}. A ratio is a group's value over the base's, so 1 is parity. "
        "Under it is its 95% interval."
    )
    cards = [_card(ratios, name) for name in divided_metrics(ratios, metrics)]
    return RatioSection(ratios.name, about, cards)


def _card(ratios: Ratios, name: str) -> RatioCard:
    groups = ratios.groups
    others = [report for report in ratios if not report.is_base]
    if groups.every and not groups.sorted_by and len(others) > grids.OPENING_ROWS:
        others.reverse()  # a table too long to show whole opens on the newest panes
    ratio = grids.metric_column(name + SUFFIX, ratios.blank) | {"title": "Ratio"}
    sides: list[Column] = [{"name": "value", "title": "Value"}, {"name": "base", "title": "Base"}]
    rows = [
        [
            # As one text, which can wrap where a column for each part would push the ratio aside.
            ", ".join(key_cells(report, groups.every)),
            grids.metric_cell(report, ratio),
            *(grids.value_cell(name, side[name]) for side in (report, report.base)),
        ]
        for report in others
    ]
    grid = grids.grid_of([", ".join(key_headings(groups))], [ratio, *sides], rows)
    meaning = groups.blank.metric(name).meaning
    return RatioCard(name, title(name), meaning, grid, notes_on(others, [name]))
