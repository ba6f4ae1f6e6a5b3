"""Reading, merging, saving and starting up, beside what a user of a peer would do."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from river import metrics as river
from torcheval.metrics import BinaryAUROC

import streamevals as se
from benchmarks.contests import binary_rows, tensor
from benchmarks.harness import race

SAMPLE = Path(__file__).parent.parent / "examples" / "predictions.csv"


def on_states(n):
    """torcheval is the peer that can merge; it keeps every row."""
    shards = [binary_rows(n, seed) for seed in range(8)]
    ours, theirs = [], []
    for y, p in shards:
        auc = se.ROCAUC()
        auc.update(y, p)
        ours.append(se.from_bytes(auc.to_bytes()))
        theirs.append(BinaryAUROC().update(tensor(p), tensor(y)))

    def merged():
        return float(BinaryAUROC().merge_state(theirs).compute())

    assert abs(sum(ours).result() - merged()) < 1e-5
    size = f"of {n:,} rows"
    yield race(f"Merge 8 AUCs {size} and read", lambda: sum(ours).result(), {"torcheval": merged})
    yield race(
        f"Read an AUC {size}",
        lambda: se.ROCAUC().merge(ours[0]).result(),
        {"torcheval": theirs[0].compute},
    )
    kilobytes = [len(data) // 1000 for data in (ours[0].to_bytes(), pickle.dumps(theirs[0]))]
    yield race(
        f"Save and load an AUC {size}",
        lambda: se.from_bytes(ours[0].to_bytes()),
        {"torcheval, pickled": lambda: pickle.loads(pickle.dumps(theirs[0]))},
        note="{:,} KB against {:,} KB".format(*kilobytes),
    )


def idle_read():
    ours, theirs, reads = se.LogLoss(), river.LogLoss(), range(100_000)
    for metric in (ours, theirs):
        metric.update(True, 0.5)
    peers = {"river": lambda: [theirs.get() for _ in reads]}
    return race(
        "Read with nothing new", lambda: [ours.result() for _ in reads], peers, rows=len(reads)
    )


def python(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def start_up():
    imports = ["river.metrics", "rapidstats.metrics", "sklearn.metrics"]
    peers = {f"import {name}": python("-c", f"import {name}") for name in imports}
    yield race("`import streamevals`", python("-c", "import streamevals"), peers)
    script = (
        f"import polars as pl, rapidstats.metrics as m; rows = pl.read_csv({str(SAMPLE)!r});"
        "print(m.roc_auc(rows['label'], rows['score']))"
    )
    peers = {"a polars and rapidstats script": python("-c", script)}
    with tempfile.TemporaryDirectory() as folder:
        state, columns = f"{folder}/s.state", ["--label", "label", "--score", "score"]
        commands = {
            "replay": [SAMPLE, *columns, "--save", state],
            "compare": [SAMPLE, *columns, "--score", "score_v2"],
            "inspect": [SAMPLE],
            "show": [state],
            "merge": [state],
            "check": [state, "roc_auc > 0.5"],
            "threshold": [state, "--maximize", "f1"],
        }
        for name, arguments in commands.items():
            ours = python("-m", "streamevals", name, *arguments)
            yield race(f"`{name}` on the sample log", ours, peers)


def run():
    yield from on_states(10_000)
    yield from on_states(1_000_000)
    yield idle_read()
    yield from start_up()
