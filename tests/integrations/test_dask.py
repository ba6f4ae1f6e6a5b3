import os
import signal

import pytest

import streamevals as se
from streamevals.integrations.dask import local_client

pytestmark = pytest.mark.heavy


def test_a_worker_killed_in_mid_run_changes_nothing(rows, tmp_path):
    import dask.dataframe as dd

    def die_once(part, partition_info):
        if partition_info["number"] == 20 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    whole = rows.to_pandas()
    with local_client(2):
        frame = dd.from_pandas(whole, npartitions=40).map_partitions(die_once, meta=whole[:0])
        found = se.evaluate(frame, se.ROCAUC())
    assert (tmp_path / "killed").exists()
    assert found.to_bytes() == se.evaluate(whole, se.ROCAUC()).to_bytes()


def test_only_the_needed_columns_are_read(rows):
    import dask.dataframe as dd

    whole, asked = rows.to_pandas(), set()

    def read(_, columns=None):
        asked.update(columns or whole.columns)
        return whole[columns]

    se.evaluate(dd.from_map(read, range(2), meta=whole[:0]), se.ROCAUC())
    assert asked == {"label", "score"}
