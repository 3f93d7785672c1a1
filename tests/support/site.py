"""A site on loopback: cameras' outboxes, the real `notify`, a real Mosquitto, a webhook and a mail server."""

import base64
import email.policy
import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import paho.mqtt.client as mqtt
import pytest
import yaml
from aiosmtpd.controller import Controller

from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.outbox import Outbox
from tests.support.daemons import COMMAND, fetch
from tests.support.deployment import DEPLOY, run_tool
from tests.support.keyframes import wait_for
from tests.support.rtsp import free_port, is_listening


class Process:
    """Can be killed and started again. What it prints goes to one log."""

    def __init__(self, command, log_path, env=None):
        self._command, self._log_path, self._env = list(map(str, command)), log_path, os.environ | (env or {})

    def start(self):
        with self._log_path.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for(self, condition, timeout_s=90):
        try:
            return wait_for(lambda: condition() or self._fail_if_ended(), timeout_s)
        except AssertionError as error:
            error.add_note(self.log)
            raise

    def _fail_if_ended(self):
        assert self.process.poll() is None, "it has ended"

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()


class Mosquitto(Process):
    """By default it is open, and keeps nothing on disk. `settings` has PORT for its port."""

    def __init__(self, folder, settings="listener PORT 127.0.0.1\nallow_anonymous true"):
        if not shutil.which("mosquitto"):
            pytest.skip("needs mosquitto on PATH")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        path = folder / "mosquitto.conf"
        # As root, it would change to a user who cannot read the folder.
        path.write_text(f"user root\n{settings.replace('PORT', str(self.port))}\n")
        super().__init__(["mosquitto", "-c", path], folder / "mosquitto.log")

    def start(self):
        super().start().wait_for(lambda: is_listening(self.port))
        return self


def shipped_mosquitto(folder):
    """deploy/mosquitto, with its files in the folder. Each user's password is in USER.password."""
    (folder / "certs").mkdir()
    made = run_tool(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=broker"),
        *("-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", folder / "certs/broker.key", "-out", folder / "certs/broker.crt"),
    )
    assert made.returncode == 0, made.stdout
    (passwords := folder / "edge-summarizer.passwd").touch()
    for user in ("farm", "office"):
        (folder / f"{user}.password").write_text(f"SECRET of {user}\n")
        assert run_tool("mosquitto_passwd", "-b", passwords, user, f"SECRET of {user}").returncode == 0
    (folder / "edge-summarizer.acl").write_text((DEPLOY / "mosquitto/edge-summarizer.acl").read_text())
    settings = (DEPLOY / "mosquitto/edge-summarizer.conf").read_text()
    settings = settings.replace("/etc/mosquitto", str(folder)).replace("8883", "PORT 127.0.0.1")
    return Mosquitto(folder, settings)


class Notify(Process):
    def __init__(self, folder, env=None, **settings):
        folder.mkdir(exist_ok=True)
        self.listen, self.path = f"127.0.0.1:{free_port()}", folder / "notify.yaml"
        settings = {"state_dir": "state-of-notify", "metrics": {"listen": self.listen}} | settings
        self.path.write_text(yaml.safe_dump(settings, allow_unicode=True))
        super().__init__([*COMMAND, "notify", self.path], folder / "notify.log", env)

    @property
    def metrics(self):
        return fetch(self.listen, "/metrics")[1]

    def wait_for_cameras(self, count=1):
        def heard():
            lines = self.metrics.splitlines()
            return sum("_camera_heard{" in line and line.endswith(" 1.0") for line in lines)

        self.wait_for(lambda: heard() == count)


@contextmanager
def running_camera(folder, name="gate", zones=(), lines=(), **sections):
    """An outbox that reports as a daemon does. Its `health` holds the arguments of those reports."""
    select = {"zones": {zone: [[0, 0], [1, 0], [1, 1]] for zone in zones}} if zones else {}
    select |= {"lines": {line: [[0, 0.5], [1, 0.5]] for line in lines}}
    config = Config(camera={"url": "unused", "name": name}, state_dir=folder, select=select, **sections)
    with Outbox(config) as outbox:
        outbox.health, done = {"camera_up": True, "frozen": False, "activity": False}, threading.Event()
        outbox.report(**outbox.health)

        def report():
            while not done.wait(0.5):
                outbox.report(**outbox.health)

        (thread := threading.Thread(target=report)).start()
        try:
            yield outbox
        finally:
            done.set()
            thread.join()


class Webhook(ThreadingHTTPServer):
    """Takes what Apprise's json:// sends, while `status` is 200 and `is_answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"json://127.0.0.1:{self.server_port}/hook"
        self.posts, self.tries, self.status, self.is_answering = [], 0, 200, threading.Event()
        self.is_answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    @property
    def titles(self):
        return [post["title"] for post in self.posts]

    def jpeg(self, place):
        return base64.b64decode(self.posts[place]["attachments"][0]["base64"])

    def handle_error(self, *arguments):
        """Its clients get killed."""

    def __exit__(self, *exception):
        self.is_answering.set()
        self.shutdown()
        self.server_close()


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tries += 1
        self.server.is_answering.wait()
        if (status := self.server.status) == 200:
            self.server.posts.append(post)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class MailServer(ExitStack):
    def __init__(self):
        super().__init__()
        self.mails, port = [], free_port()
        self.url = (
            f"mailto://127.0.0.1:{port}?from=site@example.com&to=owner@example.com&mode=insecure&format=html"
        )
        controller = Controller(
            self, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60
        )
        controller.start()
        self.callback(controller.stop)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


class Listener(ExitStack):
    """Hears all that goes through an open broker. `last` is the latest payload of each topic."""

    def __init__(self, broker):
        super().__init__()
        self.heard, self.last, is_subscribed = [], {}, threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_subscribe = lambda *_: is_subscribed.set()
        self.client.on_message = self._on_message
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        self.callback(self.client.loop_stop)
        self.callback(self.client.disconnect)
        assert is_subscribed.wait(60)

    def _on_message(self, client, data, message):
        self.heard.append((message.topic, message.payload))
        self.last = self.last | {message.topic: message.payload}
