"""Drift and estimates beside NannyML, which has an environment of its own: see the Makefile."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.metrics import accuracy_score, roc_auc_score

import streamevals as se
from benchmarks.harness import Row, run_process, seconds

PEER_PYTHON = os.environ.get("NANNYML_PYTHON", ".venv-nannyml/bin/python")
ESTIMATED = ("roc_auc", "accuracy", "precision", "recall", "f1")
REFERENCE_ROWS = 50_000

_PEER = f"""
import os; os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
import json, sys, time, warnings, nannyml, numpy, pandas
warnings.simplefilter("ignore")
rows, size = numpy.load(sys.argv[1]), int(sys.argv[2])
usual = pandas.DataFrame({{"y": rows["y"], "p": rows["p"]}})
today = pandas.DataFrame({{"p": rows["now"]}})
for frame in (usual, today):
    frame["class"] = (frame.p >= 0.5).astype(int)
start = time.perf_counter()
estimator = nannyml.CBPE(
    metrics={list(ESTIMATED)}, y_pred="class", y_pred_proba="p", y_true="y",
    problem_type="classification_binary", chunk_size=size,
)
found = estimator.fit(usual).estimate(today).filter(period="analysis").to_df()
nannyml.UnivariateDriftCalculator(
    column_names=["p"], continuous_methods=["kolmogorov_smirnov"], chunk_size=size
).fit(usual).calculate(today)
took = time.perf_counter() - start
print(json.dumps([took, {{name: found[name, "value"].tolist() for name in {ESTIMATED}}}]))
"""

_FLAT = """
import numpy as np, streamevals as se
rng, usual = np.random.default_rng(0), se.BinaryMetrics()
usual.update(rng.random(50_000) < 0.5, rng.random(50_000))
today = se.Grouped(se.Distribution(), "pane")
for start in range(0, {n}, 50_000):
    today.update(rng.random(50_000), by={{"pane": start * 100 // {n}}})
se.drift(usual, today).to_frame()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def rows(rng, n, centre=-0.5, spread=2.0, truth=1.0, scale=1.0):
    """The model is twice too confident. `truth` weakens what scores mean, and `scale` cuts them."""
    z = rng.normal(centre, spread, n)
    return (rng.random(n) < expit(truth * z)).astype(int), scale * expit(2 * z)


def ours(y, p, now, size):
    reference, today = se.BinaryMetrics(), se.Grouped(se.Distribution(), "pane")
    reference.update(y, p)
    today.update(now, by={"pane": np.arange(len(now)) // size})
    frame = se.drift(reference, today).to_frame()
    return {name: frame[f"estimated_{name}"].to_numpy() for name in ESTIMATED}


def theirs(y, p, now, size):
    """The seconds that it took once loaded, its estimates, and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), y=y, p=p, now=now)
        output, megabytes = run_process([PEER_PYTHON, "-c", _PEER, str(path), str(size)])
    return *json.loads(output), megabytes


def speed(n=5_000_000):
    rng = np.random.default_rng(0)
    given = *rows(rng, REFERENCE_ROWS), rows(rng, n, spread=1.5)[1], n // 100
    took, (peer, _, megabytes) = (
        min(seconds(lambda: ours(*given)) for _ in range(3)),
        theirs(*given),
    )
    flat = [
        int(run_process([sys.executable, "-c", _FLAT.format(n=k)])[0]) / 1024 for k in (n, 10 * n)
    ]
    note = f"{flat[0]:.0f} MB, and {flat[1]:.0f} for 50M rows; NannyML {megabytes:,.0f}"
    return Row("KS and five estimates, 5M rows in 100 panes", took, "NannyML", peer, n, note)


SHIFTS = {
    "None": {},
    "More borderline cases": {"spread": 1.0},
    "Fewer positives": {"centre": -2.0},
    "The world has changed": {"truth": 0.3},
    "Scores cut to 30%": {"scale": 0.3},
}


def print_errors(size=20_000, panes=20):
    print("\n| Shift | True AUC | Ours is off by | NannyML's | True accuracy | Ours | NannyML's |")
    print(f"{'|---' * 7}|")
    for shift, options in SHIFTS.items():
        rng = np.random.default_rng(1)
        usual, (y, now) = rows(rng, REFERENCE_ROWS), rows(rng, size * panes, **options)
        each = list(zip(y.reshape(panes, -1), now.reshape(panes, -1), strict=True))
        truths = {
            "roc_auc": np.array([roc_auc_score(*pane) for pane in each]),
            "accuracy": np.array([accuracy_score(labels, p >= 0.5) for labels, p in each]),
        }
        both, cells = (ours(*usual, now, size), theirs(*usual, now, size)[1]), [shift]
        for name, truth in truths.items():
            cells += [f"{truth.mean():.3f}", *(f"{abs(e[name] - truth).mean():.4f}" for e in both)]
        print(f"| {' | '.join(cells)} |", flush=True)


def run():
    yield speed()
    print_errors()
