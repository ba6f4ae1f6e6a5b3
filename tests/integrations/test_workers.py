"""A Collector under several processes that share a folder."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import log_loss, roc_auc_score

import streamevals as se
from streamevals.integrations.prometheus import Collector

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="workers are forked")

RANDOM = np.random.default_rng(0)
Y, SHOP, HOUR = RANDOM.integers(0, 2, (3, 600))
P = RANDOM.beta(2 + Y, 3 - Y)

PRELUDE = """
import multiprocessing, os, signal, sys, time
import streamevals as se
from streamevals.integrations.prometheus import Collector

def read(collector, name="rows_used_total"):
    samples = (one for family in collector.collect() for one in family.samples)
    return next(int(one.value) for one in samples if one.name == f"streamevals_{name}")

def in_child(work):
    if not os.fork():
        work()
        sys.exit()
    os.wait()

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

errors = se.RegressionMetrics()
collector = Collector(errors)
"""


def environment(folder):
    root = str(Path(se.__file__).parent.parent)
    return os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(folder), "PYTHONPATH": root}


def run(folder, program):
    """The numbers that it prints. It has a process of its own, to fork and to end."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c"]
    command.append(PRELUDE + textwrap.dedent(program))
    done = subprocess.run(command, env=environment(folder), capture_output=True, timeout=60)
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr.decode()
    return list(map(int, done.stdout.split()))


def series(families):
    samples = (one for family in families for one in family.samples)
    return {(one.name, *sorted(one.labels.items())): one.value for one in samples}


def value(found, name, **labels):
    named = (key for key in found if key[0] == name)
    (key,) = (key for key in named if set(labels.items()) <= set(key[1:]))
    return found[key]


def read(collector, *names):
    found = series(collector.collect())
    return [value(found, f"streamevals_{name}") for name in names]


def grouped():
    return se.Grouped(se.BinaryMetrics(), by="shop", every="1h", keep="1d")


def update(accumulator, rows):
    accumulator.update(Y[rows], P[rows])


def update_groups(groups, rows):
    groups.update(Y[rows], P[rows], by={"shop": SHOP[rows]}, time=HOUR[rows] * 3600)


def join(joiner, rows):
    """The newest predictions come more than `keep` after the newest that have labels."""
    is_labelled = rows % 4 > 0
    ids, times = np.char.add("secret", rows.astype(str)), HOUR[rows] * 3600 + ~is_labelled * 10**6
    by = {"shop": SHOP[rows]} if joiner.closed.by else None
    joiner.add_predictions(ids, P[rows], by=by, time=times)
    joiner.add_predictions(ids, P[rows], by=by, time=times)
    is_labelled &= rows % 7 > 0
    joiner.add_labels(ids[is_labelled], Y[rows][is_labelled])


@pytest.mark.parametrize("has_reference", [False, True])
@pytest.mark.parametrize(
    ("make", "add"),
    [
        (se.BinaryMetrics, update),
        (grouped, update_groups),
        (se.Distribution, lambda values, rows: values.update(P[rows])),
        (lambda: se.LabelJoiner(se.BinaryMetrics()), join),
        (lambda: se.LabelJoiner(grouped(), wait="30d"), join),
    ],
)
def test_the_parts_give_the_series_of_the_whole(tmp_path, make, add, has_reference):
    reference = se.BinaryMetrics() if has_reference else None
    if has_reference:
        reference.update(Y, P**2)
    whole, parts = make(), [make() for _ in range(4)]
    collectors = [Collector(part, reference=reference, folder=tmp_path) for part in parts]
    add(whole, np.arange(600))
    for index in range(3):
        add(parts[index], np.arange(index, 600, 3))
        list(collectors[index].collect())
    expected = series(Collector(whole, reference=reference, folder=False).collect())
    expected["streamevals_states_omitted",] = 0
    assert series(collectors[3].collect()) == pytest.approx(expected)


def test_a_collector_made_for_each_scrape_counts_once(tmp_path):
    errors = se.RegressionMetrics()
    errors.update([1, 2], [1, 3])
    for _ in range(3):
        assert read(Collector(errors, folder=tmp_path), "rows_used_total", "mae") == [2, 0.5]


def test_a_reset_forgets_rows_but_no_counter_steps_back(tmp_path):
    collector = Collector(errors := se.RegressionMetrics(), folder=tmp_path)
    errors.update(1, 2)
    assert read(collector, "rows_used_total", "mae") == [1, 1]
    errors.reset()
    errors.update(1, 4)
    assert read(collector, "rows_used_total", "mae") == [2, 3]


def test_a_rolling_window_says_whose_it_is(tmp_path):
    rolling = se.Rolling(se.RegressionMetrics(), 5)
    rolling.update(1, 2)
    found = series(Collector(rolling, folder=tmp_path).collect())
    assert value(found, "streamevals_mae", worker_pid=str(os.getpid())) == 1
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", True):
        with pytest.raises(se.InputError, match="folder"):
            Collector(se.RegressionMetrics(), folder=folder)


def test_rows_before_a_fork_count_once_and_ended_workers_leave_one_file(tmp_path):
    program = """
        errors.update([1, 2, 3], [1, 2, 3])
        for _ in range(8):
            in_child(lambda: errors.update(1, 2))
        child = multiprocessing.get_context("fork").Process(target=errors.update, args=(1, 2))
        child.start()
        child.join()
        print(len(os.listdir(os.environ["PROMETHEUS_MULTIPROC_DIR"])), read(collector), errors.n)
    """
    files, rows, own = run(tmp_path, program)
    assert (rows, own) == (12, 3)
    assert files <= 6  # a state and a lock each: the parent, the last child and the archive


def test_a_killed_worker_that_was_never_scraped_has_saved(tmp_path):
    program = """
        in_child(lambda: (errors.update([1, 2], [1, 2]), time.sleep(2), die()))
        print(read(collector))
    """
    assert run(tmp_path, program) == [2]


def test_a_crash_at_any_step_of_archiving_counts_no_row_twice(tmp_path):
    program = """
        def scrape_until(step):
            steps = iter(range(step))
            def count(event, _):
                if event in ("os.rename", "os.remove") and next(steps, None) is None:
                    die()
            sys.addaudithook(count)
            read(collector)

        for step in range(7):
            in_child(lambda: errors.update(1, 2))
            in_child(lambda: scrape_until(step))
            os.write(1, b"%d " % read(collector))
    """
    assert run(tmp_path, program) == [1, 2, 3, 4, 5, 6, 7]
    assert not list(tmp_path.glob(".*.tmp"))


def test_what_waited_in_an_ended_worker_has_expired_and_no_id_is_saved(tmp_path):
    program = """
        from streamevals.state.envelope import unpack
        joiner = se.LabelJoiner(se.Grouped(se.ROCAUC(), every="1h", keep="1d"), wait="1h")
        joined = Collector(joiner)
        def serve(name):
            joiner.add_predictions([f"secret{name}{i}" for i in range(3)], [0.1, 0.5, 0.9])
            joiner.add_labels(f"secret{name}0", 0)
        serve("parent")
        in_child(lambda: serve("a"))
        in_child(lambda: (joiner.expire(time.time() + 7200), serve("b")))
        for name in ("read_total", "used_total", "waiting", "expired_total"):
            print(read(joined, f"rows_{name}"))
        print(read(joined, "predictions"))
        for entry in os.scandir(os.environ["PROMETHEUS_MULTIPROC_DIR"]):
            if entry.name.endswith(".state"):
                tree = repr(unpack(open(entry, "rb").read()))
                assert "secret" not in tree and "pages" not in tree
    """
    assert run(tmp_path, program) == [9, 3, 2, 4, 9]


def test_states_of_other_options_are_left_out_and_other_prefixes_left_alone(tmp_path, caplog):
    run(tmp_path, "errors.update(1, 2); Collector(errors, prefix='streamevals_2')")
    collector = Collector(r2 := se.R2(), folder=tmp_path)
    r2.update([1, 2], [1, 2])
    assert read(collector, "rows_used_total", "states_omitted") == [2, 1]
    assert "other options" in caplog.text


def test_a_state_that_does_not_merge_keeps_its_count(tmp_path):
    program = """
        classes = se.MulticlassMetrics()
        both = Collector(classes)
        in_child(lambda: classes.update([0], [[0.5, 0.3, 0.2]]))
        classes.update([0], [[0.4, 0.3, 0.2, 0.1]])
        print(read(both), read(both, "window_rows"), read(both, "states_omitted"))
    """
    assert run(tmp_path, program) == [2, 1, 1]


def test_a_damaged_file_is_counted_until_it_is_deleted(tmp_path, caplog):
    run(tmp_path, "errors.update(1, 2)")
    next(tmp_path.glob("*.state")).write_bytes(b"damaged")
    collector = Collector(errors := se.RegressionMetrics(), folder=tmp_path)
    errors.update([1, 2], [1, 2])
    assert read(collector, "rows_used_total", "states_omitted") == [2, 1]
    assert "left out" in caplog.text
    next(tmp_path.glob("*.rejected")).unlink()
    assert read(collector, "rows_used_total", "states_omitted") == [2, 0]


@pytest.mark.parametrize("pattern", ["*", "*.lock", "*.state"])
def test_a_living_worker_restores_its_files(tmp_path, pattern):
    collector = Collector(errors := se.RegressionMetrics(), folder=tmp_path)
    errors.update(1, 2)
    list(collector.collect())
    for path in tmp_path.glob(pattern):
        path.unlink()
    list(Collector(se.RegressionMetrics(), folder=tmp_path).collect())
    assert read(collector, "rows_used_total", "states_omitted") == [1, 0]


APP = """
import json, os
from prometheus_client import CollectorRegistry, Counter, generate_latest, multiprocess
import streamevals as se
from streamevals.integrations.prometheus import Collector

groups, joiner = se.Grouped(se.BinaryMetrics(), by="shop"), se.LabelJoiner(se.BinaryMetrics())
requests, registry = Counter("requests", "Requests."), CollectorRegistry()
multiprocess.MultiProcessCollector(registry)
registry.register(Collector(groups))
registry.register(Collector(joiner, prefix="joined"))

def add(id, label, score, shop):
    requests.inc()
    groups.update(label, score, by={"shop": shop})
    joiner.add_predictions(id, score)
    joiner.add_labels(id, label)

for row in json.loads(os.environ["EARLY_ROWS"]):
    add(*row)

def app(environ, start_response):
    start_response("200 OK", [])
    if environ["PATH_INFO"] == "/metrics":
        return [generate_latest(registry)]
    if environ["REQUEST_METHOD"] == "POST":
        add(*json.load(environ["wsgi.input"]))
    return [b"%d" % os.getpid()]
"""


@pytest.mark.heavy
@pytest.mark.parametrize("flags", ["", "--preload", "--preload --threads 3"])
def test_gunicorn_workers_that_are_recycled_and_killed(tmp_path, flags):
    rows = list(zip(range(600), Y.tolist(), P.tolist(), SHOP.tolist(), strict=True))
    early, folder = 50 if flags else 0, tmp_path / "metrics"
    folder.mkdir()
    (tmp_path / "service.py").write_text(APP)
    listener = socket.create_server(("127.0.0.1", 0))
    url, opener = f"http://127.0.0.1:{listener.getsockname()[1]}", build_opener(ProxyHandler({}))
    # Threaded workers drop the connections that they have just accepted when they are recycled.
    recycling = "" if "threads" in flags else "--max-requests 70"
    arguments = f"-m gunicorn -w 3 -b fd://{listener.fileno()} {recycling} {flags} service:app"
    own_home = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(tmp_path))  # for its control socket
    server = subprocess.Popen(
        [sys.executable, *arguments.split()],
        cwd=tmp_path,
        env=environment(folder) | own_home | {"EARLY_ROWS": json.dumps(rows[:early])},
        pass_fds=[listener.fileno()],
    )
    counts = []

    def request(path, body=None):
        with opener.open(url + path, body and json.dumps(body).encode(), timeout=60) as response:
            return response.read().decode()

    def scrape():
        found = series(text_string_to_metric_families(request("/metrics")))
        counts.append([value(found, f"{one}_rows_used_total") for one in ("streamevals", "joined")])
        return found

    try:
        with ThreadPoolExecutor(4) as clients:
            for start in range(early, 600, 50):
                list(clients.map(lambda row: request("/", row), rows[start : start + 50]))
                scrape()
                if start == 300:
                    time.sleep(3)  # a kill loses the rows since the last save
                    os.kill(int(request("/")), signal.SIGKILL)
                    time.sleep(0.2)
                scrape()
        time.sleep(3)
        for found in [scrape() for _ in range(6)]:
            assert counts[-1] == [600, 600] and value(found, "requests_total") == 600
            for prefix in ("streamevals", "joined"):
                auc = value(found, f"{prefix}_roc_auc", scope="overall")
                assert auc == pytest.approx(roc_auc_score(Y, P))
                assert value(found, f"{prefix}_states_omitted") == 0
            loss = value(found, "streamevals_log_loss", shop="1")
            assert loss == pytest.approx(log_loss(Y[SHOP == 1], P[SHOP == 1]))
        assert (np.diff(counts, axis=0) >= 0).all()
        assert len(list(folder.glob("streamevals.joined.*"))) <= 2 * 5  # workers, master, archive
    finally:
        server.terminate()
        server.wait(60)
        listener.close()
