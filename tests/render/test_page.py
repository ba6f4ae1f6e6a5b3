import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streamevals as se
from streamevals.render.page import Alert, LivePage, chart_library, render
from streamevals.render.page.periods import time_axis
from streamevals.render.subject import Subject
from streamevals.results.overview import Overview, RowCounts
from tests.chromium import open_tab

MARKUP = "</script><b>Zoë</b>"
NAMES = [MARKUP, "%{y} $x$ &amp;", "plain"]
DAY, MONDAY = 86_400, datetime(2024, 3, 4, tzinfo=UTC)
LOG = "y,p,shop\n1,0.9,a\n0,0.2,a\n1,0.4,b\n0,0.6,b\n,0.5,b\n"
REPLAY = "replay log.csv --label y --score p --by shop"

rng = np.random.default_rng(0)
Y = rng.integers(2, size=3_000)
P = 1 / (1 + np.exp(1 - 2 * Y - rng.normal(size=len(Y))))
K = rng.integers(3, size=len(Y))
MATRIX = rng.dirichlet([1, 1, 1], len(Y))
TIMES = MONDAY.timestamp() + rng.random(len(Y)) * 4 * DAY


def filled(accumulator, *columns, **where):
    accumulator.update(*columns, **where)
    return accumulator


def shops(inner=None, truth=Y, predictions=P, **options):
    groups = se.Grouped(inner or se.BinaryMetrics(), "shop", every="1d", **options)
    return filled(groups, truth, predictions, by={"shop": np.array(NAMES)[K]}, time=TIMES)


def overview_of(groups, **more):
    return Overview(groups.total(), groups, RowCounts(len(Y), len(Y)), **more)


def live_of(*alerts, **more):
    state = "alerting" if alerts else "ok"
    return LivePage(state, "All holds.", int(MONDAY.timestamp()) // DAY + 3, alerts=alerts, **more)


def data_of(page):
    text = re.search(r'id="data">(.*?)</script>', page)[1]
    return json.loads(text, parse_constant=pytest.fail)


def charts_of(page):
    return set(re.findall(r'class="chart" id="(\w+)"', page))


RANKING = {"roc", "pr", "scores"}
SCORES = RANKING | {"calibration"}
KINDS = {
    "binary": (lambda: filled(se.BinaryMetrics(), Y, P), SCORES),
    "weights": (lambda: filled(se.BinaryMetrics(), Y, P, P), SCORES),
    "no weight": (lambda: filled(se.BinaryMetrics(), Y, P, 0 * P), SCORES),
    "raw": (lambda: filled(se.BinaryMetrics(score_type="raw"), Y, P * 1e300), RANKING),
    "labels": (lambda: filled(se.BinaryMetrics(score_type="label"), Y, 1 - Y), set()),
    "chosen": (lambda: filled(se.BinaryMetrics(metrics=["f1"]), Y, P), set()),
    "no rows": (se.BinaryMetrics, set()),
    "one class": (lambda: filled(se.BinaryMetrics(), [1, 1], [0.2, 0.9]), SCORES),
    "multiclass": (lambda: filled(se.MulticlassMetrics(), K, MATRIX), SCORES),
    "many classes": (lambda: filled(se.MulticlassMetrics(), range(30), np.eye(30)), SCORES),
    "regression": (lambda: filled(se.RegressionMetrics(), Y, P), {"errors"}),
    "overflow": (lambda: filled(se.RegressionMetrics(), [1e308, 0], [-1e308, 1]), {"errors"}),
    "auc": (lambda: filled(se.ROCAUC(), Y, P), RANKING),
    "auc of a matrix": (lambda: filled(se.ROCAUC(), K, MATRIX), RANKING),
    "auc of no rows": (se.ROCAUC, set()),
    "log-loss": (lambda: filled(se.LogLoss(), Y, P), set()),
    "r2": (lambda: filled(se.R2(), Y, P), set()),
    "distribution": (lambda: filled(se.Distribution(), P), {"predictions"}),
    "grouped distribution": (
        lambda: filled(se.Grouped(se.Distribution(), "k", every="1d"), P, by={"k": K}, time=TIMES),
        {"trend", "predictions"},
    ),
    "no values": (se.Distribution, set()),
    "predictions": (lambda: filled(se.Predictions(se.BinaryMetrics()), P), {"predictions"}),
    "predicted classes": (lambda: filled(se.Predictions(se.MulticlassMetrics()), MATRIX), set()),
    "outputs": (lambda: filled(se.RegressionMetrics(outputs=3), MATRIX, MATRIX**2), {"errors"}),
    "multilabel": (lambda: filled(se.MultilabelMetrics(), MATRIX > 0.3, MATRIX), RANKING),
    "ranking": (lambda: filled(se.RankingMetrics(), 1 * (MATRIX > 0.3), MATRIX), set()),
    "confusion": (lambda: filled(se.ConfusionMatrix(), K, Y), set()),
    "rolling": (lambda: filled(se.Rolling(se.BinaryMetrics(), 50), Y, P), SCORES),
    "grouped": (lambda: shops(keep="2d"), SCORES | {"trend"}),
    "grouped single": (lambda: shops(se.R2()), {"trend"}),
    "no groups": (lambda: se.Grouped(se.BinaryMetrics(), "shop", every="1d"), set()),
    "rolling groups": (
        lambda: filled(se.Rolling(se.Grouped(se.LogLoss(), "k"), 50), Y, P, by={"k": K}),
        set(),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_has_the_charts_that_its_statistics_allow(kind):
    make, charts = KINDS[kind]
    page = make().to_html()
    assert charts_of(page) == charts
    assert ("plotly.js v" in page) == bool(charts)
    assert data_of(page)["leading"]


def test_the_thinned_roc_curve_keeps_its_area():
    roc = data_of(filled(se.BinaryMetrics(), Y, P).to_html())["scores"][0]["roc"]
    assert len(roc["x"]) <= 800
    assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(roc_auc_score(Y, P), abs=1e-4)


def test_slices_and_panes_are_pooled_from_the_groups():
    grids = data_of(shops().to_html())["groups"]
    days = (TIMES - MONDAY.timestamp()) // DAY
    assert {row[0]: row[2][0] for row in grids["slices"]["rows"]} == pytest.approx(
        {name: roc_auc_score(Y[k == K], P[k == K]) for k, name in enumerate(NAMES)}
    )
    assert [row[2][0] for row in grids["panes"]["rows"]] == pytest.approx(
        [roc_auc_score(Y[days == day], P[days == day]) for day in range(4)]
    )
    assert len(grids["both"]["rows"]) == 12


def test_panes_open_in_the_chosen_order_and_include_those_without_labels():
    joiner = se.LabelJoiner(se.Grouped(se.BinaryMetrics(), "shop", every="1d"))
    times = MONDAY.timestamp() + DAY * np.array([0, 0, 0, 0, 1, 4])
    joiner.add_predictions(range(6), [0.1, 0, 0, 0, 0.9, 0], by={"shop": "a"}, time=times)
    joiner.add_labels([0, 4], [0, 0])
    data = data_of(joiner.report().worst_first("brier").to_html())
    panes = data["groups"]["panes"]["rows"]
    assert [(row[0][-2:], row[2][1]) for row in panes] == [
        ("05", "100%"),
        ("04", "25%"),
        ("08", "0%"),
    ]
    assert data["leading"][0] == "brier"


def test_the_chart_has_a_point_at_both_ends_of_a_silence():
    times = MONDAY.timestamp() + DAY * np.array([0, 1, 20])
    groups = filled(se.Grouped(se.Distribution(), every="1d"), [1, 2, 3], time=times)
    starts = data_of(groups.to_html())["time"]["starts"]
    assert [start[-2:] for start in starts] == ["04", "05", "06", "23", "24"]


def test_a_long_silence_does_not_squash_the_rows_of_an_old_log():
    times = MONDAY.timestamp() + DAY * np.arange(3)
    panes = filled(se.Grouped(se.Distribution(), every="1d"), [1, 2, 3], time=times).result()
    newest = int(panes.group_keys.panes[-1])
    assert time_axis(panes, newest + 5)["starts"][-1] == "2024-03-10"
    assert time_axis(panes, newest + 1000)["starts"][-1] == "2024-03-30"


def test_a_page_with_no_labels_leads_with_predictions_and_marks_estimates(cli):
    cli.write("log.csv", "y,p\n" + "".join(f"{y},{p}\n" for y, p in zip(Y, P, strict=True)))
    cli.text("replay log.csv --label y --score p --save usual.state")
    cli.text("replay log.csv --score p --reference usual.state --html page.html")
    page = (cli.folder / "page.html").read_text(encoding="utf-8")
    assert data_of(page)["leading"][0] == "predictions"
    assert '"value">≈ 0.' in page and "Estimates assume" in page


def sources_of(page):
    return dict(re.findall(r"<dt>([^<]*)</dt> <dd>(?:<time>)?([^<]*)", page))


def test_a_page_says_what_it_is_about_but_names_no_folder(cli):
    (cli.folder / "private").mkdir()
    cli.write("private/log.csv", "y,p,w,t,shop\n1,0.9,2,2024-03-04,a\n0,0.2,3,2024-03-05,a\n")
    flags = "--label y --score p --weight w --threshold 0.3 --by shop --time t --every 1d"
    expected = dict(Logs="log.csv", Label="y", Score="p", Weight="w", Time="t", Threshold="0.3")
    cli.text(f"replay private/log.csv {flags} --save s.state")
    for line, more in (
        (f"replay private/log.csv {flags}", {}),
        ("show s.state --where shop=a --last 7d", {"Only": "shop=a", "Last": "7d"}),
    ):
        cli.text(f"{line} --html page.html")
        page = (cli.folder / "page.html").read_text(encoding="utf-8")
        sources = sources_of(page)
        assert re.fullmatch(r"[-\d]+ [:\d]+ UTC", sources.pop("Made"))
        assert sources == expected | more
        assert "private/" not in page and str(cli.folder) not in page


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("postgresql://ann:se/c?r@et@db:5432/ml?password=x", "ml"),
        ("s3://bucket/2024/a.parquet", "a.parquet"),
        ("C:\\Users\\ann\\a.csv", "a.csv"),
    ],
)
def test_a_logs_name_has_no_credentials(location, name):
    overview = Overview(se.R2().report(), None, RowCounts(0, 0))
    assert sources_of(render(overview, subject=Subject([location])))["Logs"] == name


@pytest.mark.parametrize("kind", ["sampling", "count"])
def test_weights_are_called_rows_only_if_they_count_rows(kind):
    classes = se.MulticlassMetrics(weight_type=kind)
    page = filled(classes, K, MATRIX, 1 + Y).to_html()
    regression = filled(se.RegressionMetrics(weight_type=kind), Y, P, 1 + Y).to_html()
    unit = "weight" if kind == "sampling" else "rows"
    assert data_of(page)["unit"] == data_of(regression)["unit"] == unit
    assert ("sums of weights" in page) == (kind == "sampling")


def test_classes_open_on_the_weakest_and_say_what_they_are_mistaken_for():
    classes = se.MulticlassMetrics(score_type="label")
    page = filled(classes, list("aaaabbbbcc"), list("aaaabbbabb")).to_html()
    rows = data_of(page)["classes"]["rows"]
    assert [(row[0], row[1][1], row[-1][1]) for row in rows] == [
        ("c", "never predicted", "b (100%)"),
        ("b", "0.6000", "a (25%)"),
        ("a", "0.8000", "-"),
    ]


def test_each_output_has_a_row_and_a_histogram():
    report = filled(se.RegressionMetrics(outputs=3), MATRIX, MATRIX * [1.1, 2, 3]).report()
    overview = Overview(report, None, RowCounts(0, 0))
    data = data_of(render(overview, subject=Subject(flags={"label": "x,y,z"})))
    assert {row[0]: row[1][0] for row in data["outputs"]["rows"]} == {
        name: output["r2"] for name, output in zip("xyz", report.per_output, strict=True)
    }
    assert [chart["name"] for chart in data["errors"]] == ["x", "y", "z"]


def test_drift_sets_the_predictions_beside_the_references(cli):
    def data(line):
        cli.text(f"replay log.csv {line} --html page.html")
        return data_of((cli.folder / "page.html").read_text(encoding="utf-8"))

    cli.write("log.csv", "y,old,new,c,d\n" + "1,0.9,0.1,a,a\n0,0.8,0.2,b,a\n" * 2)
    assert data("--label y --score old --save scores.state")["predictions"] is None
    assert sum(data("--score new")["predictions"]["now"]) == 4
    chart = data("--score new --reference scores.state")["predictions"]
    assert sum(chart["now"][:20]) == sum(chart["reference"][20:]) == 4
    data("--label c --pred c --save classes.state")
    rows = data("--pred d --reference classes.state")["predicted"]["rows"]
    assert {row[0]: [value for value, _ in row[1:]] for row in rows} == {
        "a": [1, 0.5, 0.5],
        "b": [0, 0.5, -0.5],
    }


def test_text_stays_text():
    classes = se.MulticlassMetrics(classes=NAMES)
    groups = shops(classes, np.array(NAMES)[K], MATRIX).result()
    alert = Alert(MARKUP, MARKUP, MONDAY.timestamp(), slice={"shop": MARKUP}, metric="accuracy")
    texts = dict(logs=[MARKUP], rules={MARKUP: MARKUP}, problems=[MARKUP])
    live = live_of(*[alert] * 6, **texts)
    for page in (render(overview_of(groups), live), groups[0].to_html()):
        assert "<b>Zo" not in page
        assert "&lt;b&gt;Zoë" in page


def test_ratios_are_given_with_their_intervals_and_their_base():
    groups, base = shops().result(by="shop"), {"shop": MARKUP}
    page = render(overview_of(groups, relative_to=base))
    assert "<b>Zo" not in page and "The base is shop=&lt;/script&gt;&lt;b&gt;Zoë" in page
    grids = data_of(page)["ratios"]
    assert set(grids) == {"selection_rate", "fpr", "fnr", "precision"}
    rows = {name: cells for name, *cells in grids["fpr"]["rows"]}
    assert set(rows) == set(NAMES[1:])
    own, of_base = (np.mean(P[(Y == 0) & (k == K)] >= 0.5) for k in (2, 0))
    assert [cell[0] for cell in rows["plain"]] == pytest.approx([own / of_base, own, of_base], 1e-4)
    (plain,) = (one for one in se.ratios(groups, base) if one.key["shop"] == "plain")
    low, high, _ = plain.interval("fpr_ratio")
    assert f"<small>{low:.4f} to {high:.4f}</small>" in page  # so it needs no script


def test_the_page_says_why_a_ratio_is_missing(cli):
    cli.write("log.csv", LOG)
    cli.text(f"{REPLAY} --save s")
    for flags, why in {
        "": "fpr_ratio is undefined where the fpr of shop=a is not above 0.",
        "--metrics mcc": "No ratio is given of a total, or of what may be negative: mcc.",
        "--where shop=a": "There is no group to set against shop=a.",
    }.items():
        cli.text(f"show s --relative-to shop=a --html page.html {flags}")
        assert why in (cli.folder / "page.html").read_text(encoding="utf-8")


def test_a_name_without_utf8_is_spelled_out(tmp_path):
    filled(se.ConfusionMatrix(), ["a\udcff"], ["b"]).to_html(tmp_path / "page.html")
    assert "a\\udcff" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_live_page_gives_times_in_its_zone_and_may_leave_the_library_to_its_server():
    live = live_of(Alert("drop", "AUC fell", MONDAY.timestamp()), library_url="plotly.js")
    page = render(overview_of(shops(timezone="Asia/Tokyo").result()), live)
    assert "Start, Asia/Tokyo</small>2024-03-04 09:00:00" in page
    assert data_of(page)["incidents"][0]["start"] == "2024-03-04 09:00:00"
    assert '<script src="plotly.js">' in page and len(page) < 200_000


def test_replay_merge_and_show_write_the_same_page(cli):
    cli.write("log.csv", LOG)
    pages = set()
    for line in (f"{REPLAY} --save s.state", "merge s.state", "show s.state"):
        assert cli.json(f"{line} --html page.html")["rows"]["used"] == 4
        pages.add(re.sub("<time>.*</time>", "", (cli.folder / "page.html").read_text("utf-8")))
    (page,) = pages
    assert "4 of 5" in page and "1 missing label" in page
    cli.text("show s.state --html page.html --metrics mcc,f1")
    assert data_of((cli.folder / "page.html").read_text("utf-8"))["leading"] == ["mcc", "f1"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--html log.csv --save new", "not an HTML page"),
        ("--html s.state --save new", "not an HTML page"),
        ("--html . --save new", "not an HTML page"),
        ("--html nowhere/page.html --save new", "does not exist"),
        ("--html new --save ./new", "both name"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(cli, flags, cause):
    cli.write("log.csv", LOG)
    cli.text(f"{REPLAY} --save s.state")
    before = {path: path.read_bytes() for path in cli.folder.iterdir()}
    assert cause in cli.refusal(f"{REPLAY} {flags}")
    assert {path: path.read_bytes() for path in cli.folder.iterdir()} == before


def test_to_html_writes_what_it_returns_but_not_over_a_state(tmp_path):
    r2 = filled(se.R2(), Y, P)
    assert r2.to_html(tmp_path / "page") == (tmp_path / "page").read_text(encoding="utf-8")
    r2.save(tmp_path / "state")
    with pytest.raises(se.InputError, match="not an HTML page"):
        r2.to_html(tmp_path / "state")


@pytest.fixture
def tab():
    with open_tab() as tab:
        yield tab


def slice_names(tab):
    return tab.locator("#group-grid td.name").all_text_contents()


@pytest.mark.heavy
def test_the_page_works_offline_in_a_browser(tab, tmp_path):
    groups = shops(se.MulticlassMetrics(classes=NAMES), np.array(NAMES)[K], MATRIX)
    path = tmp_path / "page.html"
    groups.to_html(path)
    tab.goto(path.as_uri())
    assert tab.locator(".js-plotly-plot").count() == 5

    tab.click("#group-grid th >> text=Log-loss")
    worst_first = groups.result(by="shop").worst_first("log_loss")
    assert slice_names(tab) == [report.key["shop"] for report in worst_first]
    tab.fill("#group-filter", "ZOË")
    assert slice_names(tab) == [MARKUP]

    for name in NAMES:
        tab.select_option("#class", name)
        assert tab.locator("#scores .legendtext").all_text_contents() == ["the rest", name]
    tab.locator("#trend").hover()
    tab.wait_for_selector("#trend .hoverlayer .legendtext")
    tooltip = tab.locator("#trend .hoverlayer").text_content()
    assert all(name in tooltip for name in NAMES)
    tab.select_option("#time-slice", label=MARKUP)
    assert tab.locator("#trend-legend span").all_text_contents() == [MARKUP, "All rows"]

    tab.set_viewport_size({"width": 360, "height": 700})
    tab.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert (tab.problems, tab.requests) == ([], [path.as_uri()])


@pytest.mark.heavy
def test_the_interval_of_a_thin_pane_does_not_flatten_the_chart(tab, tmp_path):
    days = np.repeat(np.arange(6), [2, *[2000] * 5])
    values = np.append([-500, 500], np.random.default_rng(0).normal(size=10_000))
    groups = filled(
        se.Grouped(se.Distribution(), every="1d"), values, time=MONDAY.timestamp() + DAY * days
    )
    groups.to_html(tmp_path / "page.html")
    tab.goto((tmp_path / "page.html").as_uri() + "#metric=mean")
    low, high = tab.evaluate("document.getElementById('trend').layout.yaxis.range")
    assert -1 < low < 0 < high < 1


@pytest.mark.heavy
def test_the_address_of_a_saved_page_keeps_the_view(tab, tmp_path):
    def view():
        return (
            tab.locator("[aria-pressed=true], th[aria-sort]").all_text_contents(),
            tab.locator("#trend-legend span").all_text_contents(),
            tab.input_value("#group-filter"),
            slice_names(tab),
            tab.evaluate("document.getElementById('trend').layout.xaxis.range"),
        )

    path = tmp_path / "page.html"
    shops().to_html(path)
    tab.goto(path.as_uri())
    opening = view()
    tab.click("#group-grid a >> text=Zoë")
    tab.click("#time-metric-f1")
    box = tab.locator("#trend").bounding_box()
    tab.mouse.move(box["x"] + 300, box["y"] + 100)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 700, box["y"] + 100, steps=5)
    tab.mouse.up()
    tab.wait_for_selector("#unzoom")
    tab.click("#group-view-both")
    tab.click("#group-grid th >> text=Log-loss")
    tab.fill("#group-filter", "&amp; $x")
    chosen, address = view(), tab.url
    assert chosen[:3] == (["F1", "By both", "Log-loss"], [MARKUP, "All rows"], "&amp; $x")
    assert chosen[4] != opening[4]

    tab.reload()
    assert view() == chosen
    tab.locator("#trend").dblclick()
    tab.wait_for_selector("#unzoom", state="detached")
    assert "from=" not in tab.url and view()[4] == opening[4]
    tab.goto(address)
    tab.wait_for_selector("#unzoom")
    assert view() == chosen

    tab.goto(f"{path.as_uri()}#metric=no&slice=[1&sort=-no&table=constructor&from=x&to=y")
    tab.reload()
    assert (view(), tab.problems) == (opening, [])


@pytest.mark.heavy
def test_a_reader_finds_the_worst_slice_on_screen_on_paper_and_in_mail(tab, tmp_path):
    def cut_off():
        return tab.evaluate(
            """[...document.querySelectorAll("td, th, .main-svg")].filter((part) =>
                !part.checkVisibility() || part.getBoundingClientRect().right >
                part.closest(".card").getBoundingClientRect().right).length"""
        )

    names = [f"a-very-long-name-{k}-that-differs-only-in-its-middle" for k in range(600)]
    names, errors = [*names * 2, "de", "delta"], [*rng.normal(size=1200), -9, 8]
    groups = se.Grouped(se.RegressionMetrics(), "shop", every="1d")
    groups.update(np.zeros(1202), errors, by={"shop": names}, time=[MONDAY] * 1202)
    result, path = groups.result(), tmp_path / "page.html"
    metrics = ["bias", *(name for name in result.metrics if name != "bias")]
    path.write_text(render(overview_of(result), metrics=metrics), encoding="utf-8")
    tab.emulate_media(color_scheme="dark")
    tab.goto(path.as_uri())
    opening = slice_names(tab)

    tab.click("#group-grid th >> text=Bias")
    worst_first = [report.key["shop"] for report in result.worst_first("bias")]
    assert slice_names(tab) == worst_first[:15] and worst_first[:2] == ["de", "delta"]
    tab.fill("#group-filter", '"de"')
    assert slice_names(tab) == ["de"]
    tab.click("#group-grid a")
    assert tab.locator("#trend-legend span").first.text_content() == "de"
    assert tab.locator("#trend .xtick").all_text_contents() == ["2024-03-04"]

    tab.fill("#group-filter", "")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert cut_off() == 0
    assert tab.evaluate("document.getElementById('errors').layout.paper_bgcolor") == "#ffffff"
    tab.evaluate("dispatchEvent(new Event('afterprint'))")
    tab.wait_for_function("() => document.querySelector('#errors svg').clientWidth > 1000")
    assert tab.problems == []

    mail = tab.context.browser.new_page(java_script_enabled=False)
    mail.goto(path.as_uri())
    assert slice_names(mail)[:15] == opening and mail.is_hidden("#trend")


@pytest.mark.heavy
def test_ratios_fit_a_phone_and_paper_and_can_be_sorted(tab, tmp_path):
    path, groups = tmp_path / "page.html", shops().result()
    path.write_text(render(overview_of(groups, relative_to={"shop": "plain"})), encoding="utf-8")
    overflow = """Math.max(...[...document.querySelectorAll("#ratios .scroll")].map(
        (holder) => holder.scrollWidth - holder.clientWidth))"""
    tab.set_viewport_size({"width": 375, "height": 800})
    tab.goto(path.as_uri())
    assert tab.evaluate(overflow) == 0
    tab.click("#fpr-ratio-grid th >> text=Ratio")
    others = [one for one in se.ratios(groups, {"shop": "plain"}) if not one.is_base]
    shown = tab.locator("#fpr-ratio-grid td:nth-child(2) span").all_text_contents()
    assert shown == sorted((f"{one['fpr_ratio']:.4f}" for one in others), reverse=True)
    tab.set_viewport_size({"width": 800, "height": 800})
    tab.emulate_media(media="print")
    assert tab.evaluate(overflow) == 0 and tab.problems == []


@pytest.mark.heavy
def test_a_live_page_follows_its_server_and_keeps_the_readers_place(tab):
    served = {"/plotly.js": chart_library()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(served[self.path].encode())

    def serve(overview, alerts, edition):
        own = dict(refresh_seconds=0.2, rules={f"[{edition}]": ""}, library_url="plotly.js")
        live = live_of(*alerts, **own)
        served["/"] = render(overview, live)

    def show(overview, alerts, edition):
        serve(overview, alerts, edition)
        tab.wait_for_selector(f"text=[{edition}]")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            serve(overview_of(shops().blank().result()), [], "first")
            tab.goto(f"http://127.0.0.1:{server.server_port}/")
            for kind, (make, charts) in KINDS.items():
                rows = make().window() if kind.startswith("rolling") else make()
                grouped = isinstance(rows, se.Grouped)
                plain = None if grouped else Overview(rows.report(), None, RowCounts(0, 0))
                show(plain or overview_of(rows.result()), [], kind)
                assert tab.locator(".js-plotly-plot").count() == len(charts), kind

            show(overview_of(shops().result()), [], "calm")
            tab.click("#group-grid th >> text=shop")
            tab.click("#group-grid th >> text=shop")
            tab.fill("#group-filter", "p")
            tab.evaluate("scrollTo(0, 700)")
            place = tab.locator("#groups").bounding_box()["y"]
            more = shops() + shops()
            show(overview_of(more.result()), [Alert("drop", "AUC fell", TIMES[0])] * 3, "alarmed")
            assert tab.locator(".status .incident").count() == 3
            assert tab.locator("#groups").bounding_box()["y"] == pytest.approx(place, abs=1)
            assert slice_names(tab) == ["plain", MARKUP, NAMES[1]]
            assert tab.locator("#group-filter:focus").input_value() == "p"
            assert f"{2 * (K == 2).sum():,}" in tab.inner_text("#group-grid")
            assert tab.problems == [] and tab.is_hidden("#unreachable")
        finally:
            server.shutdown()
    tab.wait_for_selector("#unreachable >> text=The monitor cannot be reached")
