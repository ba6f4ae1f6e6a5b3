"""`streamevals show`."""

from dataclasses import replace
from typing import Annotated

from streamevals.cli.flags import Reference, State, Text, Window, flag
from streamevals.cli.output import Output
from streamevals.replay.overviews import overview_of, reference_at
from streamevals.replay.run import Run


def show(
    state: State,
    window: Window,
    output: Output,
    by: Annotated[list[str] | None, flag("COL", "Roll up to this column. Repeatable.")] = None,
    every: Annotated[Text, flag("1d", "Roll up to panes this wide.")] = None,
    reference: Reference = None,
) -> None:
    """Print a saved state, or a roll-up of its groups.

    --by and --every merge the groups over all that is not named.

    \b
    Examples:
      streamevals show s.state
      streamevals show s.state --by country --last 7d --sort roc_auc
      streamevals show s.state --every 1w --where country=de
      streamevals show today.state --reference last-month.state
    """
    run, usual = Run.load(state), reference_at(reference)
    output.show(
        overview_of(run, usual, by=by, every=every, last=window.last, where=window.slices()),
        replace(run.subject(), where=window.where or (), last=window.last, reference=reference),
        is_brief=bool(by or every),  # the groups were the question
    )
