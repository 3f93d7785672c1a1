import re

import yaml

from edge_summarizer.monitoring.server import DEFAULT_ADDRESSES
from edge_summarizer.notify.config import DEFAULT_METRICS
from tests.support.daemons import Daemon, fetch, write_config
from tests.support.deployment import DEPLOY, alert_rules, dashboard_queries, run_tool
from tests.support.rtsp import free_port
from tests.support.site import Notify

PROMETHEUS = DEPLOY / "prometheus"


def test_every_metric_in_the_alerts_and_the_dashboard_is_served(tmp_path, block_clip, model_config):
    text = (PROMETHEUS / "alerts.yml").read_text() + (DEPLOY / "grafana/dashboard.json").read_text()
    named = set(re.findall(r"\b(?:edge_summarizer|process)_\w+", text))
    camera = dict.fromkeys(["url", "picture_url"], str(block_clip))
    model = model_config.model_copy(update={"server": f"127.0.0.1:{free_port()}"})
    config = write_config(tmp_path, camera, model, finetune={"enabled": True})
    with Daemon(config) as daemon:
        daemon.wait_for(lambda: daemon.metric("keyframes_total"))
        served = {sample.name for sample in daemon.samples()}
        # A gauge with labels has no sample until its first value.
        served |= set(re.findall(r"# TYPE (\w+) gauge", fetch(daemon.listen, "/metrics")[1]))
    with Notify(tmp_path, cameras=["state"], rules=[{"to": f"json://{daemon.listen}"}]) as notify:
        served |= set(re.findall(r"(?m)^\w+", notify.wait_for(lambda: notify.metrics)))
    assert len(named) > 15
    assert named - served == set()


def test_the_scrape_config_is_valid_and_finds_a_default_daemon():
    job, notify_job = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == DEFAULT_ADDRESSES[:1]
    queries = " ".join([rule["expr"] for rule in alert_rules()] + dashboard_queries())
    assert set(re.findall(r'job="(.*?)"', queries)) == {job["job_name"], notify_job["job_name"]}
    assert notify_job["static_configs"][0]["targets"] == [DEFAULT_METRICS]
    result = run_tool("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    assert result.returncode == 0, result.stdout


def test_every_alert_fires_when_it_should_and_only_then():
    cases = PROMETHEUS / "alerts.test.yml"
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == {r["alert"] for r in alert_rules()}
    result = run_tool("promtool", "test", "rules", cases)
    assert result.returncode == 0, result.stdout


def test_the_dashboard_queries_are_valid(tmp_path):
    rules = [{"record": f"panel_{index}", "expr": query} for index, query in enumerate(dashboard_queries())]
    path = tmp_path / "rules.yml"
    path.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    result = run_tool("promtool", "check", "rules", path)
    assert result.returncode == 0, result.stdout
