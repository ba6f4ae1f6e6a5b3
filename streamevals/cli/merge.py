"""`streamevals merge`."""

import glob
from pathlib import Path
from typing import Annotated

import typer

from streamevals.cli.flags import Save, switch
from streamevals.cli.output import Output
from streamevals.errors import MergeError
from streamevals.replay.guard import writing_state
from streamevals.replay.run import Run


def merge(
    states: Annotated[list[str], typer.Argument(metavar="STATE...", help="Files or globs.")],
    output: Output,
    save: Save = None,
    allow_repeats: Annotated[
        bool, switch("--allow-repeats", "Merge states that seem to hold the same log.")
    ] = False,
) -> None:
    """Merge saved states into the metrics of all their rows.

    \b
    Examples:
      streamevals merge monday.state tuesday.state
      streamevals merge 'shards/*.state' --save all.state --format json
    """
    first, *others = [name for argument in states for name in _matches(argument)]
    with writing_state(save):
        total = Run.load(first)
        for name in others:
            try:
                total.merge(Run.load(name), allow_repeats)
            except MergeError as error:
                before = first if name is others[0] else "the states before it"
                raise MergeError(f"{name} does not merge with {before}. {error}") from error
        output.chosen_metrics(total.accumulator.plan.metrics)
        if save is not None:
            total.save(save)
    output.show(total.overview())


def _matches(argument: str) -> list[str]:
    matches = [] if Path(argument).exists() else glob.glob(argument, recursive=True)  # noqa: PTH207
    return sorted(matches) or [argument]
