import json
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamevals.columns import Coded
from streamevals.errors import InputError
from streamevals.joining.on_disk import read_joined
from streamevals.logs import Account, LogSpec, Watcher, find_logs
from streamevals.logs.reading import read_rows


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text, bytes, a list of JSON records or a dict of Parquet columns to a file."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
            return name
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def read(write):
    """Read some content, or the `logs` given, into lists. Flags default to label y and score p."""

    def read(content=None, *, logs=None, labels=None, **flags):
        if not {"pred", "probs", "preset"} & set(flags):
            flags.setdefault("score", "p")
        spec = LogSpec(**{"label": "y", **flags})
        logs = logs or find_logs([write(content)])
        got = SimpleNamespace(account=Account(), complaints=[], progress=[])
        watcher = Watcher(got.progress.append, got.complaints.append)
        if labels is None:
            batches = list(read_rows(logs, spec, got.account, watcher=watcher))
            got.account.verify(spec)
        else:
            label_logs = find_logs([write(labels, "labels")])
            batches = list(read_joined(logs, label_logs, spec, got.account, watcher=watcher))
        got.unlabelled = [
            v for rows in batches if rows.label is None for v in listed(rows.prediction)
        ]
        batches = [rows for rows in batches if rows.label is not None]
        for role in ("label", "prediction", "second", "weight", "time"):
            setattr(got, role, [v for rows in batches for v in listed(getattr(rows, role))])
        got.by = {name: [v for rows in batches for v in listed(rows.by[name])] for name in spec.by}
        got.pairs = list(zip(got.label, got.prediction, strict=True))
        got.skipped = dict(got.account.skipped)
        assert got.account.read == got.account.used + got.account.skipped.total()
        assert got.account.used == len(got.pairs)
        return got

    return read


@pytest.fixture
def refusal(read):
    def refusal(*content, **flags):
        with pytest.raises(InputError) as caught:
            read(*content, **flags)
        return str(caught.value)

    return refusal


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("streamevals.logs.formats.text.PIECE_BYTES", 64)
    monkeypatch.setattr("streamevals.logs.formats.parquet.BATCH_ROWS", 7)


def listed(column):
    if column is None:
        return []
    if not isinstance(column, Coded) and column.dtype.kind == "M":
        return np.datetime_as_string(column, "ms").tolist()
    return column.tolist()
