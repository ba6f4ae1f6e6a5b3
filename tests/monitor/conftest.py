import json
import re
import subprocess
import sys
import threading
import time
from dataclasses import fields
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from streamevals.cli.flags import GroupingFlags, PredictionFlags, ReadingFlags
from streamevals.cli.monitor import Alerting, Following, monitor_of

HOUR = 3600


@pytest.fixture
def clock(monkeypatch):
    """Stands at 2024-03-01T00:00:00Z, until `now` is changed."""
    clock = SimpleNamespace(now=1_709_251_200.0)
    monkeypatch.setattr(time, "time", lambda: clock.now)
    return clock


@pytest.fixture
def make_monitor(cli):
    """A monitor of logs/ in this process, with no server. The flags are keywords."""

    def make(**flags):
        flags = {"label": "y", "score": "p", "save": cli.folder / "s.state"} | flags
        groups = [
            group(**{f.name: flags.pop(f.name) for f in fields(group) if f.name in flags})
            for group in (Following, PredictionFlags, ReadingFlags, GroupingFlags, Alerting)
        ]
        assert not flags
        return monitor_of(["logs"], *groups)

    return make


@pytest.fixture
def sample():
    """Labels, and the calibrated scores of a model with this AUC."""
    rng = np.random.default_rng(0)

    def draw(rows, auc, prevalence=0.5):
        apart = 2**0.5 * NormalDist().inv_cdf(auc)
        labels = (rng.random(rows) < prevalence).astype(int)
        logits = apart * (rng.normal(size=rows) + apart * (labels - 0.5))
        return labels, 1 / (1 + np.exp(-logits) * (1 - prevalence) / prevalence)

    return draw


@pytest.fixture
def hour(clock, sample):
    ids = count()

    def rows(ago, country="de", auc=0.85, n=1000):
        y, p = sample(n, auc)
        p = p if auc >= 0.5 else 1 - p
        id = [f"id-{next(ids)}" for _ in range(n)]
        return pd.DataFrame({"id": id, "y": y, "p": p, "c": country, "t": clock.now - ago * HOUR})

    return rows


@pytest.fixture
def deliver(cli):
    names = count()

    def write(*frames, to="logs", as_json=False):
        frame = pd.concat(frames)
        text = frame.to_json(orient="records", lines=True) if as_json else frame.to_csv(index=False)
        cli.write(f"{to}/{next(names)}.{'jsonl' if as_json else 'csv'}", text)

    return write


def eventually(find, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Process:
    """A real monitor on a free port of the loopback interface."""

    until = staticmethod(eventually)

    def __init__(self, log, arguments):
        self._log = log
        command = [sys.executable, "-m", "streamevals", "monitor", *arguments]
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [*command, "--port", "0", "--interval", "0.1"], stderr=errors
            )

    def await_address(self):
        def started():
            assert self.process.poll() is None, self.log
            return re.search(r"http://127\.0\.0\.1:(\d+)", self.log)

        self.url, self.port = (found := eventually(started))[0], int(found[1])

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as answer:
            found = SimpleNamespace(status=answer.status, body=answer.read())
        connection.close()
        return found

    def report_of(self, rows):
        def report():
            found = json.loads(self.get("/report.json").body)
            return found["overall"]["n"] == rows and found

        return eventually(report)


@pytest.fixture
def start_monitor(cli):
    started = []

    def start(line, *more):
        started.append(Process(cli.folder / f"{len(started)}.err", [*line.split(), *more]))
        started[-1].await_address()
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


@pytest.fixture
def endpoint():
    """A server on loopback. It gives its `answers` in turn, a status or a function; then 200."""
    found = SimpleNamespace(answers=[], posts=[], paths=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            found.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.do_GET()

        def do_GET(self):
            found.paths.append(self.path)
            answer = found.answers.pop(0) if found.answers else 200
            if callable(answer):
                answer(self)
            else:
                self.send_response(answer)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        found.url = f"http://127.0.0.1:{server.server_port}/secret"
        yield found
        server.shutdown()
