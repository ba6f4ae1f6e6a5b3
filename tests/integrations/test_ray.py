import os

import pytest

import streamevals as se
from examples.engines.local import local_ray

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def ray():
    with local_ray() as ray:
        yield ray


def test_a_retried_task_changes_nothing(ray, rows, tmp_path):
    def die_once(batch):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return batch

    parts = [rows[start : start + 750] for start in range(0, len(rows), 750)]
    dataset = ray.data.from_arrow(parts).map_batches(die_once, batch_format="pyarrow")
    found = se.evaluate(dataset, se.ROCAUC())
    assert (tmp_path / "killed").exists()
    assert found.to_bytes() == se.evaluate(rows, se.ROCAUC()).to_bytes()


def test_a_column_that_an_earlier_step_does_not_make_is_named(ray):
    dataset = ray.data.range(4).map_batches(
        lambda rows: {"label": rows["id"], "scores": rows["id"]}
    )
    with pytest.raises(se.InputError, match=r"no column 'score'\. Did you mean 'scores'"):
        se.evaluate(dataset, se.ROCAUC())
