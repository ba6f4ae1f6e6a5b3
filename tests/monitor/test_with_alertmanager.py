import json
import socket
import subprocess
import time
from contextlib import suppress

import pandas as pd
import pytest

from streamevals.monitor.client import request

pytestmark = pytest.mark.heavy
RULE = "roc_auc >= 0.8"
CONFIG = """
route: {{receiver: pager, group_by: ["..."], group_wait: 0s, group_interval: 1s}}
receivers: [{{name: pager, webhook_configs: [{{url: "{url}"}}]}}]
"""


def test_an_alert_waits_for_alertmanager_and_is_routed_from_start_to_end(
    cli, start_monitor, sample, endpoint
):
    def write(hours_ago, auc):
        labels, scores = sample(2000, auc)
        rows = {"y": labels, "p": scores, "Shop Name": 'a"b', "t": time.time() - 3600 * hours_ago}
        cli.write(f"logs/{hours_ago}.csv", pd.DataFrame(rows).to_csv(index=False))

    def active():
        with suppress(OSError):
            return json.loads(request(f"http://{address}/api/v2/alerts", 5, 2**20))

    def routed(status):
        return [a for post in endpoint.posts for a in post["alerts"] if a["status"] == status]

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    write(hours_ago=2, auc=0.6)
    line = "logs --label y --score p --time t --save s.state"
    line += f" --webhook http://{address}/api/v2/alerts"
    monitor = start_monitor(line, "--by", "Shop Name", "--alert", RULE)
    monitor.until(lambda: "is not delivered yet" in monitor.log)

    cli.write("alertmanager.yml", CONFIG.format(url=endpoint.url))
    flags = "--config.file=alertmanager.yml --storage.path=data --cluster.listen-address="
    command = ["prometheus-alertmanager", *flags.split(), f"--web.listen-address={address}"]
    with subprocess.Popen(command) as server:
        try:
            wanted = {"alertname": RULE, "job": "streamevals", "scope": "slice", "shop_name": 'a"b'}
            (alert,) = monitor.until(lambda: [a for a in routed("firing") if a["labels"] == wanted])
            assert "roc_auc is 0." in alert["annotations"]["summary"]
            write(hours_ago=1, auc=0.95)
            monitor.until(lambda: wanted in [a["labels"] for a in routed("resolved")])
            monitor.until(lambda: active() == [])
        finally:
            server.terminate()
