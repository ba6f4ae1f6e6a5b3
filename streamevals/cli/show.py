"""`streamevals show`."""

from dataclasses import replace
from typing import Annotated

from streamevals.cli.flags import (
    Reference,
    RelativeTo,
    SelectionFlags,
    State,
    Text,
    base_slice,
    flag,
)
from streamevals.cli.output import Output
from streamevals.replay.overviews import overview_of, reference_at
from streamevals.replay.run import Run


def show(
    state: State,
    window: SelectionFlags,
    output: Output,
    by: Annotated[list[str] | None, flag("COL", "Roll up to this column. Repeatable.")] = None,
    every: Annotated[Text, flag("1d", "Roll up to panes this wide.")] = None,
    reference: Reference = None,
    relative_to: RelativeTo = None,
) -> None:
    """Print a saved state, or a roll-up of its groups.

    --by and --every merge the groups over all that is not named.

    \b
    Examples:
      streamevals show s.state
      streamevals show s.state --by country --last 7d --sort roc_auc
      streamevals show s.state --every 1w --where country=de
      streamevals show today.state --reference last-month.state
      streamevals show s.state --relative-to sex=male --metrics fpr,fnr
    """
    run, usual = Run.load(state), reference_at(reference)
    last, where, base = window.last, window.slices(), base_slice(relative_to)
    output.show(
        overview_of(run, usual, by=by, every=every, last=last, where=where, relative_to=base),
        replace(run.subject(), where=window.where or (), last=last, reference=reference),
        is_brief=bool(by or every or base),  # the groups were the question
    )
