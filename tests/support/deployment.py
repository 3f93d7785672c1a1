"""The files under deploy/ and systemd/, and the programs that check them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"


def run_tool(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    command = [program, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)


def manifests(name):
    return list(yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text()))


def pod_commands(name):
    """The command line of each Deployment in that manifest, with loopback for the pod's address."""
    pods = [each["spec"]["template"]["spec"] for each in manifests(name) if each["kind"] == "Deployment"]
    commands = [each.get("command") or each["args"] for pod in pods for each in pod["containers"]]
    return [[word.replace("$(POD_IP)", "127.0.0.1") for word in command] for command in commands]


def alert_rules():
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard_queries():
    """With Grafana's variables filled in."""
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    return [query.replace("$camera", ".+").replace("$__rate_interval", "5m") for query in queries]
