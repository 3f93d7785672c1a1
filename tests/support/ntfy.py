"""The real ntfy server on loopback."""

import json
import shutil
from urllib.request import urlopen

import pytest

from tests.support.daemons import fetch
from tests.support.rtsp import free_port
from tests.support.site import Process


class Ntfy(Process):
    """As it comes, it takes no attachments."""

    def __init__(self, folder, *options, takes_attachments=False):
        if not shutil.which("ntfy"):
            pytest.skip("needs ntfy on PATH")
        self.listen = f"127.0.0.1:{free_port()}"
        self.url = f"ntfy://{self.listen}/gate"
        (config := folder / "ntfy.yml").touch()
        if takes_attachments:
            options += (f"--base-url=http://{self.listen}", f"--attachment-cache-dir={folder}/attachments")
        command = ["ntfy", "serve", f"--config={config}", f"--listen-http={self.listen}", *options]
        super().__init__(command, folder / "ntfy.log")

    def start(self):
        super().start().wait_for(lambda: fetch(self.listen, "/v1/health")[0] == 200)
        return self

    @property
    def messages(self):
        return list(map(json.loads, fetch(self.listen, "/gate/json?poll=1")[1].splitlines()))

    def attachment(self, place):
        with urlopen(self.messages[place]["attachment"]["url"]) as reply:
            return reply.read()
