"""Writes the golden states of the current format: `python -m tests.state.make_golden`.

Run it once for each format. The files of a released format never change.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import streamevals as se
from streamevals.state.envelope import VERSION
from tests.catalogue import KINDS, outcome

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


if __name__ == "__main__":
    folder = Path(__file__).parent / "golden" / f"v{VERSION}"
    folder.mkdir(parents=True)
    saved = {
        name.replace(" ", "-"): kind.fed(kind.sample(0, 40, weighted=number % 2))
        for number, (name, kind) in enumerate(KINDS.items())
    }
    for name, accumulator in saved.items():
        accumulator.save(folder / f"{name}.state")

    joiner = se.LabelJoiner(se.BinaryMetrics(), wait="3d")
    joiner.add_predictions(["joined", "waits"], [0.2, 0.9])
    joiner.add_labels(["joined", "early"], [0, 1])
    joiner.save(folder / "joiner.state")
    joiner.add_labels(["waits"], [1])
    saved["joiner"] = joiner.accumulator

    write_followed(folder / "followed")

    # Intervals and wording may improve from release to release; the rest may not move.
    expected = {
        name: {
            k: v for k, v in outcome(one).items() if "/intervals" not in k and "/reasons" not in k
        }
        for name, one in saved.items()
    }
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items()]
    (folder / "expected.json").write_text("{" + ",\n".join(lines) + "}\n")
