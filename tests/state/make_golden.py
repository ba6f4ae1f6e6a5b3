"""Writes the golden states of the current format: `python -m tests.state.make_golden`.

It adds those that are missing. A file that has been released never changes.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import streamevals as se
from streamevals.state.envelope import VERSION
from tests.catalogue import ALL_KINDS, outcome

FOLLOWED = "--score p --labels labels.csv --id id --label y --time t --every 1d --keep 9d --by shop"


def write_followed(folder):
    """A monitor's state, with a waiting prediction and a waiting label, beside its logs."""
    (folder / "logs").mkdir(parents=True)
    rows = "".join(f"{id},0.{i + 2},2024-03-0{i + 1},de\n" for i, id in enumerate("abc"))
    (folder / "logs/scores.csv").write_text(f"id,p,t,shop\n{rows}")
    (folder / "labels.csv").write_text("id,y\na,0\nb,1\nd,0\n")
    flags = [*FOLLOWED.split(), "--port", "0", "--save", "monitor.state"]
    command = [sys.executable, "-m", "streamevals", "monitor", "logs", *flags]
    with subprocess.Popen(command, cwd=folder) as monitor:
        time.sleep(5)
        monitor.terminate()
    (folder / ".monitor.state.lock").unlink(missing_ok=True)


def write_joiner(path):
    """Gives its accumulator, as it is once the last label has come."""
    joiner = se.LabelJoiner(se.BinaryMetrics(), wait="3d")
    joiner.add_predictions(["joined", "waits"], [0.2, 0.9])
    joiner.add_labels(["joined", "early"], [0, 1])
    joiner.save(path)
    joiner.add_labels(["waits"], [1])
    return joiner.accumulator


if __name__ == "__main__":
    folder = Path(__file__).parent / "golden" / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "expected.json"
    expected = json.loads(index.read_text()) if index.exists() else {}
    saved = {
        name.replace(" ", "-"): kind.fed(kind.sample(0, 40, weighted=number % 2))
        for number, (name, kind) in enumerate(ALL_KINDS.items())
        if name.replace(" ", "-") not in expected
    }
    for name, accumulator in saved.items():
        accumulator.save(folder / f"{name}.state")
    if "joiner" not in expected:
        saved["joiner"] = write_joiner(folder / "joiner.state")
        write_followed(folder / "followed")

    # Intervals and wording may improve from release to release; the rest may not move.
    expected |= {
        name: {
            k: v for k, v in outcome(one).items() if "/intervals" not in k and "/reasons" not in k
        }
        for name, one in saved.items()
    }
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items()]
    index.write_text("{" + ",\n".join(lines) + "}\n")
