"""What the join in memory and the join on disk agree on.

An id's first prediction and first label stand. The same again is a repeat, and anything else a
conflict. With --label-time, only an id's latest labels take part.
"""

from collections import Counter
from typing import Literal

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.joining.outcomes import OutcomeCounts
from streamevals.logs.account import Account, Reason

Role = Literal["prediction", "label"]


def account_of_join(predictions: OutcomeCounts, labels: OutcomeCounts) -> Account:
    """It has none `read`. Every reason that a join can give is there, though it be at 0."""
    skipped = {
        Reason.NO_LABEL_YET: predictions.waiting,
        Reason.WAIT_NOT_OVER: predictions.held,
        Reason.NO_LABEL: predictions.expired,
        Reason.REPEATED_PREDICTION: predictions.repeated,
        Reason.CONFLICTING_PREDICTION: predictions.conflicting,
    }
    unused = {
        Reason.NO_PREDICTION_YET: labels.waiting,
        Reason.WAIT_NOT_OVER: labels.held,
        Reason.NO_PREDICTION: labels.expired,
        Reason.REPEATED_LABEL: labels.repeated,
        Reason.CONFLICTING_LABEL: labels.conflicting,
        Reason.SUPERSEDED_LABEL: labels.superseded,
    }
    return Account(
        used=predictions.matched + predictions.defaulted,
        defaulted=predictions.defaulted,
        skipped=Counter(skipped),
        unused_labels=Counter(unused),
    )


def is_latest(id_codes: Array, label_times: Array) -> Array:
    """Where a label is not superseded by a later one for its id."""
    times = label_times.view(np.int64)
    latest = np.full(id_codes.max() + 1, np.iinfo(np.int64).min)
    np.maximum.at(latest, id_codes, times)
    stands: Array = times == latest[id_codes]
    return stands


def conflict_error(id: str, role: Role, has_times: bool, values: str = "") -> InputError:
    """`has_times` tells whether --label-time was given."""
    or_else = "--label-time, the column that tells which is the latest, or "
    or_else *= role == "label" and not has_times
    return InputError(
        f"The id {id!r} has conflicting {role}s{values}.\n"
        f"Pass {or_else}--skip-invalid, to keep the first and count the others."
    )
