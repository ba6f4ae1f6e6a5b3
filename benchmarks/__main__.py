"""`python -m benchmarks [NAME...]` prints the tables of docs/performance.md."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import benchmarks
from benchmarks.harness import Row


def duration(seconds: float | None, rows: int | None) -> str:
    if seconds is None:
        return ""
    if rows:
        nanoseconds = seconds / rows * 1e9
        return f"{nanoseconds:,.{int(nanoseconds < 100)}f} ns/row"
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def line(row: Row) -> str:
    times = (row.theirs or 0) / row.ours
    ratio = f"{times:,.{0 if times >= 100 else 1 if times >= 0.1 else 3}f}x" if times else ""
    ours, theirs = duration(row.ours, row.rows), duration(row.theirs, row.rows)
    return f"| {' | '.join([row.work, ours, row.peer, theirs, ratio, row.note])} |"


def show(name: str) -> None:
    run = getattr(import_module(f"benchmarks.{name}"), "run", None)
    if run:
        print(f"\n### {name}\n\n| Work | Ours | Beside | Theirs | Ratio | Note |\n{'|---' * 6}|")
        for row in run():
            print(line(row), flush=True)


names = sys.argv[1:] or [
    module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"
]
if len(names) == 1:
    show(names[0])
else:
    # A process each, so that one topic's heap and threads do not slow the next.
    for name in names:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
