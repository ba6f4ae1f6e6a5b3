"""Log files in, clean batches of rows out.

    files --formats--> blocks of raw columns --values--> parsed columns --sieve--> Rows

This module is light. What reads rows loads Arrow, so import it from its own module:

    spec = LogSpec(label="y", score="p", by=("country",))
    logs, tally = find_logs(["logs/"]), Tally()

    from streamevals.logs.reading import read_rows, settle_classes

    spec = settle_classes(logs, spec)  # names the classes of a one-column --probs
    for rows in read_rows(logs, spec, tally):
        accumulator.update(
            rows.label, rows.prediction, weight=rows.weight, by=rows.by, time=rows.time
        )

Build the accumulator from `spec.kind`, `spec.prediction_type`, `spec.positive` and `spec.classes`,
which are spelled as the rows' labels are.

- `reading.read_rows(logs, spec, tally)`: logs that hold their own labels.
- `join.read_joined(logs, label_logs, spec, tally)`: labels in other files, larger than memory.
- `reading.read_predictions` and `reading.read_labels`: one side with its ids, for `LabelJoiner`.

Each also takes `watcher=Watcher(on_progress, on_invalid)`. `read_rows` and `read_joined` end with
`tally.verify(spec)`; pass `verify=False` when the logs are only a part of the whole.
"""

from streamevals.logs.files import Log, LogMovedError, find_logs
from streamevals.logs.rows import Rows, Watcher
from streamevals.logs.spec import LogSpec
from streamevals.logs.tally import Tally

__all__ = ["Log", "LogMovedError", "LogSpec", "Rows", "Tally", "Watcher", "find_logs"]
