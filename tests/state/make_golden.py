"""Writes the golden states of the current format: `python -m tests.state.make_golden`.

Run it once for each format. The files of a released format never change.
"""

import json
from pathlib import Path

import streamevals as se
from streamevals.state.envelope import VERSION
from tests.catalogue import KINDS, outcome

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

    # Intervals and wording may improve from release to release; the rest may not move.
    expected = {
        name: {
            k: v for k, v in outcome(one).items() if "/intervals" not in k and "/reasons" not in k
        }
        for name, one in saved.items()
    }
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items()]
    (folder / "expected.json").write_text("{" + ",\n".join(lines) + "}\n")
