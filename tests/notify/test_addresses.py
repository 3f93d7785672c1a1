"""One address at a time: what counts as sent, what is tried again, and what is given up."""

import base64
import email
import json
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import apprise
import pytest
import requests
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from edge_summarizer.notify.addresses import Destination, Notification, SendResult
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.schema import MOST_WAITING
from edge_summarizer.notify.sender import Sender
from edge_summarizer.notify.state import AlertState
from tests.support.alerts import noisy_jpeg
from tests.support.keyframes import make_jpeg
from tests.support.ntfy import Ntfy
from tests.support.site import MailServer

JPEG = make_jpeg(1)
CARD = Notification("gate: person", "A person came into view.", JPEG)


class Server(ThreadingHTTPServer):
    """Takes any POST. `status_for` is given the body, and `taken` has the bodies that got 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.at, self.taken, self.status_for = f"127.0.0.1:{self.server_port}", [], lambda body: 200
        self.answer = b"{}"

    def handle_error(self, *arguments):
        """A client may give up waiting."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if (status := self.server.status_for(body)) == 200:
            self.server.taken.append(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.server.answer)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(apprise.NotifyBase, "throttle", lambda *_, **__: None)
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def state(tmp_path):
    with closing(AlertState(tmp_path)) as state:
        yield state


class Queue:
    """A sender on a simulated clock."""

    def __init__(self, url, state):
        self.now_seconds, self.state = 0, state
        self.sender = Sender(Destination(url, "to"), state, self._compose)

    def add(self, text):
        self.now_seconds += 1
        self.state.add(self.sender.address.key, Alert("subjects", "", "", 0, text, self.now_seconds, 0))
        self.spend(0)

    def spend(self, seconds):
        self.now_seconds += seconds
        while self.sender.send_next(lambda: self.now_seconds):
            pass

    def _compose(self, alerts):
        return Notification("title", " ".join(each.text for each in alerts), JPEG)


@pytest.mark.parametrize(
    ("status", "is_retried"), [(408, True), (429, True), (500, True), (503, True), (400, False), (403, False)]
)
def test_only_what_can_pass_is_tried_again_and_a_refusal_blocks_nothing(
    server, state, status, is_retried, caplog
):
    queue = Queue(f"json://{server.at}", state)
    server.status_for = lambda body: status
    queue.add("first")
    server.status_for = lambda body: 200
    queue.add("second")
    assert [json.loads(body)["message"] for body in server.taken] == ["first"] * is_retried + ["second"]
    assert f"HTTP status {status}" in caplog.text
    assert (queue.sender.refused, state.counts()) == (not is_retried, {})


def test_a_dead_address_is_tried_less_and_less_often(state):
    queue = Queue("json://127.0.0.1:1", state)
    queue.add("first")
    for _ in range(3600):
        queue.spend(1)
    assert queue.sender.failures == 14


@pytest.mark.parametrize("status", [400, 502])
def test_a_chat_that_fails_neither_repeats_nor_delays_the_others_alerts(server, state, monkeypatch, status):
    def got(chat):
        return [
            text
            for body in server.taken
            for text in ("first", "second")
            if chat in body and text.encode() in body
        ]

    monkeypatch.setattr(NotifyTelegram, "notify_url", f"http://{server.at}/bot")
    queue = Queue("tgram://123456789:abcdefg_hijklmnop/100111/100222", state)
    server.status_for = lambda body: status if b"100222" in body else 200
    queue.add("first")
    queue.add("second")
    queue.spend(1000)
    assert (got(b"100111"), got(b"100222")) == (["first", "second"], [])
    server.status_for = lambda body: 200
    queue.spend(1000)
    assert got(b"100111") == ["first", "second"]
    assert sorted(got(b"100222")) == (["first", "second"] if status == 502 else [])
    assert state.counts() == {}


def test_a_slow_send_outlasts_apprises_own_time_limit(server, monkeypatch):
    monkeypatch.setattr(apprise.AppriseAsset, "_service_timeout", 0.01)
    server.status_for = lambda body: time.sleep(0.5) or 200
    assert Destination(f"json://{server.at}", "to").send(CARD) == SendResult()


def test_a_picture_that_takes_too_long_gives_way_to_the_text(server):
    is_over = threading.Event()
    server.status_for = lambda body: 200 if b"base64" not in body else is_over.wait() and 500
    outcome = Destination(f"json://{server.at}", "to", timeout_seconds=1).send(CARD)
    is_over.set()
    assert (outcome.problem, len(server.taken)) == (None, 1) and "did not answer" in outcome.remark


def test_every_piece_of_a_split_message_is_sent(server):
    address = Destination(f"json://{server.at}?overflow=split", "to")
    assert address.send(Notification("title", "word " * 10_000)) == SendResult()
    assert sum(json.loads(body)["message"].count("word") for body in server.taken) == 10_000


@pytest.mark.parametrize(
    "url",
    [
        "form://127.0.0.1/hook",
        "apprise://127.0.0.1/token",
        "mailgun://site@example.com/key/owner@example.com",
        "ses://site@example.com/T1JJ3TD4JD/TIiajkdnlazk7FQ/us-west-2/owner@example.com",
        f"pbul://{'a' * 32}",
        "mastodon://token@127.0.0.1",
        "matrix://token@127.0.0.1/!room:example.com?discovery=no&e2ee=no",
    ],
)
def test_a_service_that_needs_a_file_gets_the_picture(server, monkeypatch, url):
    """Whatever host the service has, the request goes to our server, whose answer suits them all."""
    request = requests.Session.request
    monkeypatch.setattr(
        requests.Session,
        "request",
        lambda self, method, url, **rest: request(self, "POST", f"http://{server.at}", **rest),
    )
    names = ("id", "file_name", "file_url", "content_uri", "user_id", "device_id", "access_token", "event_id")
    answer = {"room_id": "!room:example.com", "file_type": "image/jpeg", "upload_url": f"http://{server.at}"}
    server.answer = json.dumps(dict.fromkeys(names, "1") | answer).encode()
    assert Destination(url, "to").send(CARD) == SendResult()
    if url.startswith("ses"):
        mail = email.message_from_bytes(base64.b64decode(parse_qs(server.taken[0])[b"RawMessage.Data"][0]))
        assert JPEG in [part.get_payload(decode=True) for part in mail.walk()]
    else:
        assert any(JPEG in body for body in server.taken)


@pytest.mark.parametrize("url", ["gotify://{}/token", "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"])
def test_a_service_that_drops_the_picture_is_found_out(server, monkeypatch, url):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{server.at}")
    server.answer = b"ok"
    assert Destination(url.format(server.at), "to").send(CARD) == SendResult(
        remark="this kind of address takes none"
    )
    assert len(server.taken) == 1


def test_ntfy_gets_the_picture_or_else_the_text_and_we_say_why(tmp_path):
    with Ntfy(tmp_path) as ntfy:
        outcome = Destination(ntfy.url, "to").send(CARD)
        assert outcome.problem is None and "attachment-cache-dir" in outcome.remark
        assert [(each["title"], each["message"]) for each in ntfy.messages] == [(CARD.title, CARD.body)]
    with Ntfy(tmp_path, "--attachment-file-size-limit=10k", takes_attachments=True) as ntfy:
        address = Destination(ntfy.url, "to")
        assert address.send(CARD) == SendResult() and ntfy.attachment(0) == JPEG
        outcome = address.send(Notification("large", "text", noisy_jpeg((200, 200))))
        assert outcome.problem is None and "limit" in outcome.remark
        assert [each["title"] for each in ntfy.messages] == [CARD.title, "large"]


@pytest.mark.parametrize("letter", ["x", "\N{THAI CHARACTER PO PLA}"])
def test_a_summary_that_is_too_long_for_ntfy_is_cut_and_not_lost(tmp_path, letter):
    with Ntfy(tmp_path) as ntfy:
        assert Destination(ntfy.url, "to").send(Notification(letter * 900, letter * 5000)) == SendResult()
        assert ntfy.messages[0]["message"].startswith(letter * 500)


def test_ntfys_rate_limit_is_waited_out(tmp_path):
    with Ntfy(tmp_path, "--visitor-message-daily-limit=1") as ntfy:
        address, text = Destination(ntfy.url, "to"), Notification("title", "text")
        assert address.send(text) == SendResult()
        assert address.send(text) == SendResult("the server answered with HTTP status 429", is_temporary=True)


@pytest.mark.parametrize(("answer", "is_temporary"), [("451 Try later", True), ("554 Refused", False)])
def test_a_mail_servers_answer_decides_whether_to_try_again(answer, is_temporary):
    class Refusing(MailServer):
        async def handle_DATA(self, *arguments):
            return answer

    with Refusing() as mail:
        outcome = Destination(mail.url, "to").send(CARD)
    assert outcome == SendResult(f"the mail server answered with code {answer[:3]}", is_temporary)


def test_a_dead_addresss_queue_is_bounded_and_expires_by_running_time(state):
    with state.transaction():
        for number in range(MOST_WAITING + 5):
            state.add("dead", Alert("subjects", "", "", 0, str(number), number, 0))
    assert [each.text for each in state.alerts(state.due("dead", 0)).values()][:1] == ["5"]
    assert state.expire(60, longest_seconds=100) == 0
    state.add("dead", Alert("subjects", "", "", 0, "late", 0, 0))
    state.expire(60, longest_seconds=100)
    assert (state.counts(), state.dropped["dead"]) == ({"dead": 1}, MOST_WAITING + 5)
