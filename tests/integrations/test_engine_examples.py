import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "engines"
PRINTS = {
    "on_dask.py": "jp ",
    "on_ray.py": "200,000 rows",
    "on_spark.py": "50,000 rows",
    "on_torch.py": "1,001 rows",
    "river_drift.py": "Drift at row 4,",
}


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", sorted({path.name for path in EXAMPLES.glob("*.py")} - {"local.py"})
)
def test_the_example_runs(name):
    assert PRINTS[name] in subprocess.check_output([sys.executable, EXAMPLES / name], text=True)
