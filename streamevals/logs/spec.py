"""The flags that say how to read a log, checked against each other."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, cast, get_args

from streamevals.columns import Label
from streamevals.errors import InputError, suggest
from streamevals.inputs.class_names import class_name, order_by_name
from streamevals.inputs.zones import zone_name
from streamevals.tables.spelling import listing

Kind = Literal["binary", "multiclass", "regression", "multilabel", "ranking"]
_CHOICES = {
    "task": get_args(Kind),
    "weight_type": ("sampling", "count"),
    "score_type": ("probability", "logit", "raw"),
    "preset": ("sagemaker",),
}
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
_BANDS = re.compile(rf".+:{_NUMBER}(, ?{_NUMBER})*")


@dataclass(frozen=True)
class LogSpec:
    """One field for each flag. `LogSpec(**spec.to_dict()) == spec`.

    `positive` and `classes` become what they spell, as labels do: "1.0" and "true" are 1.

    >>> spec = LogSpec(label="y", probs="a,b,c")
    >>> spec.kind, spec.classes
    ('multiclass', ('a', 'b', 'c'))
    """

    label: str | None = None
    default_label: Label | None = None  # of a prediction that has none
    score: str | None = None
    probs: Sequence[str] = ()  # or one text with commas, as are `classes`
    classes: Sequence[Label] = ()
    pred: str | None = None
    second: str | None = None  # another column like `score` or `pred`, to compare with
    task: str | None = None
    positive: Label | None = None
    negative: Label | None = None  # by default the commonest other class of the first rows
    score_type: str = "probability"
    outputs: int | None = None  # of a regression
    weight: str | None = None
    weight_type: str | None = None
    impressions: str | None = None  # with it, `label` is how many of them were clicked
    by: Sequence[str] = ()
    bands: Sequence[str] | None = None  # taken out of `by`, as in "price:5,20"
    filter: str | None = None
    column: Sequence[str] | None = None  # each as "name=expression"
    time: str | None = None
    every: str | None = None  # makes a preset read times
    keep: str | None = None  # makes a time more than a day ahead of the clock invalid
    time_format: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    id: str | None = None
    label_id: str | None = None
    label_time: str | None = None
    preset: str | None = None
    skip_invalid: bool = False
    format_1_spelling: bool = False  # of slices and ids, for a state that was begun with it
    cluster: str | None = None

    def __post_init__(self) -> None:
        probs = _listed(self.probs)
        named = probs if len(probs) > 1 else ()
        if self.task == "multilabel" and len(labels := _listed(self.label)) > 1:
            named = labels
        classes = tuple(map(class_name, _listed(self.classes) or named))
        if len(probs) > 1 and (order := order_by_name(probs, classes)):
            probs = tuple(probs[index] for index in order)
        default = None if self.default_label is None else class_name(self.default_label)
        negative = None if self.negative is None else class_name(self.negative)
        positive = None if self.positive is None else class_name(self.positive)
        if negative is None and positive not in (None, default):
            negative = default
        by = tuple(dict.fromkeys([self.by] if isinstance(self.by, str) else self.by or ()))
        bands = [*(self.bands or ()), *filter(_BANDS.fullmatch, by)]
        settled = {
            "default_label": default,
            "probs": probs,
            "classes": classes,
            "positive": positive,
            "negative": negative,
            "timezone": zone_name(self.timezone, "--timezone"),
            "score_type": self.score_type or "probability",
            "by": tuple(split_bands(name)[0] if name in bands else name for name in by),
            "bands": tuple(bands) or None,
            "column": tuple(self.column or ()) or None,
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        self._check_values()
        self._check_predictions()
        self._check_lists()
        self._check_counts()
        self._check_classes()
        self._check_default_label()
        self._check_times_and_ids()
        self._check_new_columns()

    @property
    def kind(self) -> Kind:
        if self.task in ("regression", "multilabel", "ranking"):
            return cast(Kind, self.task)
        if self.probs or self.task == "multiclass":
            return "multiclass"
        two_classes = self.pred is None or self.positive is not None or self.task == "binary"
        return "binary" if two_classes else "multiclass"

    @property
    def has_counts(self) -> bool:
        """Whether a weight is a number of rows."""
        return bool(self.impressions) or self.weight_type == "count"

    @property
    def has_lists(self) -> bool:
        """Whether a row's label is several numbers, as is its prediction."""
        return self.task in ("multilabel", "ranking") or self.outputs is not None

    def columns_in(self, name: str | None) -> tuple[Any, ...]:
        """Such numbers may each have a column. Those named for the classes take their order."""
        if not self.has_lists:
            return (name,)
        columns = _listed(name)
        order = order_by_name(columns, self.classes) if len(columns) > 1 and self.classes else None
        return tuple(columns[index] for index in order) if order else columns

    @property
    def prediction_type(self) -> Any:
        """The accumulator's `score_type`; "number" in regression; or "list", of numbers."""
        if self.has_lists and not self.probs:
            return "list"
        if self.kind == "regression":
            return "number"
        is_class = self.pred is not None or (self.kind == "multiclass" and not self.probs)
        return "label" if is_class else self.score_type

    def paths_in_expressions(self) -> list[str]:
        if not (self.filter or self.column):
            return []
        from streamevals.logs.deriving import derived_of  # which loads Arrow

        return [path for derived in derived_of(self).values() for path in derived.paths]

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    def _check_values(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} cannot be {value!r}. {suggest(value, choices)}")
        check_encoding(self.encoding)

    def _check_predictions(self) -> None:
        given = sum(map(bool, (self.score, self.probs, self.pred)))
        needs_labels = self.id or self.second or self.default_label is not None
        if needs_labels and not (self.label or self.preset):
            raise InputError("Name the column of true labels with --label.")
        if not (given or self.preset):
            raise InputError(
                "Name the predictions with --score (a binary model's score), --probs (a "
                "probability for each class) or --pred (a class or a number)."
            )
        if given > 1:
            raise InputError("Give only one of --score, --probs and --pred.")
        if self.task == "regression" and (self.score or self.probs):
            raise InputError("--task regression takes its predictions from --pred.")
        if self.task == "multiclass" and self.score:
            raise InputError("--score is for two classes. For more, use --probs or --pred.")
        if self.task == "binary" and self.probs:
            raise InputError(
                "--probs is for multiclass. Give the positive class's column to --score."
            )
        if self.score_type != "probability" and self.prediction_type in ("label", "number", "list"):
            raise InputError("--score-type goes with --score or --probs.")
        if self.score_type == "raw" and self.probs and not self.has_lists:
            raise InputError("--score-type raw goes with --score, not --probs.")
        if self.second and self.probs:
            raise InputError("Two models are compared by --score or --pred, not --probs.")

    def _check_lists(self) -> None:
        if self.outputs is not None and (self.task != "regression" or self.outputs < 2):
            raise InputError("--outputs goes with --task regression, and is 2 or more.")
        if not self.has_lists:
            return
        if self.preset or self.default_label is not None:
            raise InputError("Rows of lists take neither --preset nor --default-label.")
        if self.id and self.task == "ranking":
            raise InputError("--task ranking needs its labels in the same rows, under --label.")
        if self.task == "multilabel" and (self.score or not (self.probs or self.classes)):
            raise InputError("--task multilabel takes --probs, or --pred with --classes.")
        if self.task == "ranking" and not self.score:
            raise InputError("--task ranking takes --score: for each query, a list of scores.")
        for name in (self.label, self.pred, self.second):
            columns, width = len(self.columns_in(name)), self.outputs or len(self.classes)
            if columns > 1 and width and columns != width:
                raise InputError(f"{name} is {columns} columns, and a row has {width} values.")

    def _check_counts(self) -> None:
        if self.weight_type and not self.weight:
            raise InputError("--weight-type goes with --weight.")
        others = self.weight or self.id or self.positive or self.default_label is not None
        if self.impressions and (others or self.kind != "binary"):
            raise InputError(
                "--clicks and --impressions go with --score, in place of labels and weights."
            )

    def _check_classes(self) -> None:
        if self.positive is not None and self.kind != "binary":
            raise InputError("--positive goes with --score, or with --pred for two classes.")
        if self.negative is not None and self.positive in (None, self.negative):
            raise InputError("--negative goes with --positive, and names the other class.")
        if self.classes and self.kind not in ("multiclass", "multilabel"):
            raise InputError("--classes goes with --probs, or with --pred for many classes.")
        if 1 < len(self.probs) != len(self.classes):
            raise InputError(
                f"--probs names {len(self.probs)} columns, but --classes names {len(self.classes)}."
            )
        if len(self.classes) == 1 or len(set(self.classes)) < len(self.classes):
            raise InputError(
                f"The classes {listing(self.classes)} must be two or more, and all different."
            )

    def _check_default_label(self) -> None:
        default, allowed = self.default_label, self.classes
        if self.kind == "binary":
            allowed = (0, 1, -1) if self.positive is None else (self.positive, self.negative)  # type: ignore[assignment]
        if self.kind == "regression" and isinstance(default, str):
            raise InputError(f"--default-label {default!r} is not a number.")
        if default is not None and allowed and default not in allowed:
            hint = " For other labels, name one with --positive." * (self.kind == "binary")
            raise InputError(f"--default-label {default!r} is not among {listing(allowed)}.{hint}")

    def _check_times_and_ids(self) -> None:
        if self.time_format and not re.search(r"%-?[YyGsc]|%x|^excel$", self.time_format):
            raise InputError("--time-format has no year, so every time would fall in 1900.")
        if self.preset:  # which knows where times and ids are
            return
        if self.every and not self.time:
            raise InputError("--every needs --time, the column that holds each row's time.")
        if (self.time_format or self.timezone) and not (self.time or self.label_time):
            raise InputError("--time-format and --timezone need --time.")
        if (self.label_id or self.label_time) and not self.id:
            raise InputError("--label-id and --label-time need --id.")

    def _check_new_columns(self) -> None:
        for written in self.bands or ():
            _, edges = split_bands(written)
            if edges != sorted(set(edges)):
                raise InputError(f"--by {written}: the edges of bands must rise.")
        if len(set(self.by)) < len(self.by):
            raise InputError("--by names one column twice. To band it too, copy it with --column.")
        names = [definition.partition("=")[0].strip() for definition in self.column or ()]
        for name, definition in zip(names, self.column or (), strict=True):
            if not (name.isidentifier() and "=" in definition):
                raise InputError(f'--column "{definition}" has no name. Write it as "gap=a - b".')
            if names.count(name) > 1:
                raise InputError(f"--column defines {name} twice. Give each its own name.")


def split_bands(written: str) -> tuple[str, list[float]]:
    """The column and the edges in "price:5,20"."""
    column, _, edges = written.rpartition(":")
    return column, [float(edge) for edge in edges.split(",")]


def check_encoding(name: str | None) -> None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {name!r} is not known. Try cp1252 or utf-16.") from None


def _listed(names: Sequence[Label] | None) -> tuple[Label, ...]:
    if isinstance(names, str):
        return tuple(name.strip() for name in names.split(",")) if names else ()
    return tuple(names or ())
