"""The half of systemd_boot that runs inside the booted machine: two cameras, from install to upgrade."""

import html
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from edge_summarizer.store.index import read_index
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, scripts, write_video
from tests.support.daemons import fetch
from tests.support.deployment import DEPLOY, alert_rules, dashboard_queries
from tests.support.rtsp import MediaMtx, Publisher
from tests.support.site import Process, Webhook

CONFIGS = Path("/etc/edge-summarizer")
PASSWORD = "boot check/#1"
PROMETHEUS = "127.0.0.1:9090"
VIEW = "127.0.0.1:8080"
# Fine-tuning needs 30 visits.
BUSY_SECONDS = 480
# The machine has no Docker. This runs what follows the image, as the user and with the mount asked for.
DOCKER = """\
#!/bin/sh -e
[ "$1" = run ] || exit 0
while [ "$1" != tritonserver ]; do
    case $1 in
    --user=*) user=${1#*=} ;;
    --mount=*) ln -sfn "$(echo "$1" | sed 's/.*source=//; s/,.*//')" /models ;;
    esac
    shift
done
PATH=/opt/triton/bin:$PATH exec setpriv --reuid="${user%:*}" --regid="${user#*:}" --clear-groups "$@"
"""


def sh(command, check=True):
    environment = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/mnt/wheels"}
    result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert not (check and result.returncode), f"{command}\n{result.stdout}{result.stderr}"
    return (result.stdout + result.stderr).strip()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return result


@dataclass
class Camera:
    name: str
    offset: int

    def __post_init__(self):
        self.unit = f"edge-summarizer@{self.name}"
        self.listen = f"127.0.0.1:{9555 + self.offset}"
        self.state = Path("/var/lib/edge-summarizer", self.name)

    def configure(self, server=None, **camera):
        config = {
            "camera": camera,
            "model": {"backbone": "resnet18", "weights": "/mnt/resnet18.safetensors", "server": server},
            "metrics": {"listen": self.listen},
            "finetune": {"idle_seconds": 15},
        }
        (CONFIGS / f"{self.name}.yaml").write_text(yaml.safe_dump(config))

    def show(self, name):
        return sh(f"systemctl show --value --property={name} {self.unit}")

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(self.listen, "/metrics")[1])
        samples = (s for family in families for s in family.samples if s.name == f"edge_summarizer_{name}")
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def keyframes(self):
        with read_index(self.state) as index:
            return [tuple(row) for row in index.execute("SELECT series, sequence FROM keyframes ORDER BY id")]


GATE, YARD, BAD = Camera("gate", 0), Camera("yard", 10), Camera("bad", 20)
running = ExitStack()
scratch = Path(tempfile.mkdtemp())


def start(*command):
    process = running.enter_context(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    )
    running.callback(process.terminate)


def install_script(option="", kind="cpu"):
    """Its environment is made beforehand, so that it can borrow the libraries."""
    venv = Path("/opt/edge-summarizer", kind)
    sh(f"python3 -m venv {venv}")
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("/mnt/packages\n")
    sh(f"{DEPLOY}/install.sh {option}")
    assert (packages / "edge_summarizer").is_dir()


def install():
    install_script()
    sh("cp -r /mnt/cache /var/cache/edge-summarizer && chown -R edge-summarizer: /var/cache/edge-summarizer")
    return sh("systemctl --version").splitlines()[0]


def readiness():
    visits = [
        ScriptedVisit(kind, start, leftward=bool(start % 3))
        for start, kind in zip(
            range(4, BUSY_SECONDS - 12, 13), ["person", "dog", "person", "cyclist"] * 9, strict=False
        )
    ]
    busy = write_video(Scene(Script(BUSY_SECONDS, visits)), scratch / "busy.ts", fps=5)
    quiet = write_video(Scene(scripts.quiet(20)), scratch / "quiet.ts", fps=5)
    guarded = running.enter_context(MediaMtx(scratch, logins={"viewer": PASSWORD}))
    public = running.enter_context(MediaMtx(scratch))
    GATE.configure(url=guarded.url(), username="viewer")
    YARD.configure(url=public.url())
    (CONFIGS / "gate.password").touch(0o600)
    (CONFIGS / "gate.password").write_text(PASSWORD + "\n")
    began = time.monotonic()
    sh(f"systemctl enable --now {GATE.unit} {YARD.unit}")
    seconds = time.monotonic() - began
    for camera in (GATE, YARD):
        assert fetch(camera.listen, "/readyz")[0] == fetch(camera.listen, "/healthz")[0] == 200
        assert psutil.Process(int(camera.show("MainPID"))).username() == "edge-summarizer"
    running.enter_context(Publisher([busy] + [quiet] * 100, guarded.url()))
    running.enter_context(Publisher(quiet, public.url()))
    return (
        f"both ready after {seconds:.0f} s, with the backbone still to prepare and their cameras still down"
    )


def credential():
    wait_for(lambda: GATE.metric("keyframes_total") and YARD.metric("keyframes_total"))
    assert PASSWORD not in sh("journalctl") + sh(f"systemctl show {GATE.unit}")
    return "keyframes from a camera with a root-only password file, and from one with none"


def alert():
    folder, unit = Path("/etc/edge-summarizer-notify"), "edge-summarizer-notify"
    hook = running.enter_context(Webhook())
    (folder / "notify.yaml").write_text("rules: [{to_file: addresses, kinds: person}]\n")
    (folder / "addresses").touch(0o600)
    (folder / "addresses").write_text(hook.url)
    wait_for(lambda: GATE.metric("keyframes_total"))
    assert "camera gate: up" in sh("edge-summarizer-admin notify --test")
    sh(f"systemctl enable --now {unit}")
    post = wait_for(lambda: next((each for each in hook.posts[1:] if each["attachments"]), None))
    assert post["title"].startswith("gate: ") and hook.jpeg(hook.posts.index(post)).startswith(b"\xff\xd8")
    assert sh(f"edge-summarizer arm home --config {folder}/notify.yaml") == "home"
    wait_for(lambda: "The mode was set to home" in sh(f"journalctl --unit={unit}"))
    assert sh(f"systemctl show --value --property=NRestarts {unit}") == "0"
    return f"{post['title']!r} reached a webhook with its picture, through both units. `arm` set the mode"


def shared_model():
    def mapped(camera):
        lines = Path(f"/proc/{camera.show('MainPID')}/maps").read_text().splitlines()
        return {line.split(maxsplit=5)[-1] for line in lines if "model.tensors" in line}

    assert mapped(GATE) and mapped(YARD) == mapped(GATE)
    return f"both map {' and '.join(sorted(mapped(GATE)))}"


def bad_config():
    BAD.configure(url="rtsp://127.0.0.1:1/", transprot="tcp")
    sh(f"systemctl start {BAD.unit}", check=False)
    time.sleep(15)  # longer than RestartSec
    assert [BAD.show(name) for name in ("ActiveState", "ExecMainStatus", "NRestarts")] == [
        "failed",
        "78",
        "0",
    ]
    return sh(f"journalctl --unit={BAD.unit} --output=cat | grep Error:")


def admin_check():
    report = sh("edge-summarizer-admin check gate --seconds 2")
    assert "Preparing" not in report
    assert (GATE.state / "gate-snapshot.jpg").owner() == "edge-summarizer"
    return next(line for line in report.splitlines() if line.startswith("Keeps up"))


def watchdog():
    frozen = YARD.show("MainPID")
    os.kill(int(frozen), signal.SIGSTOP)
    began = time.monotonic()
    wait_for(lambda: YARD.show("MainPID") != frozen and YARD.show("ActiveState") == "active")
    journal = sh(f"journalctl --unit={YARD.unit}")
    assert "Watchdog timeout" in journal and "most recent call first" in journal
    assert GATE.show("NRestarts") == "0"
    return f"a stopped daemon was replaced after {time.monotonic() - began:.0f} s"


def view_by_a_member():
    sh("useradd --groups edge-summarizer member && useradd outsider")
    as_member = "setpriv --reuid=member --regid=member --init-groups env -i"
    command = [*as_member.split(), "/usr/local/bin/edge-summarizer", "view", GATE.state, YARD.state]
    view = running.enter_context(Process([*command, "--listen", VIEW], scratch / "view.log"))
    token = view.wait_for(lambda: re.search(r"token=[\w-]+", view.log))[0]
    page = wait_for(lambda: fetch(VIEW, f"/?{token}")[1])
    assert "gate" in page and "yard" in page
    picture = next(GATE.state.glob("pictures/*/*.jpg"))
    sh(f"{as_member} wc -c {picture}")
    source = html.unescape(re.search(r'<img[^>]* src="(/[^"]+\.jpg[^"]*)"', page)[1])
    with urlopen(f"http://{VIEW}{source}&{token}") as reply:
        assert reply.read(2) == b"\xff\xd8"
    for user, path in (("outsider", picture), ("member", CONFIGS / "gate.yaml")):
        assert "Permission denied" in sh(f"runuser -u {user} -- wc -c {path}", check=False)
    return "a member gets the page and pictures but no config, and an outsider no picture"


def fine_tuning():
    priorities = set()

    def outcome():
        for child in psutil.Process(int(GATE.show("MainPID"))).children():
            try:
                oom_score = int(Path(f"/proc/{child.pid}/oom_score_adj").read_text())
                priorities.add((child.nice(), os.sched_getscheduler(child.pid), oom_score > 0))
            except (OSError, psutil.NoSuchProcess):
                pass
        assert not GATE.metric("finetune_runs_total", outcome="failed")
        return [name for name in ("accepted", "rejected") if GATE.metric("finetune_runs_total", outcome=name)]

    outcomes = wait_for(outcome, seconds=BUSY_SECONDS + 900)
    assert (19, os.SCHED_IDLE, True) in priorities, priorities
    return f"{outcomes[0]}, by a trainer at nice 19 and SCHED_IDLE"


def prometheus():
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["scrape_configs"][0]["static_configs"][0]["targets"] += [YARD.listen, BAD.listen]
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    (scratch / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = {"config.file": scratch / "prometheus.yml", "storage.tsdb.path": scratch / "tsdb"}
    start("prometheus", f"--web.listen-address={PROMETHEUS}", *(f"--{k}={v}" for k, v in options.items()))

    def ask(path):
        status, text = fetch(PROMETHEUS, f"/api/v1/{path}")
        return json.loads(text)["data"] if status == 200 else {}

    def query(expression):
        return ask(f"query?query={quote(expression)}").get("result")

    (alert,) = wait_for(lambda: query('ALERTS{alertstate="firing"}'), seconds=240)
    assert (alert["metric"]["alertname"], alert["metric"]["instance"]) == ("EdgeSummarizerDown", BAD.listen)
    assert [rule["health"] for rule in ask("rules")["groups"][0]["rules"]] == ["ok"] * len(alert_rules())
    assert not (empty := [expression for expression in dashboard_queries() if not query(expression)]), empty
    return f"all {len(dashboard_queries())} dashboard queries have data; only the daemon that is down alerts"


def upgrade():
    def tuning():
        return GATE.metric("policy_version"), sh("edge-summarizer-admin policy gate")

    process, keyframes, tuned = GATE.show("MainPID"), GATE.keyframes(), tuning()
    stopped = BAD.show("ActiveState")
    sh(f"{DEPLOY}/install.sh")
    assert GATE.show("MainPID") not in (process, "0") and BAD.show("ActiveState") == stopped
    wait_for(lambda: len(GATE.keyframes()) > len(keyframes))
    series, sequence = keyframes[-1]
    assert GATE.keyframes()[: len(keyframes) + 1] == [*keyframes, (series, sequence + 1)]
    assert tuning() == tuned
    return f"the series goes on at {sequence + 1}, with policy {tuned[0]:.0f} and its history:\n{tuned[1]}"


def model_server():
    unit, path = "edge-summarizer-triton", CONFIGS / "yard.yaml"
    sh(f"{DEPLOY.parent}/.ci/install-triton /opt/triton")
    Path("/usr/local/bin/docker").write_text(DOCKER)
    Path("/etc/systemd/system/docker.service").write_text("[Service]\nExecStart=sleep infinity\n")
    sh("chmod +x /usr/local/bin/docker && systemctl daemon-reload")
    YARD.configure(server="127.0.0.1:8001", **yaml.safe_load(path.read_text())["camera"])
    sh("edge-summarizer-admin prepare yard --triton /var/cache/edge-summarizer/triton")
    sh(f"systemctl restart {YARD.unit}")
    wait_for(lambda: "but the model server" in YARD.show("StatusText"))
    assert fetch(YARD.listen, "/healthz")[0] == 503
    sh(f"systemctl enable --now {unit}")
    wait_for(lambda: YARD.metric("model_server_up"), seconds=300)
    first = sh(f"systemctl show --value --property=MainPID {unit}")
    sh(f"{DEPLOY}/install.sh")
    assert sh(f"systemctl show --value --property=MainPID {unit}") not in (first, "0")
    wait_for(lambda: YARD.metric("model_server_up"), seconds=300)
    return "a camera waited on its CPU, took up the unit's server, and did so again after an upgrade"


def gpu_drop_in():
    for option, private_devices in (("--gpu", "no"), ("", "no"), ("--no-gpu", "yes")):
        install_script(option, "cpu" if option == "--no-gpu" else "gpu")
        assert (YARD.show("PrivateDevices"), YARD.show("ActiveState")) == (private_devices, "active")
    return "added, kept by an upgrade and removed; the unit starts with it on a host with no GPU"


def clean_stop():
    began = time.monotonic()
    sh(f"systemctl stop {GATE.unit} {YARD.unit}")
    assert GATE.show("Result") == YARD.show("Result") == "success"
    return f"both in {time.monotonic() - began:.1f} s"


def passes(check):
    try:
        print(f"ok      {check.__name__}: {check()}")
    except Exception:
        print(f"FAILED  {check.__name__}\n{traceback.format_exc()}")
        return False
    return True


def main():
    checks = [credential, alert, shared_model, bad_config, admin_check, watchdog, view_by_a_member]
    checks += [fine_tuning, prometheus, upgrade, model_server, gpu_drop_in, clean_stop]
    if names := os.environ["CHECKS"].split():
        by_name = {check.__name__: check for check in checks}
        checks = [by_name[name] for name in names]
    with running:
        if not (passes(install) and passes(readiness)) or [check for check in checks if not passes(check)]:
            sys.exit(1)
    print("All checks passed")


if __name__ == "__main__":
    main()
