"""The monitor's page: what it says, and in the heavy tests how it behaves in a browser."""

import html
import re
import time
from itertools import count

import pandas as pd
import pytest

from streamevals.monitor.views import Views
from tests.chromium import open_tab
from tests.monitor.conftest import HOUR

RULE = "roc_auc >= 0.7"
WATCH = {"time": "t", "by": ["c"], "alert": [RULE]}
COMMAND = "logs --label y --score p --time t --by c --save s.state"
MARKUP = '<img src=x>&"é'
GREEN = "rgb(23, 128, 79)"


@pytest.fixture
def rows(sample):
    ids = count()

    def make(hours_ago, country="de", auc=0.85, n=1000):
        y, p = sample(n, auc)
        id = [next(ids) for _ in range(n)]
        when = time.time() - hours_ago * HOUR
        return pd.DataFrame({"id": id, "y": y, "p": p, "c": country, "t": when})

    return make


@pytest.fixture
def deliver(cli):
    names = count()

    def write(*frames, to="logs"):
        whole = cli.write("partial", pd.concat(frames).to_csv(index=False))
        (cli.folder / to).mkdir(exist_ok=True)
        whole.rename(cli.folder / to / f"{next(names)}.csv")

    return write


def catch_up(monitor):
    monitor.cycle()
    monitor.cycle()  # the last pane is judged once no more rows come


def text_of(monitor, section):
    catch_up(monitor)
    page = Views(monitor, 1).page().decode()
    markup = re.search(rf'<section id="{section}".*?>(.*?)</section>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def test_the_newest_hour_leads_and_is_never_one_that_has_yet_to_begin(
    clock, make_monitor, rows, deliver
):
    clock.now -= 60
    deliver(rows(1), rows(0, n=500), rows(-120 / HOUR, n=40))
    text = text_of(make_monitor(**WATCH), "headline")
    assert text.startswith("Newest hour 2024-02-29 23:00 to 00:00 UTC, so far")
    assert "Predictions 500 All time 1,540" in text and "labelled" not in text


def test_late_labels_are_shown_as_of_their_own_hour(clock, make_monitor, rows, deliver):
    monitor = make_monitor(**WATCH, labels=["labels"], id="id")
    hours = rows(3), rows(2), rows(1)
    deliver(*(hour.drop(columns="y") for hour in hours))
    assert "Labels None so far." in text_of(monitor, "headline")
    labelled = hours[0], hours[1][:800], hours[2][:50]
    deliver(*(hour[["id", "y"]] for hour in labelled), to="labels")
    text = text_of(monitor, "headline")
    assert "Newest hour 2024-02-29 23:00 to 00:00 UTC Predictions 1,000" in text
    assert "Newest labelled hour 2024-02-29 22:00 to 23:00 UTC · 80% labelled ROC AUC" in text


def test_an_empty_page_names_its_logs_while_it_alerts_too(clock, make_monitor):
    monitor = make_monitor(**WATCH)
    assert text_of(monitor, "alerts").startswith("Unknown Waiting for rows at ")
    clock.now += 3 * HOUR
    assert text_of(monitor, "alerts").startswith("Alerting 1 alert is firing: no_rows.")
    assert "Rows at logs none yet" in text_of(monitor, "watched")


def test_a_past_incident_has_its_start_end_and_worst_value(clock, make_monitor, rows, deliver):
    deliver(rows(4), rows(3, auc=0.52), rows(2, auc=0.6), rows(1))
    monitor = make_monitor(time="t", alert=[RULE])
    text, (incident,) = text_of(monitor, "history"), monitor.status.incidents
    assert f"2024-02-29 21:00:00 End 2024-02-29 23:00:00 Worst {incident.worst:.4f} Chart" in text


def test_an_incident_may_outlast_its_metric(cli, clock, make_monitor, rows, deliver):
    cli.write("usual.csv", rows(9, auc=0.95).to_csv(index=False))
    cli.text("replay usual.csv --score p --save usual.state")
    deliver(rows(1, auc=0.6))
    before = make_monitor(time="t", reference=cli.folder / "usual.state")
    assert "Chart" in text_of(before, "alerts")
    before.close()
    text = text_of(make_monitor(time="t"), "history")
    assert "score_drift" in text and "Chart" not in text


def test_an_idle_page_is_made_once(clock, make_monitor, rows, deliver):
    deliver(rows(2), rows(1))
    monitor = make_monitor(**WATCH)
    catch_up(monitor)
    views = Views(monitor, 1)
    first = views.page()
    for _ in range(10):
        clock.now += 300
        monitor.cycle()
        assert views.page() is first


@pytest.fixture
def tab():
    with open_tab() as tab:
        yield tab


def has_green(tab):
    return tab.evaluate(
        """green => [...document.querySelectorAll("main *")]
            .some(one => one.checkVisibility() && getComputedStyle(one).color === green)""",
        GREEN,
    )


def charted(tab):
    """The chosen metric, and the values of the bold line."""
    lines = tab.evaluate("document.getElementById('trend').data.filter(t => t.text && !t.yaxis)")
    return tab.inner_text("#time-metric [aria-pressed=true]"), lines[-1]["y"]


@pytest.mark.heavy
def test_the_page_goes_through_each_state_and_is_green_only_when_ok(
    tab, start_monitor, rows, deliver, endpoint
):
    endpoint.answers += [503] * 100
    monitor = start_monitor(COMMAND, "--alert", RULE, "--webhook", endpoint.url)
    tab.goto(monitor.url)
    assert re.match(r"Unknown\s+Waiting for rows at .?logs", tab.inner_text(".status"))
    assert RULE in tab.inner_text("#watched") and not has_green(tab)

    deliver(rows(2), rows(1), rows(0))
    tab.wait_for_selector(".status.ok")
    assert "All holds up to" in tab.inner_text(".status")
    assert has_green(tab) and tab.title().startswith("OK")

    deliver(rows(1, MARKUP, auc=0.51), rows(0, MARKUP, auc=0.51))
    tab.wait_for_selector(".status.alerting")
    assert tab.inner_text(".status .place") == f"c={MARKUP}"
    assert not has_green(tab) and tab.title().startswith("Alerting")
    tab.wait_for_selector("text=Delivery is failing")
    assert "secret" not in tab.content()

    tab.set_viewport_size({"width": 360, "height": 640})
    tab.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    box = tab.locator(".status .incident").first.bounding_box()
    assert box["y"] + box["height"] < 640
    assert (tab.problems, tab.locator("img").count()) == ([], 0)


@pytest.mark.heavy
def test_a_page_whose_monitor_has_died_is_no_longer_ok(tab, start_monitor, rows, deliver):
    deliver(rows(1), rows(0))
    monitor = start_monitor(COMMAND, "--alert", RULE)
    tab.goto(monitor.url)
    tab.wait_for_selector(".status.ok")
    monitor.process.kill()
    tab.wait_for_selector("#unreachable")
    assert tab.inner_text(".status").startswith("Unknown") and not has_green(tab)
    assert tab.title().startswith("Unreachable")


@pytest.mark.heavy
def test_an_incident_leads_to_its_chart_though_its_slice_is_small_and_silent(
    tab, start_monitor, rows, deliver
):
    def crowd(hours_ago):
        return rows(hours_ago, [f"shop {k}" for k in range(510)] * 8, n=510 * 8)

    deliver(*map(crowd, range(4)), rows(3, MARKUP, n=6))
    rules = "--alert", "predictions >= 5", "--alert", "fbeta@2 >= 0.1", "--alert", "n >= 1"
    monitor = start_monitor(COMMAND, *rules)
    tab.goto(f"{monitor.url}#metric=fbeta@2&filter=shop+7")
    tab.wait_for_selector(".status.alerting")
    assert "beta" in charted(tab)[0] and MARKUP not in tab.inner_text("#time-slice")

    tab.click(".status .incident >> text=Chart")
    for _ in ("clicked", "reloaded"):
        assert charted(tab) == ("Predictions", [6, 0, 0, 0])
        assert tab.locator("#trend-legend span").all_inner_texts() == [MARKUP, "Incident", "Limit"]
        assert tab.locator("#trend .shapelayer path").count() == 2
        assert tab.input_value("#group-filter") == "shop 7"
        tab.reload()
    tab.click("#time-metric-n")
    assert charted(tab)[1] == [6, None, None, None]
    assert tab.problems == []


@pytest.mark.heavy
def test_many_incidents_are_a_group_that_stays_open(tab, start_monitor, rows, deliver):
    deliver(*(rows(ago, f"c{k}", auc=0.51) for k in range(8) for ago in (0, 1)))
    monitor = start_monitor(COMMAND, "--alert", RULE)
    tab.goto(monitor.url)
    tab.click("text=9 incidents in 8 slices and all rows")
    deliver(rows(1, "c8", auc=0.51))
    tab.wait_for_selector("text=10 incidents in 9 slices and all rows")
    tab.click(".members .incident:has-text('c=c8') >> text=Chart")
    assert tab.inner_text("#trend-legend span") == "c8"
    tab.go_back()
    tab.wait_for_selector("#trend-legend >> text=c8", state="detached")
    assert tab.problems == []
