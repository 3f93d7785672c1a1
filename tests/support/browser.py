"""Headless Chromium, and the real `view` command for it to look at."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage"
)


@contextmanager
def chromium():
    from selenium import webdriver

    browser, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium refuses to start its sandbox as root.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def set_screen(session, width, height, is_phone=False):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone}
    session.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@contextmanager
def viewing(*arguments, listen="127.0.0.1:0", program=(sys.executable, "-m", "edge_summarizer"), env=None):
    """Yields the link that `view` prints."""
    command = [*program, "view", *arguments, "--listen", listen]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            lines = []
            while not (lines and (link := re.search(r"http://\S+", lines[-1]))):
                lines.append(process.stderr.readline())
                assert lines[-1], lines
            yield link[0]
        finally:
            process.terminate()
