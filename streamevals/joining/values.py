"""Labels and predictions checked on arrival, and held as plain values until their partner comes."""

from dataclasses import replace
from typing import Any

from streamevals.columns import Coded
from streamevals.inputs.arrays import Column, as_array, as_predictions, flat
from streamevals.inputs.categories import as_class, as_coded
from streamevals.tasks.multiclass import MulticlassTask
from streamevals.tasks.task import Task
from streamevals.tasks.vectors import absent_score, as_vectors


def plain_labels(task: Task, column: Column) -> tuple[Task, list[Any]]:
    task, read = task.read_labels(column)
    return task, read.tolist() if task.name == "regression" else _classes(column)


def plain_predictions(task: Task, column: Column) -> tuple[Task, list[Any]]:
    """Numbers, classes, or for each row a list (by the task's columns) or mapping of scores."""
    task, read = task.read_predictions(column)
    if task.predicts_classes:
        return task, _classes(flat(column, "y_pred"))
    vectors = as_vectors(column, task.score_type) if isinstance(task, MulticlassTask) else None
    if vectors is None or not isinstance(task, MulticlassTask):
        return task, read.tolist()
    if vectors.names is None:
        return task, vectors.scores.tolist()
    rows = [{as_class(label): float(score) for label, score in r.items()} for r in column.tolist()]
    if task.columns is None:
        return task, rows
    absent = absent_score(task.score_type)
    return task, [[row.get(label, absent) for label in task.columns] for row in rows]


def as_spelled(classes: list[Any]) -> Coded:
    """Classes that came from a file, as a column again."""
    return replace(as_coded(as_array(classes, "y_true"), "y_true"), spelled=True)


def check_saved(task: Task, predictions: list[Any], labels: list[Any]) -> None:
    """Raises unless these values, out of a saved state, could have come from the above."""
    if not {*map(type, predictions), *map(type, labels)} <= {float, int, str, list, dict}:
        raise ValueError("a waiting value is impossible")
    if predictions:
        task.read_predictions(as_predictions(predictions, False, None))
    task.read_labels(flat(as_array(labels, "y_true"), "y_true"))


def _classes(column: Column) -> list[Any]:
    return as_coded(column, "y_true").map(as_class).tolist()
