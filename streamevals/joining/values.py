"""Labels and predictions checked on arrival, and held as plain values until their partner comes."""

from typing import Any

from streamevals.inputs.arrays import Column, flat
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
    if predicts_classes(task):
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


def predicts_classes(task: Task) -> bool:
    return getattr(task, "score_type", None) == "label"


def _classes(column: Column) -> list[Any]:
    return as_coded(column, "y_true").map(as_class).tolist()
