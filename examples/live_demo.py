"""A simulated stream of orders with the monitor on it. The model goes bad in Brazil, and recovers.

Labels come late, so the drift of the scores alerts first, and the labels confirm it afterwards.

python examples/live_demo.py [PORT]
"""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

import streamevals as se

COUNTRIES, ROWS_A_SECOND = ["br", "de", "jp", "us"], 800
BAD_SECONDS, CYCLE_SECONDS = range(20, 60), 120
LABEL_DELAY_SECONDS = 25
FLAGS = """predictions.csv --score score --labels labels.csv --id id --label fraud --wait 2m
    --time time --every 10s --by country --save live.state --reference usual.state
    --interval 1 --max-bins 8192"""
rng = np.random.default_rng()


def orders(size, broken):
    countries, risk = rng.choice(COUNTRIES, size), rng.normal(-1, 2, size)
    labels = (rng.random(size) < 1 / (1 + np.exp(-risk))).astype(int)
    if broken:  # the model sees noise in place of most of its features
        risk = np.where(countries == "br", 0.3 * risk + rng.normal(-1.3, 1, size), risk)
    return countries, 1 / (1 + np.exp(-risk)), labels


def save_reference(path):
    usual = se.Grouped(se.BinaryMetrics(), by=["country"])
    countries, scores, labels = orders(100_000, broken=False)
    usual.update(labels, scores, by={"country": countries})
    usual.save(path)


def free_port():
    with suppress(OSError), socket.create_server(("127.0.0.1", 9464)):
        return 9464
    return 0  # any


def stream(folder, monitor):
    ids, late_labels = count(), deque([""] * LABEL_DELAY_SECONDS)  # an entry for each second
    with (folder / "predictions.csv").open("w") as log, (folder / "labels.csv").open("w") as truth:
        log.write("id,time,country,score\n")
        truth.write("id,fraud\n")
        for second in count():
            if monitor.poll() is not None:
                return
            phase, now = second % CYCLE_SECONDS, time.time()
            if phase in (BAD_SECONDS.start, BAD_SECONDS.stop):
                print("Demo: the model", "goes bad in br." if phase in BAD_SECONDS else "is fixed.")
            truth.write(late_labels.popleft())
            late_labels.append("")
            for country, score, label in zip(
                *orders(ROWS_A_SECOND, phase in BAD_SECONDS), strict=True
            ):
                log.write(f"{(id := next(ids))},{now:.3f},{country},{score:.4f}\n")
                late_labels[-1] += f"{id},{label}\n"
            log.flush()
            truth.flush()
            time.sleep(1)


def main():
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # these too clean up
        signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    print("Open the address below. Ctrl-C ends the demo.")
    print("Drift alerts in about 35 seconds, and the labels confirm it about 20 seconds later.")
    port = sys.argv[1] if sys.argv[1:] else str(free_port())
    command = [sys.executable, "-m", "streamevals", "monitor", *FLAGS.split(), "--port", port]
    with tempfile.TemporaryDirectory(prefix="streamevals-demo-") as folder:
        save_reference(Path(folder, "usual.state"))
        # In a session of its own it gets one signal, from here, and has time to save.
        with subprocess.Popen(command, cwd=folder, start_new_session=True) as monitor:
            try:
                stream(Path(folder), monitor)
            except KeyboardInterrupt:
                return 0
            finally:
                monitor.terminate()
                monitor.wait()
    return monitor.returncode


if __name__ == "__main__":
    sys.exit(main())
