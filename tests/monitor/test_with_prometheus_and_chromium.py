import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from streamevals.monitor.client import request

pytestmark = pytest.mark.heavy
EXAMPLE = Path(__file__).parents[2] / "examples" / "prometheus"
ODD = '<img src=x>"\\'


def write_rows(cli, name, rows, hours_ago):
    when, cell = time.time() - 3600 * hours_ago, ODD.replace('"', '""')
    lines = "".join(f'{y},{p},"{cell}",{when}\n' for y, p in zip(*rows, strict=True))
    cli.write(f"logs/{name}", f"y,p,Shop Name,t\n{lines}")


@pytest.fixture
def monitor(start_monitor):
    line = "logs --label y --score p --time t --save s.state"
    return start_monitor(line, "--by", "Shop Name", "--alert", "roc_auc >= 0.9")


def test_promtool_passes_the_example():
    for command in (["check", "config", "prometheus.yml"], ["test", "rules", "rules_test.yml"]):
        done = subprocess.run(["promtool", *command], cwd=EXAMPLE, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_scrapes_it_and_raises_the_example_alert(cli, monitor, sample):
    write_rows(cli, "a.csv", sample(2000, 0.6), hours_ago=2)
    auc = monitor.report_of(2000)["overall"]["metrics"]["roc_auc"]
    text = monitor.get("/metrics").body
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr

    shutil.copy(EXAMPLE / "rules.yml", cli.folder)
    config = (EXAMPLE / "prometheus.yml").read_text()
    cli.write("prometheus.yml", config.replace("9464", str(monitor.port)).replace("30s", "1s"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        with suppress(OSError):
            answer = request(f"http://{address}/api/v1/query?query={quote(expression)}", 5, 2**20)
            return json.loads(answer)["data"]["result"]

    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    with subprocess.Popen(["prometheus", *flags, f"--web.listen-address={address}"]) as server:
        try:
            (found,) = monitor.until(
                lambda: query('streamevals_roc_auc{window="all",scope="slice"}')
            )
            assert (found["metric"]["shop_name"], float(found["value"][1])) == (ODD, auc)
            assert monitor.until(
                lambda: query('ALERTS{alertname="ModelAlert",alertstate="firing"}')
            )
        finally:
            server.terminate()


def test_chromium_shows_new_rows_and_alerts_with_no_reload(cli, monitor, sample):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(monitor.url)
        expect(page.locator("body")).to_contain_text("none yet")
        write_rows(cli, "a.csv", sample(2000, 0.6), hours_ago=2)
        expect(page.locator(".status .place")).to_have_text(f"Shop Name={ODD}", timeout=30_000)
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        assert (errors, page.locator("img").count()) == ([], 0)
