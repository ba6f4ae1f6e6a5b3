"""`streamevals merge`."""

from pathlib import Path
from typing import Annotated

import click

from streamevals.cli.flags import Overwrite, Save, argument, flag, switch
from streamevals.cli.output import Output
from streamevals.errors import InputError, StateError
from streamevals.logs.finding import WILDCARD, names_matching
from streamevals.replay.guard import save_over, writing_state
from streamevals.replay.merging import merge_runs
from streamevals.replay.overviews import overview_of
from streamevals.replay.run import Run
from streamevals.state.envelope import MAX_BYTES
from streamevals.stores import store_path


def merge(
    states: Annotated[
        list[str],
        argument("STATE...", "Files, objects, globs, or monitors' /state URLs."),
    ],
    output: Output,
    save: Save = None,
    overwrite: Overwrite = False,
    allow_repeats: Annotated[bool, switch("Merge states that seem to hold the same log.")] = False,
    timeout: Annotated[
        float, flag("SECONDS", "For each URL.", type=click.FloatRange(0.001, 86_400))
    ] = 30,
) -> None:
    """Merge saved states into the metrics of all their rows.

    \b
    Examples:
      streamevals merge monday.state tuesday.state
      streamevals merge 'shards/*.state' --save all.state --format json
      streamevals merge http://replica-1:9464/state http://replica-2:9464/state
    """
    names = [name for given in states for name in _matches(given)]
    with writing_state(save):
        total = merge_runs(((name, _load(name, timeout)) for name in names), allow_repeats)
        output.chosen_metrics(total.blank_report())
        if save is not None:
            save_over(save, total, overwrite)
    output.show(overview_of(total), total.subject())


def _load(name: str, timeout: float) -> Run:
    if "://" not in name or store_path(name) or Path(name).exists():
        return Run.load(name)
    from streamevals.monitor.client import request

    try:
        return Run.from_bytes(request(name, timeout, MAX_BYTES))
    except OSError as error:
        raise InputError(f"{name} cannot be fetched: {getattr(error, 'reason', error)}.") from None
    except StateError as error:
        raise StateError(f"{name}: {error} A monitor serves its own at /state.") from None


def _matches(argument: str) -> list[str]:
    names = set(names_matching(argument)) if WILDCARD.search(argument) else ()
    return sorted(name for name in names if not name.endswith("/")) or [argument]
