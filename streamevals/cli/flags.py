"""The flags that several commands take."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import click

from streamevals.errors import InputError
from streamevals.tables.spelling import slice_value


def flag(metavar: str, help: str, **settings: Any) -> partial[click.Option]:
    """For `Annotated`. The parameter gives it its name, type and default; see command.py."""
    return partial(click.Option, metavar=metavar, help=help, **settings)


def switch(help: str) -> partial[click.Option]:
    return partial(click.Option, is_flag=True, help=help)


def argument(metavar: str, help: str) -> partial[click.Argument]:
    return partial(click.Argument, metavar=metavar, help=help)


Logs = Annotated[
    list[str],
    argument("LOG...", "Files, globs, folders, tables, URLs, or -."),
]
State = Annotated[str, argument("STATE", "A file or URL written by --save.")]
Save = Annotated[str | None, flag("STATE", "Write the mergeable state to this file or URL.")]
Overwrite = Annotated[bool, switch("Let --save replace a state that was built up by resuming.")]
AllowRepeats = Annotated[
    bool, switch("Count as new the files that seem to repeat or replace rows.")
]
Reference = Annotated[
    str | None, flag("STATE", "Give drift from this state, and metrics estimated from its labels.")
]
Text = str | None
Wait = Annotated[Text, flag("30d", "How long a row waits for its label; by default for good.")]


@dataclass(frozen=True)
class PredictionFlags:
    """Which columns hold the model's output."""

    score: Annotated[Text, flag("COL", "Binary: the positive class's score.")] = None
    probs: Annotated[
        Text, flag("COL,...", "Multiclass: a column for each class, or one list or map column.")
    ] = None
    pred: Annotated[Text, flag("COL", "The predicted class, or number with --task regression.")] = (
        None
    )


@dataclass(frozen=True)
class ReadingFlags:
    """How the rest of a log is read."""

    label: Annotated[Text, flag("COL", "The truth, if any. May be a path: out.y[1].")] = None
    default_label: Annotated[Text, flag("VALUE", "The label of a prediction that has none.")] = None
    task: Annotated[Text, flag("TASK", "regression, multilabel or ranking.")] = None
    positive: Annotated[Text, flag("VALUE", "The positive class, unless it is 1 or true.")] = None
    negative: Annotated[Text, flag("VALUE", "The other class, if a log has stray labels.")] = None
    classes: Annotated[Text, flag("A,B,...", "The classes, in the order of their columns.")] = None
    score_type: Annotated[Text, flag("TYPE", "probability (the default), logit or raw.")] = None
    threshold: Annotated[
        float | None, flag("T", "Positive from this score up; 0.5, or 0 for logits.")
    ] = None
    n_features: Annotated[int | None, flag("K", "The model's features, for adjusted R².")] = None
    outputs: Annotated[int | None, flag("K", "A regression's values a row: lists or columns.")] = (
        None
    )
    weight: Annotated[Text, flag("COL", "Each row's weight.")] = None
    weight_type: Annotated[Text, flag("TYPE", "count, if a weight of 5 is five rows.")] = None
    cluster: Annotated[Text, flag("COL", "Rows that share it, as a user's do, are alike.")] = None
    clicks: Annotated[Text, flag("COL", "In place of --label: how many were positive...")] = None
    impressions: Annotated[Text, flag("COL", "...out of how many that the row stands for.")] = None
    filter: Annotated[Text, flag("SQL", 'Use only the rows where it holds: "amount > 0".')] = None
    column: Annotated[
        list[str] | None, flag("NAME=SQL", 'A new column: "gap=abs(a - b)". Repeatable.')
    ] = None
    labels: Annotated[
        list[str] | None, flag("PATH", "Labels in other files, joined by --id. Repeatable.")
    ] = None
    id: Annotated[Text, flag("COL", "The id that joins predictions and labels.")] = None
    label_id: Annotated[Text, flag("COL", "The id in the label files, if named otherwise.")] = None
    label_time: Annotated[Text, flag("COL", "Of conflicting labels, take the latest.")] = None
    preset: Annotated[Text, flag("NAME", "sagemaker: read its data capture.")] = None
    encoding: Annotated[Text, flag("NAME", "The text encoding, if not UTF-8.")] = None
    time_format: Annotated[Text, flag("FORMAT", "How times are written: %d/%m/%Y %H:%M.")] = None
    timezone: Annotated[Text, flag("ZONE", "Of days, and of times that have none.")] = None
    skip_invalid: Annotated[bool, switch("Skip and count the rows that cannot be read.")] = False
    max_bins: Annotated[int | None, flag("N", "Histogram bins: more are more exact.")] = None


@dataclass(frozen=True)
class GroupingFlags:
    by: Annotated[
        list[str] | None, flag("COL", "Slice by it, or by its bands: price:5,20. Repeatable.")
    ] = None
    time: Annotated[Text, flag("COL", "Each row's time.")] = None
    every: Annotated[Text, flag("1h", "Cut time into panes: 15m, 1h, 1d, 1w, 1mo.")] = None
    keep: Annotated[Text, flag("7d", "Fold older panes into one remainder.")] = None


@dataclass(frozen=True)
class SelectionFlags:
    """Which of a state's rows are meant."""

    last: Annotated[Text, flag("24h", "Only the newest panes.")] = None
    where: Annotated[
        list[str] | None, flag("COL=VALUE", "Only this slice; COL= is the missing one. Repeatable.")
    ] = None

    def slices(self) -> dict[str, list[str | None]]:
        return slices_in(self.where, "--where")


def slices_in(conditions: list[str] | None, option: str) -> dict[str, list[str | None]]:
    """By column, each value as it is written and then as a log's would be read."""
    wanted: dict[str, list[str | None]] = {}
    for condition in conditions or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"{option} {condition!r} has no value. Write it as country=de.")
        wanted.setdefault(name, []).extend([value, slice_value(value)])
    return wanted


RelativeTo = Annotated[
    list[str] | None, flag("COL=VALUE", "Set each group against this slice: fpr_ratio and so on.")
]


def base_slice(relative_to: RelativeTo) -> dict[str, list[str | None]]:
    wanted = slices_in(relative_to, "--relative-to")
    if len(wanted) < len(relative_to or ()):
        raise InputError("--relative-to takes one value for each column.")
    return wanted
