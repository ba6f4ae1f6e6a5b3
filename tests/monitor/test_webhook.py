import threading

import pytest

from streamevals.monitor import webhook
from streamevals.monitor.webhook import Webhook

EVENT = {"status": "firing", "message": "shop=<!channel>: bad"}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES", (0, 0))


@pytest.mark.parametrize(
    ("answers", "tries", "failures"),
    [([], 1, 0), ([500, 429], 3, 0), ([500] * 9, 3, 1), ([404], 1, 1), ([302], 1, 1)],
)
def test_retries_are_bounded(endpoint, caplog, answers, tries, failures):
    endpoint.answers += answers
    hook = Webhook(endpoint.url)
    hook.send(EVENT)
    hook.close()
    assert (endpoint.paths, hook.failures) == (["/secret"] * tries, failures)
    assert endpoint.posts[0] == EVENT | {"text": "FIRING: shop=&lt;!channel&gt;: bad"}
    assert "secret" not in caplog.text


def test_a_receiver_that_hangs_is_tried_again(endpoint, monkeypatch):
    release, retried = threading.Event(), threading.Event()
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    endpoint.answers += [lambda _: release.wait(30), lambda _: retried.set()]
    hook = Webhook(endpoint.url)
    hook.send(EVENT)
    assert retried.wait(30)
    release.set()
    hook.close()
