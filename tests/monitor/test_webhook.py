import threading
import time

import pytest

from streamevals.monitor import webhook
from streamevals.monitor.webhook import Webhook
from tests.monitor.conftest import eventually


def event(incident, status="firing"):
    message = "shop=<!channel>: bad"
    return {
        "id": f"{incident}-{status}",
        "incident": incident,
        "status": status,
        "message": message,
    }


@pytest.fixture
def offer(endpoint, monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES", (0.01,))
    hook = Webhook(endpoint.url)
    yield lambda *events: hook.offer(events, ()) or hook
    hook.close()


@pytest.mark.parametrize("answers", [[], [500, 429], [503] * 9, [404], [302]])
def test_an_alert_is_tried_until_it_is_taken(endpoint, offer, caplog, answers):
    endpoint.answers += answers
    hook = offer(event("a"))
    eventually(lambda: hook.delivered)
    assert (endpoint.paths, hook.failures) == (["/secret"] * (len(answers) + 1), len(answers))
    assert endpoint.posts[0] == event("a") | {"text": "FIRING: shop=&lt;!channel&gt;: bad"}
    assert "secret" not in caplog.text and hook.error is None


def test_one_that_is_refused_holds_up_only_its_own_incident(endpoint, offer):
    endpoint.answers += [400]
    hook = offer(event("a"), event("a", "resolved"), event("b"))
    eventually(lambda: len(hook.delivered) == 3)
    assert [post["id"] for post in endpoint.posts] == [
        "a-firing",
        "b-firing",
        "a-firing",
        "a-resolved",
    ]


def test_retry_after_is_obeyed(endpoint, offer):
    times = []

    def busy(handler):
        times.append(time.monotonic())
        handler.send_response(429)
        handler.send_header("Retry-After", "1")
        handler.end_headers()

    endpoint.answers += [busy]
    hook = offer(event("a"))
    eventually(lambda: times), offer(event("a"), event("b"))
    eventually(lambda: hook.delivered)
    assert time.monotonic() - times[0] >= 1


def test_a_receiver_that_hangs_is_tried_again(endpoint, offer, monkeypatch):
    release, retried = threading.Event(), threading.Event()
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    endpoint.answers += [lambda _: release.wait(30), lambda _: retried.set()]
    offer(event("a"))
    assert retried.wait(30)
    release.set()
