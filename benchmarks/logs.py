"""Whole processes: `streamevals replay` beside a script on polars, rapidstats and polars-ds."""

import json
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Row, race, run_process

ROWS = 10_000_000
FILES, ROWS_A_FILE = 10_000, 100
PEER = "polars + rapidstats + polars-ds"
PEER_SCRIPT = """
import json, sys
import polars as pl

def scan(path):
    scanners = {"csv": pl.scan_csv, "parquet": pl.scan_parquet, "jsonl": pl.scan_ndjson}
    return scanners[path.rpartition(".")[2]](path)

options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
frame = scan(sys.argv[1])
if "--labels" in options:
    frame = frame.join(scan(options["--labels"]), on="id")
if by := options.get("--by"):
    y, p = pl.col("y"), pl.col("p")
    positives = y.sum().cast(pl.Float64)
    pairs = (p.rank() * y).sum() - positives * (positives + 1) / 2
    auc = pairs / (positives * (pl.len() - positives))
    loss = -pl.when(y == 1).then(p).otherwise(1 - p).log().mean()
    found = frame.group_by(by).agg(log_loss=loss, roc_auc=auc).collect().to_dicts()
    print(json.dumps({group.pop(by): group for group in found}))
else:
    import polars_ds as pds
    from rapidstats import metrics
    rows = frame.select("y", "p").collect()
    print(json.dumps({"": {
        "f1": metrics.confusion_matrix(rows["y"], rows["p"] >= 0.5).fbeta,
        "roc_auc": metrics.roc_auc(rows["y"], rows["p"]),
        "log_loss": rows.select(pds.query_log_loss("y", "p")).item(),
    }}))
"""


def write_logs(folder: Path) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(-1, 2, ROWS)))
    log = pl.DataFrame({"y": (rng.random(ROWS) < p).astype(np.int64), "p": p})
    log.write_parquet(folder / "log.parquet")
    log.write_csv(folder / "log.csv")
    log.write_ndjson(folder / "log.jsonl")
    log[: ROWS // 4].write_csv(folder / "quarter.csv")

    shops = {f"of_{count}": rng.integers(count, size=ROWS) for count in (100, 10_000)}
    named = {name: "shop " + pl.Series(codes).cast(pl.String) for name, codes in shops.items()}
    users = pl.Series(rng.integers(ROWS // 10, size=ROWS))
    named |= {"user": users, "name": "user " + users.cast(pl.String)}
    log.with_columns(**named).write_parquet(folder / "slices.parquet")

    numbers = pl.int_range(ROWS, eager=True)
    for kind, ids in (("integer", numbers), ("text", "req-" + numbers.hash().cast(pl.String))):
        keyed = log.with_columns(id=ids)
        keyed.select("id", "p").write_parquet(folder / f"{kind}-scores.parquet")
        labels = keyed.select("id", "y")[rng.permutation(ROWS)]
        labels.write_parquet(folder / f"{kind}-labels.parquet")

    for number, part in enumerate(log[: FILES * ROWS_A_FILE].iter_slices(ROWS_A_FILE)):
        part.write_csv(folder / f"part-{number:05}.csv")


def contest(work: str, log: Path, flags: Sequence[str] = (), peer: str = PEER) -> Row:
    """Both sides' times and peak memory, once their results are seen to agree."""
    replay = ["-m", "streamevals", "replay", "--label", "y", "--score", "p", "--format", "json"]
    outputs: dict[str, tuple[str, float]] = {}

    def process(name: str, program: list[str]) -> None:
        outputs[name] = run_process([sys.executable, *program, str(log), *flags])

    peers = {peer: lambda: process("theirs", ["-c", PEER_SCRIPT])}
    row = race(work, lambda: process("ours", replay), peers, repeats=3)
    (ours, our_memory), (theirs, their_memory) = outputs["ours"], outputs["theirs"]
    report = json.loads(ours)
    found = {"".join(group["key"].values()): group for group in report.get("groups") or []}
    for key, expected in json.loads(theirs).items():
        metrics = (found[key] if key else report["overall"])["metrics"]
        for name, value in expected.items():
            assert math.isclose(metrics[name], value, abs_tol=1e-5), (work, key, name)
    return replace(row, note=f"{our_memory:,.0f} MB beside {their_memory:,.0f} MB")


def cost_of(flag: str, value: str, work: str, log: Path) -> Row:
    replay = [sys.executable, "-m", "streamevals", "replay", str(log)]
    replay += ["--label", "y", "--score", "p", "--format", "json"]
    plain = {f"without {flag}": lambda: run_process(replay)}
    return race(work, lambda: run_process([*replay, flag, value]), plain, repeats=3)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(write_logs, folder).result()
        yield contest("replay, 10M rows of Parquet", folder / "log.parquet")
        yield contest("replay, 10M rows of CSV", folder / "log.csv")
        yield contest("replay, 2.5M rows of CSV", folder / "quarter.csv")
        yield contest("replay, 10M rows of JSON Lines", folder / "log.jsonl")
        for count in (100, 10_000):
            work, flags = f"replay --by, 10M rows in {count:,} slices", ["--by", f"of_{count}"]
            yield contest(work, folder / "slices.parquet", flags, "polars group_by")
        for kind, column in (("integer", "user"), ("text", "name")):
            work = f"replay --cluster, 10M rows of 1M {kind} ids"
            yield cost_of("--cluster", column, work, folder / "slices.parquet")
        for kind, name in (("Parquet", "log.parquet"), ("CSV", "log.csv")):
            work = f"replay --filter that keeps 90%, 10M rows of {kind}"
            yield cost_of("--filter", "p > 0.1", work, folder / name)
        for kind in ("integer", "text"):
            flags = ["--labels", str(folder / f"{kind}-labels.parquet"), "--id", "id"]
            work = f"replay --labels, 10M x 10M {kind} ids"
            yield contest(work, folder / f"{kind}-scores.parquet", flags)
        yield contest("replay, 1,000 files of 100 rows", folder / "part-00*.csv")
        yield contest("replay, 10,000 files of 100 rows", folder / "part-*.csv")
