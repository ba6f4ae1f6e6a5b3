import sys

import pytest

FLAGS = "--label y --score p"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (f"replay s3://key:hunter2@bucket/logs {FLAGS}", "takes no keys"),
        (f"replay s3://key:hun/hunter2@bucket/logs {FLAGS}", "takes no keys"),
        ("show s3://bucket/s.state?sig=hunter2", "takes no keys"),
        (f"replay mysql://me:hunter2@127.0.0.1/ml {FLAGS}", "is no s3"),
        (f"monitor kafka://me:hunter2@127.0.0.1/t {FLAGS} --save s", "--kafka-config"),
        (f"replay postgresql://me:hunter2@127.0.0.1/ml {FLAGS}", "needs --query"),
        (f"monitor postgresql://me:hunter2@127.0.0.1/ml {FLAGS} --save s", "cannot be resumed"),
        (f"replay sqlite:///a {FLAGS} --query q --save s --resume", "which of its rows are new"),
        (f"replay a.csv {FLAGS} --id id --labels sqlite:///a", "needs --label-query"),
        (f"replay a.csv {FLAGS} --query q", "goes with"),
        ("show postgresql://me:hunter2@127.0.0.1/ml", "No such file"),
        (f"replay kafka://127.0.0.1:1/t {FLAGS} --kafka-config bad", "line 2 is not key=value"),
    ],
)
def test_refusals_before_any_connection_quote_no_password(cli, line, why):
    cli.write("bad", "\nsasl.password hunter2\n")
    error = cli.refusal(line)
    assert why in error and "hunter2" not in error


@pytest.mark.parametrize(
    ("extra", "library", "source"),
    [
        ("kafka", "confluent_kafka", "kafka://127.0.0.1:1/t"),
        ("sql", "adbc_driver_sqlite", "sqlite:///a --query q"),
        ("delta", "deltalake", "d"),
        ("iceberg", "pyiceberg.catalog.noop", "i"),
    ],
)
def test_a_missing_library_is_answered_with_its_extra(cli, monkeypatch, extra, library, source):
    cli.write("d/_delta_log/0.json", "{}"), cli.write("i/metadata/v1.metadata.json", "{}")
    monkeypatch.setitem(sys.modules, library, None)
    assert f'pip install ".[{extra}]"' in cli.refusal(f"replay {source} {FLAGS}")
