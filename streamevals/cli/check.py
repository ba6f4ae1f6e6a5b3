"""`streamevals check`."""

import sys
from typing import Annotated

from streamevals.cli.answers import FAILED, AnswerFormat, AnswerFormatFlag, answer
from streamevals.cli.flags import (
    Reference,
    RelativeTo,
    SelectionFlags,
    State,
    Text,
    argument,
    base_slice,
    flag,
)
from streamevals.decisions import gate
from streamevals.replay.overviews import overview_of, reference_at
from streamevals.replay.run import Run
from streamevals.results.overview import MAX_SKIPPED


def check(
    state: State,
    rules: Annotated[list[str], argument("RULE...", 'Each in quotes: "roc_auc >= 0.9".')],
    window: SelectionFlags,
    by: Annotated[list[str] | None, flag("COL", "Check each slice of it. Repeatable.")] = None,
    every: Annotated[Text, flag("1d", "Check each pane of this width.")] = None,
    min_rows: Annotated[
        int | None, flag("N", "Check each slice that has this many rows; 30 with --by or --every.")
    ] = None,
    max_age: Annotated[Text, flag("1d", "Fail if the newest pane ended longer ago.")] = None,
    max_skipped: Annotated[float, flag("SHARE", "Of rows that could not be used.")] = MAX_SKIPPED,
    reference: Reference = None,
    relative_to: RelativeTo = None,
    format: AnswerFormatFlag = AnswerFormat.table,
) -> None:
    """Exit with 1 unless a saved state meets every rule.

    A rule is a metric or n, one of >= <= > <, and a number. It fails if the metric is
    undefined, or so near the limit that its bins cannot tell. A rule on n or predictions is
    tried on small slices too, and on those that have gone silent.

    \b
    Examples:
      streamevals check s.state "roc_auc >= 0.9" "log_loss < 0.4"
      streamevals check s.state "recall >= 0.8" --by country --min-rows 500 --last 7d
      streamevals check s.state "n >= 100" --by country --last 1d --max-age 1d
      streamevals check s.state "fpr_ratio <= 1.25" --relative-to sex=male
    """
    run = Run.load(state)
    base = base_slice(relative_to)
    if min_rows is not None and not (by or every or base):
        by = list(run.accumulator.by)
    overview = overview_of(
        run,
        reference_at(reference),
        by=by,
        every=every,
        last=window.last,
        where=window.slices(),
        relative_to=base,
    )
    groups = overview.groups
    if groups is not None and not (by or every or base):
        groups, min_rows = groups.as_one(), min_rows or 0
    subject = overview.overall if groups is None else groups
    found = gate.check(
        subject,
        rules,
        min_rows=min_rows,
        max_age=max_age,
        rows=overview.rows,
        max_skipped=max_skipped,
        relative_to=overview.relative_to or None,
    )
    answer(format, found.blocks(), {"rows": overview.rows.to_dict(), **found.to_dict()})
    if not found:
        sys.exit(FAILED)
