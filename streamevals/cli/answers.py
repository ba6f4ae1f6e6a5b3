"""Printing the answer to a question, which `check`, `threshold` and `compare` all do alike."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

from streamevals.cli.flags import SelectionFlags, flag
from streamevals.cli.output import emit
from streamevals.render.table import TextTable, rendered
from streamevals.replay.overviews import overview_of
from streamevals.replay.run import Run
from streamevals.results.report import Report

FAILED = 1  # the exit status of a gate that does not pass


class AnswerFormat(StrEnum):
    table = "table"
    json = "json"


AnswerFormatFlag = Annotated[AnswerFormat, flag("table|json", "JSON is for programs.")]


def answer(format: AnswerFormat, blocks: Sequence[str | TextTable], fields: dict[str, Any]) -> None:
    emit(rendered(blocks) if format == AnswerFormat.table else json.dumps(fields, allow_nan=False))


def report_in(state: str, window: SelectionFlags) -> Report:
    """Of all the rows in that window of a saved state."""
    return overview_of(Run.load(state), last=window.last, where=window.slices()).overall
