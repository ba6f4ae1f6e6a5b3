"""Real monitors, on loopback."""

import signal
import socket
import subprocess
import sys
import threading
import time

import pytest
from sklearn.metrics import roc_auc_score

PLAIN = "logs --label y --score p --save s.state"
ROWS = "y,p\n1,0.9\n0,0.6\n1,0.4\n0,0.1\n"


def test_what_is_served(cli, start_monitor):
    monitor = start_monitor(PLAIN)
    cli.write("logs/a.csv", ROWS)
    served = monitor.report_of(4)
    statuses = {path: monitor.get(path).status for path in ("/", "/healthz", "/state", "/s.state")}
    assert statuses == {"/": 200, "/healthz": 200, "/state": 200, "/s.state": 404}
    assert monitor.get("/state", "POST").status == 405
    assert monitor.get("/", "HEAD").body == b""
    assert monitor.get("/", Host="shop.example").status == 403
    assert b'streamevals_roc_auc{scope="overall",window="all"} 0.75' in monitor.get("/metrics").body
    assert "Another process" in cli.refusal(f"replay {PLAIN} --resume")
    monitor.process.terminate()
    assert monitor.process.wait(30) == 0
    assert served.pop("status")["state"] == "unknown" and served.pop("alerts") == []
    assert cli.json("show s.state") == served


def test_kills_lose_no_row_and_no_alert(cli, start_monitor, sample, endpoint):
    line = "logs --score p --labels y.csv --id id --label y --time t --save s.state --settle 0"
    flags = "--alert", "roc_auc >= 0.9", "--webhook", endpoint.url
    labels, scores = sample(1500, 0.6)
    scores, hour = scores.round(2), time.time() // 3600 - 5
    cli.write("y.csv", "id,y\n")
    for step, stop in enumerate([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]):
        new = range(500 * step, 500 * step + 500)
        cli.append("y.csv", "".join(f"{i},{labels[i]}\n" for i in new))
        rows = "".join(f"{i},{scores[i]},{(hour + step) * 3600}\n" for i in new)
        cli.write(f"logs/{step}.csv", f"id,p,t\n{rows}")
        monitor = start_monitor(line, *flags)
        report = monitor.report_of(new.stop)
        monitor.until(lambda: endpoint.posts)
        assert b"against the rule roc_auc &gt;= 0.9" in monitor.get("/").body
        monitor.process.send_signal(stop)
        assert monitor.process.wait(30) == (0 if stop == signal.SIGINT else -stop)
        assert monitor.log.count("FIRING") == (step == 0)
    assert report["rows"] == {"read": 1500, "used": 1500, "skipped": {}, "labels": {"read": 1500}}
    assert report["overall"]["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(labels, scores))
    posts = {(post["id"], post["status"], post["alert"]) for post in endpoint.posts}
    assert [post[1:] for post in posts] == [("firing", flags[1])]


def test_replicas_merge_by_their_urls(cli, start_monitor):
    urls = []
    for name, row in (("a", "1,0.8\n"), ("b", "0,0.7\n")):
        cli.write(f"{name}/warm-up.csv", "y,p\n1,0.5\n")
        cli.write(f"{name}/log.csv", ROWS + row)
        monitor = start_monitor(f"{name} --label y --score p --save {name}.state")
        monitor.report_of(6)
        urls.append(f"{monitor.url}/state")
    expected = roc_auc_score(
        [1, 1, 0, 1, 0] * 2 + [1, 0], [0.5, 0.9, 0.6, 0.4, 0.1] * 2 + [0.8, 0.7]
    )
    assert cli.metrics("merge", *urls)["roc_auc"] == pytest.approx(expected)
    assert "count twice" in cli.refusal("merge b.state", urls[1])
    assert "/state" in cli.refusal("merge", f"{monitor.url}/metrics")
    assert "Not Found" in cli.refusal("merge", f"{monitor.url}/nothing")


def test_a_url_that_is_slow_or_too_large_is_refused(cli, endpoint):
    def huge(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", str(2**40))
        handler.end_headers()
        handler.wfile.write(b"x")

    release = threading.Event()
    endpoint.answers += [huge, lambda _: release.wait(30)]
    assert "larger than" in cli.refusal("merge", endpoint.url)
    assert "timed out" in cli.refusal("merge --timeout 0.1", endpoint.url)
    release.set()
    assert "https://" in cli.refusal("merge file:///s.state")


@pytest.mark.parametrize("fault", ["port", "column"])
def test_a_bad_start_is_a_clear_error(cli, fault):
    cli.write("logs/a.csv", ROWS.replace("p", "q"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1] if fault == "port" else 0
        command = [sys.executable, "-m", "streamevals", "monitor", *PLAIN.split(), f"--port={port}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, fault in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert not (cli.folder / "s.state").exists()
