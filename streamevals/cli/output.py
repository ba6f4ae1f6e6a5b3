"""Printing an overview, which `replay`, `merge` and `show` all do alike."""

import os
import sys
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import click

from streamevals.cli.command import may_be_unread
from streamevals.cli.flags import Text, flag
from streamevals.errors import InputError
from streamevals.render.export import json_pieces, to_csv
from streamevals.render.ratios import audited, ratio_blocks
from streamevals.render.subject import Subject
from streamevals.render.table import rendered
from streamevals.render.text import ROWS_SHOWN, overview_blocks
from streamevals.results.overview import Overview
from streamevals.results.report import Report


class OutputFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


@dataclass(frozen=True)
class Output:
    format: Annotated[OutputFormat, flag("table|json|csv", "JSON and CSV hold everything.")] = (
        OutputFormat.table
    )
    metrics: Annotated[
        Text, flag("NAME,...", "The metrics to show; a replay keeps what they need.")
    ] = None
    sort: Annotated[Text, flag("METRIC", "Order the groups by it, the worst first.")] = None
    mean_of: Annotated[
        list[str] | None, flag("METRIC", "Its mean over the groups, as in a grouped AUC.")
    ] = None
    limit: Annotated[int, flag("N", "Groups in the table; 0 for all.", type=click.IntRange(0))] = (
        ROWS_SHOWN
    )
    html: Annotated[Path | None, flag("FILE", "Also write a page of charts to this file.")] = None

    def __post_init__(self) -> None:
        if self.html is not None:
            from streamevals.render.page import check_destination

            check_destination(self.html)
            state = click.get_current_context().params.get("save")
            if state and os.path.realpath(state) == os.path.realpath(self.html):
                raise InputError(f"--html and --save both name {state}. Give each its own file.")

    @property
    def _sorting_metric(self) -> list[str]:
        return [] if self.sort is None or self.sort == "n" else [self.sort]

    @property
    def _listed(self) -> list[str]:
        return [name.strip() for name in (self.metrics or "").split(",") if name.strip()]

    @property
    def named_metrics(self) -> list[str]:
        return [*self._listed, *self._sorting_metric, *(self.mean_of or ())]

    def chosen_metrics(self, known: Report) -> list[str] | None:
        """Also a check of the names, to be made before long work."""
        for name in self.named_metrics:
            if known.find(name) is None:
                raise InputError(known.why_not(name))
        return self._listed or None

    def show(self, overview: Overview, subject: Subject, *, is_brief: bool = False) -> None:
        metrics = self.chosen_metrics(overview.overall)
        if self.mean_of and overview.groups is None:
            raise InputError("--mean-of needs groups. Replay with --by.")
        if self.mean_of and overview.groups is not None:
            overview = replace(overview, means={m: overview.groups.mean(m) for m in self.mean_of})
        if self.sort and overview.groups is not None:
            overview = replace(overview, groups=overview.groups.worst_first(self.sort))
        if self.html is not None:  # first, since a closed pipe ends the printing
            from streamevals.render.page import save_page

            save_page(overview, self.html, metrics, subject)
        if self.format == OutputFormat.table:
            heading, *rest = overview_blocks(overview, metrics, self.limit, is_brief=is_brief)
            ratios = ratio_blocks(overview.ratios, metrics, self.limit) if overview.ratios else []
            emit(rendered([heading, *ratios, *rest]))
            return
        if overview.relative_to:  # the data has each ratio that the table would
            overview = overview.including(audited(overview.overall))
        overview = overview.including([*(metrics or ()), *self._sorting_metric])
        if self.format == OutputFormat.json:
            for piece in json_pieces(overview):
                emit(piece, end="", encoding="utf-8")
            emit("", encoding="utf-8")
        else:
            emit(to_csv(overview), end="", encoding="utf-8")  # data, whatever the terminal


def emit(text: str, end: str = "\n", encoding: str | None = None) -> None:
    """Print it, spelling out what the terminal's encoding cannot hold."""
    encoding = encoding or sys.stdout.encoding or "utf-8"
    with may_be_unread(sys.stdout):
        # As bytes, or Windows would turn the \r\n that ends a CSV row into \r\r\n.
        sys.stdout.flush()
        sys.stdout.buffer.write((text + end).encode(encoding, "backslashreplace"))
        sys.stdout.flush()
