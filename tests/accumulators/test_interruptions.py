"""Interrupts, signals, forks and threads."""

import gc
import linecache
import multiprocessing
import os
import signal
import sys
import threading
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import streamevals as se
from streamevals.parallel import parallel_map
from tests.catalogue import KINDS, assert_same, feed, outcome

WATCHED = tuple(str(Path(se.__file__).parent / f) for f in ("accumulators", "groups", "joining"))
SOME = ["binary", "multiclass mappings", "grouped with keep", "rolling", "rolling groups"]


def at_line(number, happen, work):
    """Run `work`, with `happen` called before its nth line. Whether it has so many."""
    lines = count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(WATCHED):
            return None
        # A real signal cannot arrive between `with` and the release of its lock.
        if event == "line" and not opens_a_lock(frame) and next(lines) == number:
            happen()
        return trace

    sys.settrace(trace)
    try:
        work()
    except (KeyboardInterrupt, MemoryError):
        pass
    finally:
        sys.settrace(None)
    return next(lines) > number


def opens_a_lock(frame):
    return "with self._lock" in linecache.getline(frame.f_code.co_filename, frame.f_lineno)


def raising(error):
    def happen():
        raise error

    return happen


def with_rows_waiting(kind):
    rows = kind.sample(0, 24)
    accumulator = kind.fed(rows, slice(20))
    for row in range(20, 24):
        feed(accumulator, rows, row)
    return accumulator


@pytest.mark.parametrize("name", SOME)
@pytest.mark.parametrize("call", ["update", "merge", "read"])
def test_an_interrupted_call_takes_effect_whole_or_not_at_all(name, call):
    kind = KINDS[name]
    rows = kind.sample(1, 10)
    work = {
        "update": lambda accumulator: feed(accumulator, rows),
        "merge": lambda accumulator: accumulator.merge(other),
        "read": lambda accumulator: (accumulator.result(), accumulator.to_bytes()),
    }[call]
    other, before, after = kind.fed(rows), with_rows_waiting(kind), with_rows_waiting(kind)
    work(after)
    for line in count(0, 7):
        accumulator = with_rows_waiting(kind)
        error = raising(KeyboardInterrupt if line % 2 else MemoryError)
        if not at_line(line, error, lambda: work(accumulator)):  # noqa: B023
            break
        assert_same(accumulator, before if accumulator.n == before.n else after)
    assert line > 7


def test_an_interrupted_join_can_be_repeated():
    ids, y, p = np.arange(20), np.arange(20) % 2, np.linspace(0.1, 0.9, 20)

    def waiting():
        joiner = se.LabelJoiner(se.BinaryMetrics())
        joiner.add_predictions(ids, p)
        joiner.add_labels(ids[:5], y[:5])
        return joiner

    whole = waiting()
    whole.add_labels(ids[5:], y[5:])
    for line in count(0, 5):
        joiner = waiting()
        add = lambda: joiner.add_labels(ids[5:], y[5:])  # noqa: B023, E731
        if not at_line(line, raising(KeyboardInterrupt), add):
            break
        if se.from_bytes(joiner.to_bytes()).accumulator.n == 5:
            add()
        assert joiner.counts == whole.counts
        assert_same(joiner.accumulator, whole.accumulator)
    assert line > 5


JOINER_CALLS = {
    "one prediction": lambda joiner: joiner.add_predictions(9, 0.5),
    "one label": lambda joiner: joiner.add_labels(1, 1),
    "predictions": lambda joiner: joiner.add_predictions([7, 8, 2], [0.1, 0.2, 0.3]),
    "labels": lambda joiner: joiner.add_labels(["1", "2", "x"], [1, 0, 0]),
    "expire": lambda joiner: joiner.expire("2100-01-01"),
    "reset": lambda joiner: joiner.reset(),
}


def half_joined():
    joiner = se.LabelJoiner(se.R2(), "1d")
    joiner.add_predictions(range(6), [1] * 6)
    joiner.add_labels([0, 7], [1, 0])
    joiner.add_labels(5, 1, label_time="2024-03-01")
    joiner.to_bytes()  # whose pages it keeps
    return joiner


def held_by(joiner):
    return joiner.outcomes, joiner.accumulator.n, joiner.predictions.n


@pytest.mark.parametrize("call", JOINER_CALLS.values(), ids=JOINER_CALLS)
@pytest.mark.parametrize("then_exits", [False, True])
def test_a_signal_handler_can_save_a_joiner_during_its_change(call, then_exits):
    def save():
        saved.append(joiner.to_bytes())
        if then_exits:
            raise KeyboardInterrupt

    before, after = half_joined(), half_joined()
    call(after)
    for line in count():
        joiner, saved = half_joined(), []
        if not at_line(line, save, partial(call, joiner)):
            break
        assert held_by(se.from_bytes(saved[0])) in (held_by(before), held_by(after))
        assert held_by(joiner) == held_by(se.from_bytes(saved[0]) if then_exits else after)
        assert held_by(se.from_bytes(joiner.to_bytes())) == held_by(joiner)
    assert line > 20


@pytest.mark.parametrize("name", SOME)
def test_a_signal_handler_can_save_during_an_update(name):
    kind = KINDS[name]
    rows = kind.sample(1, 10)
    before, after = with_rows_waiting(kind), feed(with_rows_waiting(kind), rows)
    for line in count(0, 11):
        accumulator, saved = with_rows_waiting(kind), []
        save = lambda: saved.append(accumulator.to_bytes())  # noqa: B023, E731
        if not at_line(line, save, lambda: feed(accumulator, rows)):  # noqa: B023
            break
        assert_same(accumulator, after)
        loaded = se.from_bytes(saved[0])
        assert_same(loaded, before if loaded.n == before.n else after)
    assert line > 11


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_during_an_update_leaves_the_child_a_working_copy():
    metrics, inside, forked = se.R2(), threading.Event(), threading.Event()
    metrics.update([1, 2, 3], [1, 2, 4])

    def child():
        metrics.update([4, 5], [4, 5])
        os._exit(metrics.n)

    def hold(contents):
        inside.set()
        forked.wait()
        return contents

    holder = threading.Thread(target=metrics._change, args=[hold])
    holder.start()
    inside.wait()
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    forked.set()
    holder.join()
    process.join(20)
    assert process.exitcode == 5


@pytest.mark.parametrize("name", ["crowded", "regression", "many groups"])
def test_results_do_not_depend_on_the_number_of_threads(name, monkeypatch):
    rows, found = KINDS[name].sample(0, 800_000, weighted=True), []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(outcome(KINDS[name].fed(rows)))
    assert found[0] == found[1]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no timer")
def test_no_interrupt_is_lost_while_threads_start_and_end(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    fired = []

    def interrupt(*_):
        fired.append(True)
        raise KeyboardInterrupt

    def work(pause):  # apart, since in Python 3.13 a `with` misses an interrupt at its loop's end
        signal.setitimer(signal.ITIMER_REAL, pause)
        while not fired:
            parallel_map(abs, [1, 2, 3])

    before = signal.signal(signal.SIGALRM, interrupt)
    gc.disable()  # other tests' garbage may run Python code as it goes, and lose one there
    try:
        for pause in np.random.default_rng(0).uniform(1e-4, 1e-3, 500):
            fired.clear()
            with pytest.raises(KeyboardInterrupt):
                work(pause)
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)
