"""Which classes there are: those that were named, or those learned from rows, merges and states."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from streamevals.caching import cached_property
from streamevals.columns import MAX_CLASSES, Array, Coded, Label, class_order, saved_classes
from streamevals.errors import InputError, MergeError
from streamevals.inputs.arrays import Column, shape_of
from streamevals.inputs.bad_row import shown
from streamevals.inputs.categories import as_coded, new_classes, recoded, refusal
from streamevals.inputs.class_names import spelled
from streamevals.inputs.tokens import IF_PADDING, are_indexes, as_tokens
from streamevals.tasks.task import Task

_MOST_TOKENS = 2**31


@dataclass(frozen=True, kw_only=True)
class ClassLearningTask(Task):
    """The part of a multiclass task that knows nothing of scores."""

    columns: tuple[Label, ...] | None = None  # named, or 0 to k-1 once a matrix has come
    classes: tuple[Label, ...] = ()  # sorted: the columns, or else those met so far
    spelled: bool = False  # read from files, where numbers and text may both be classes
    ignore_index: int | None = None
    takes_tokens: bool = False  # whether its metrics allow more classes than the limit
    tokens: int | None = None  # the columns of such a matrix. Nothing is then kept for each class.
    has_two_orders: bool = False  # accumulators that were merged named the same words otherwise

    @cached_property
    def codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.classes)}

    @property
    def named_order(self) -> tuple[Label, ...] | None:
        """Words as they were named, and numbers sorted. Empty if the classes were only learned."""
        if self.columns is None:
            return ()
        if str not in map(type, self.columns):
            return self.classes
        return None if self.has_two_orders else self.columns

    @cached_property
    def _are_classes_codes(self) -> bool:
        return self.classes == tuple(range(len(self.classes)))

    @cached_property
    def fast_labels(self) -> dict[Label, int]:
        return {label: code for label, code in self.codes.items() if label != self.ignore_index}

    def read_labels(self, column: Column, argument: str = "y_true") -> tuple[Self, Coded]:
        if not isinstance(column, Coded) and column.ndim > 1:
            column = column.reshape(-1)
        if self.tokens:
            return self, as_tokens(column, argument, self.tokens, self.ignore_index)
        if self._are_classes_codes and self.columns and are_indexes(column, len(self.classes)):
            return self, Coded(self.classes, np.asarray(column))
        coded = as_coded(column, argument)
        task = replace(self, spelled=True) if coded.spelled and not self.spelled else self
        new = new_classes(coded, self.codes, argument)
        if argument == "y_true" and self.ignore_index is not None:
            new = [(label, code) for label, code in new if label != self.ignore_index]
        if not new:
            return task, coded
        classes = set(self.classes)
        # Tables and logs give classes by what they spell, and `update` takes text as it is.
        apart = classes.difference(coded.values) if coded.spelled != self.spelled else ()
        twins = {spelled(label): label for label in apart}
        for label, code in new:
            problem = None if label in classes else task._objection(label, classes)
            if twins and not problem and spelled(label) in twins:
                problem = (
                    f"is another spelling of the class {twins[spelled(label)]!r}. Give `update` "
                    "the classes as `evaluate` and logs read them, or name them in classes=."
                )
            if problem:
                raise refusal(coded, code, argument, problem)
            classes.add(label)
        return replace(task, classes=tuple(sorted(classes, key=class_order))), coded

    def _objection(self, label: Label, classes: Collection[Label]) -> str | None:
        if self.columns is not None:
            return (
                f"is not among the classes {shown(list(self.columns))}. "
                "Name them all, in the order of y_pred's columns, with classes=. "
                f"{IF_PADDING}"
            )
        if isinstance(label, float):
            return (
                "is a fraction, not a class. For scores use BinaryMetrics, for numbers "
                "RegressionMetrics; if it is a class, name it in MulticlassMetrics(classes=...)."
            )
        if len(classes) >= MAX_CLASSES:
            return (
                f"is past the limit of {MAX_CLASSES:,} classes. Is this a column of ids? For "
                'tokens, use MulticlassMetrics with ignore_index= and metrics=["accuracy"].'
            )
        other = next(iter(classes), label)
        if isinstance(other, str) != isinstance(label, str) and not self.spelled:
            return f"stands beside the class {other!r}. Make all classes text, or all numbers."
        return None

    def decided_by(self, predictions: Column) -> Task:
        shape = shape_of(predictions)
        has_tokens = self.takes_tokens and len(shape) == 2 and shape[1] > MAX_CLASSES
        return self._for_matrix(shape[1]) if has_tokens else self

    def _for_matrix(self, width: int) -> Self:
        if known := self.tokens or len(self.columns or ()):
            if width != known:
                raise InputError(
                    f"y_pred has {width} columns for {known} classes. Pass a column for each class."
                )
            return self
        if width > MAX_CLASSES and not self.takes_tokens:
            raise InputError(
                f"y_pred has {width:,} columns; the limit is {MAX_CLASSES:,} classes for metrics "
                "that keep something for each. Name only others, as in MulticlassMetrics(metrics="
                '["log_loss", "perplexity", "accuracy", "top_k_accuracy@5"]).'
            )
        if not all(type(label) is int and 0 <= label < width for label in self.classes):
            raise InputError(
                f"The classes so far are {shown(list(self.classes))}, so which of them each of "
                f"y_pred's {width} columns is for is unknown. Pass classes=."
            )
        if width > MAX_CLASSES:
            return replace(self, classes=(), tokens=width)
        return replace(self, columns=tuple(range(width)), classes=tuple(range(width)))

    def _codes_of(self, labels: Coded) -> Array:
        if self.tokens or labels.values is self.classes:
            return labels.codes
        return recoded(labels, self.codes)

    def with_many_classes(self) -> Task:
        if not self.predicts_classes:
            return replace(self, takes_tokens=True)
        # Predicted classes never show how many there are, but those with padding are numbered.
        are_tokens = self.ignore_index is not None and self.columns is None
        return self.past_class_limit if are_tokens else self

    @property
    def past_class_limit(self) -> Task:
        return replace(self, tokens=_MOST_TOKENS)

    def merge(self, other: Task) -> Task:
        if not isinstance(other, ClassLearningTask) or (other.columns and not self.columns):
            return other.merge(self)
        if self.tokens or other.tokens:
            mine, theirs = (task.tokens or len(task.classes) for task in (self, other))
            if mine and theirs and mine != theirs:
                raise MergeError(f"One has {mine:,} classes and the other {theirs:,}.")
            return self if self.tokens else other
        if other.columns is not None and other.classes != self.classes:
            these, those = shown(list(self.classes)), shown(list(other.classes))
            raise MergeError(f"One has the classes {these} and the other {those}.")
        is_torn = other.columns and other.named_order != self.named_order
        task = replace(self, has_two_orders=True) if is_torn else self
        try:
            return task._with_classes(other.classes, other.spelled)
        except InputError as error:
            raise MergeError(f"The classes differ: {getattr(error, 'problem', error)}") from None

    def _with_classes(self, classes: tuple[Label, ...], are_spelled: bool) -> Task:
        column = Coded(classes, np.arange(len(classes)), are_spelled)
        return self.read_labels(column, "classes")[0]

    def to_state(self) -> dict[str, Any]:
        return {
            "task": self.name,
            "classes": list(self.classes),
            "closed": self.columns is not None,
            "spelled": self.spelled,
            **({"tokens": self.tokens} if self.tokens else {}),
            **({"has_two_orders": True} if self.has_two_orders else {}),
        }

    def restore(self, state: dict[str, Any]) -> Task:
        if tokens := state.get("tokens"):
            if type(tokens) is not int or not MAX_CLASSES < tokens <= _MOST_TOKENS:
                raise ValueError("its number of classes is impossible")
            return self._for_matrix(tokens)
        classes = saved_classes(state["classes"])
        task = self._for_matrix(len(classes)) if state["closed"] else self
        if state.get("has_two_orders"):
            task = replace(task, has_two_orders=True)
        return task._with_classes(classes, bool(state["spelled"]))
