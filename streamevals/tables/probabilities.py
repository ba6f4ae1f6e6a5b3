"""A probability for each class, from several columns or from one that holds them all."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamevals.columns import Label, class_order
from streamevals.inputs.class_names import class_name
from streamevals.inputs.numbers import outside_range, surely_finite
from streamevals.tables.arrays import Column, nulls, take, unwrapped
from streamevals.tables.categories import parse_classes
from streamevals.tables.codes import match_class
from streamevals.tables.lists import indices_of, rows_holding, with_faults_of_items
from streamevals.tables.nested import (
    as_lists,
    first_steps,
    is_list,
    is_object,
    is_spark_vector,
    lengths,
    make_lists,
    member_names,
    members,
    offsets,
)
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.parsed import Parsed
from streamevals.tables.printed import as_json
from streamevals.tables.spelling import listing
from streamevals.tasks.vectors import absent_score, are_logits, sums_to_1

# The names that serving systems give to a list of classes and to the list of their scores.
_NAME_LISTS = ("classes", "labels", "displayNames", "class_names")
_SCORE_LISTS = ("scores", "probabilities", "confidences", "probs")
_SAMPLE = 10_000


def check_probabilities(parsed: Parsed) -> Parsed:
    """Mark the rows for which `update` would refuse the whole batch."""
    values = parsed.values
    outside = outside_range(values, 1)
    if values.ndim == 1:
        remedy = "logits or margins, pass --score-type logit or --score-type raw"
        return parsed.refuse(outside, f"is not a probability.\nIf the model outputs {remedy}.")
    remedy = "If the model outputs logits, pass --score-type logit."
    if outside is not None:
        parsed.refuse(np.asarray(outside.any(axis=1)), f"are not all probabilities.\n{remedy}")
    fault = f"do not sum to 1.\nGive --probs every class. {remedy}"
    return parsed.refuse(~sums_to_1(values), fault)


def check_logits(parsed: Parsed) -> None:
    """Mark the rows for which `update` would refuse the whole batch."""
    if not surely_finite(parsed.values):
        fault = "have no softmax: a logit may be -inf, but not all of them, and none +inf."
        parsed.refuse(~are_logits(parsed.values), fault)


def side_by_side(columns: Sequence[Parsed]) -> Parsed:
    missing = np.logical_or.reduce([column.missing for column in columns])
    return Parsed(np.column_stack([column.values for column in columns]), missing)


def is_one_row(column: Column) -> bool:
    """Whether each value is one row's probabilities, and not a list of rows."""
    if not is_list(column):
        return True
    items = unwrapped(as_lists(column.drop_null()[:64]).flatten())
    return bool(_pair_keys(items)) or not (is_list(items) or member_names(items))


def names_classes(column: Column) -> bool:
    """Whether a column of vectors says which score is whose, and not only by position."""
    column = _as_pairs(column.drop_null()[:_SAMPLE])
    if is_list(column) or is_spark_vector(column):
        return bool(_pair_keys(unwrapped(as_lists(column).flatten())))
    return True


def classes_in(column: Column) -> list[Label]:
    """The classes that a column of vectors names, or else their positions."""
    column = _as_pairs(column)
    if is_list(column) or is_spark_vector(column):
        lists = as_lists(column)
        if keys := _pair_keys(items := unwrapped(lists.flatten())):
            names = parse_classes(members(items, keys)[0][keys[0]], ()).values.values
            return sorted({name for name in names if name is not None}, key=class_order)
        counts = lengths(lists.drop_null()[:_SAMPLE])
        usual = np.bincount(counts[counts > 1], minlength=1).argmax()
        return list(range(usual))
    return sorted(set(map(class_name, member_names(column))), key=class_order)


def parse_scores(column: Column, positive: Label, decimal_comma: bool) -> Parsed:
    """The probability of the `positive` class: a number, or its entry among named scores."""
    if is_object(column):
        classes = classes_in(column)
        if (own := match_class(classes)(positive)) in classes:
            parsed = check_probabilities(parse_vectors(column, classes))
            parsed.values = parsed.values[:, classes.index(own)].copy()
            return parsed
    return parse_numbers(column, decimal_comma)


def parse_vectors(
    column: Column, classes: Sequence[Label], score_type: str = "probability"
) -> Parsed:
    """From lists, Spark ML vectors, maps by class, lists of {label, score}, or a list of each."""
    column, absent = _as_pairs(column), absent_score(score_type)
    parsed = Parsed(np.zeros((len(column), len(classes))), nulls(column))
    finite = score_type != "logit"
    if absent:
        parsed.values[:] = absent
    if is_list(column) or is_spark_vector(column):
        _fill_from_lists(parsed, as_lists(column), classes, finite)
        return parsed
    cells, broken = members(column, names := member_names(column))
    empty, unknown = np.ones(len(column), bool), np.zeros(len(column), bool)
    for name, index in zip(names, indices_of(names, classes), strict=True):
        numbers = parse_numbers(unwrapped(cells[name]), finite=finite)
        parsed.faults += numbers.faults
        empty &= numbers.missing
        unknown |= numbers.missing & ~nulls(cells[name])  # NaN, which is not a class left out
        if index < 0:
            parsed.refuse(~numbers.missing, _unknown_class(classes))
        else:
            np.copyto(parsed.values[:, index], numbers.values, where=~numbers.missing)
    parsed.refuse(
        broken | (not names),
        "is not a list or map of probabilities.\nFor one probability a row, use --score.",
    )
    parsed.missing = parsed.missing | empty | unknown
    return parsed


def _fill_from_lists(parsed: Parsed, lists: Column, classes: Sequence[Label], finite: bool) -> None:
    counts, items = lengths(lists), unwrapped(lists.flatten())

    if keys := _pair_keys(items):
        label, score = (unwrapped(members(items, keys)[0][key]) for key in keys)
        numbers, names = parse_numbers(score, finite=finite), parse_classes(label, classes).values
        indices = np.array(indices_of(names.values, classes), int)[names.codes]
        parsed.values[np.repeat(np.arange(len(counts)), counts), indices] = numbers.values
        parsed.refuse(rows_holding(indices < 0, counts), _unknown_class(classes))
    else:
        numbers, fits = parse_numbers(items, finite=finite), counts == len(classes)
        if fits.all():
            parsed.values = numbers.values.reshape(parsed.values.shape)
        elif fits.any():
            parsed.values[fits] = numbers.values[np.repeat(fits, counts)].reshape(-1, len(classes))
        parsed.refuse(
            ~fits & (counts > 0), f"is not a list of {len(classes)} numbers, one a class."
        )
    parsed.missing = parsed.missing | (counts == 0)
    with_faults_of_items(parsed, numbers, counts)


def _as_pairs(column: Column) -> Column:
    """Objects that hold a list of classes and a list of scores, as lists of {label, score}."""
    present = member_names(column.drop_null()[:8]) if is_object(column) else []
    steps = [first_steps(known, present) for known in (_NAME_LISTS, _SCORE_LISTS)]
    if not all(steps):
        return column
    keys = [next(iter(step.values()))[0] for step in steps]
    names, scores = (as_lists(as_json(unwrapped(c))) for c in members(column, keys)[0].values())
    counts = lengths(scores)
    shift = np.repeat(offsets(lengths(names))[:-1] - offsets(counts)[:-1], counts)
    pairs_up = np.repeat(lengths(names) == counts, counts)
    labels = take(names.flatten(), np.arange(len(shift)) + shift, pairs_up)
    items = pa.StructArray.from_arrays([labels, scores.flatten()], ["label", "score"])
    return make_lists(offsets(counts), items, nulls(scores))


def _pair_keys(items: Column) -> list[str]:
    steps = first_steps(["label", "score"], member_names(items[:8]))
    return [name for name, _ in steps.values()] if len(steps) == 2 else []


def _unknown_class(classes: Sequence[Label]) -> str:
    return f"names a class other than {listing(classes)}.\nList them all in --classes."
