"""What an API server does not check. benchmarks/manifests.py applies the manifests to a real one."""

import pytest

from edge_summarizer import __version__
from edge_summarizer.cli import cli
from tests.support.deployment import DEPLOY, manifests

OBJECTS = [each for path in (DEPLOY / "kubernetes").glob("*.yaml") for each in manifests(path.stem)]
PODS = {
    each["metadata"]["name"]: each["spec"]["template"]
    for each in OBJECTS
    if "template" in each.get("spec", {})
}


def selected(labels):
    return {name for name, pod in PODS.items() if labels.items() <= pod["metadata"]["labels"].items()}


def specs(kind):
    return {each["metadata"]["name"]: each["spec"] for each in OBJECTS if each["kind"] == kind}


def test_each_service_leads_to_its_one_kind_of_pod():
    found = {name: selected(spec["selector"]) for name, spec in specs("Service").items()}
    assert found == {"camera-gate": {"camera-gate"}, "triton": {"triton"}, "dask": {"dask-scheduler"}}


@pytest.mark.parametrize(
    ("name", "port", "guarded", "callers"),
    [
        ("triton", 8001, {"triton"}, {"camera-gate"}),
        ("dask", 8786, *[{"dask-scheduler", "dask-worker", "summarize-gate"}] * 2),
    ],
)
def test_only_their_own_callers_reach_the_servers_that_check_nobody(name, port, guarded, callers):
    policy = specs("NetworkPolicy")[name]
    assert selected(policy["podSelector"]["matchLabels"]) == guarded
    [rule] = (each for each in policy["ingress"] if "ports" not in each or {"port": port} in each["ports"])
    [peer] = rule["from"]
    assert list(peer) == ["podSelector"] and selected(peer["podSelector"]["matchLabels"]) == callers
    assert specs("Service")[name].get("type", "ClusterIP") == "ClusterIP"


def test_our_containers_have_this_release_and_options_that_it_knows():
    containers = [
        each
        for pod in PODS.values()
        for key in ("initContainers", "containers")
        for each in pod["spec"].get(key, [])
    ]
    ours = [each for each in containers if not each["image"].startswith("nvcr.io/")]
    assert {each["image"] for each in ours} == {f"edge-summarizer:{__version__}"}
    commands = [each["args"] for each in ours if "args" in each]
    assert sorted(name for name, *_ in commands) == ["prepare", "summarize"]
    for name, *arguments in commands:
        cli.get_command(None, name).make_context(name, arguments)
