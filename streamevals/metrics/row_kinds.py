"""The kinds of row that a metric may rest on. A test of it takes enough of each."""

from enum import StrEnum


class RowKind(StrEnum):
    """In the words of the output."""

    ANY = "rows"
    POSITIVE = "positive rows"
    NEGATIVE = "negative rows"
    PREDICTED_POSITIVE = "rows predicted positive"
    PREDICTED_NEGATIVE = "rows predicted negative"
    TWO_CLASSES = "rows of each of two classes"


ANY_ROWS, TWO_CLASSES = (RowKind.ANY,), (RowKind.TWO_CLASSES,)
POSITIVES, NEGATIVES = (RowKind.POSITIVE,), (RowKind.NEGATIVE,)
PREDICTED_POSITIVES = (RowKind.PREDICTED_POSITIVE,)
PREDICTED_NEGATIVES = (RowKind.PREDICTED_NEGATIVE,)
