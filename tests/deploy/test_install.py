"""The real scripts and the real pip, on local indexes whose wheels hold nothing but a name and a version."""

import importlib.metadata
import os
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.deployment import CHECKOUT, DEPLOY

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
LINES = [line for line in (CHECKOUT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
PINS = {canonicalize_name(name): version for name, _, version in (line.partition("==") for line in LINES)}


def test_every_dependency_has_a_pin_that_suits_it_and_none_is_an_address():
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in LINES)
    for requirement in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]):
        pin = PINS.get(canonicalize_name(requirement.name))
        assert pin and pin in requirement.specifier, f"constraints.txt needs a pin for {requirement}"


def publish(index, name, version, *headers):
    stem = f"{name.replace('-', '_')}-{version}"
    (index / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(index / name / f"{stem}-py3-none-any.whl", "w") as wheel:
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    links = [f'<a href="{path.name}">wheel</a>' for path in (index / name).glob("*.whl")]
    (index / name / "index.html").write_text("<!DOCTYPE html>" + "".join(links))


@pytest.fixture
def environment(tmp_path):
    """Points pip at a PyPI whose torch needs CUDA, and at an index of CPU builds."""
    headers = {
        "torch": ["Requires-Dist: nvidia-cublas"],
        "onnxruntime-gpu": [
            "Provides-Extra: cuda",
            "Provides-Extra: cudnn",
            'Requires-Dist: nvidia-curand; extra == "cuda"',
        ],
    }
    for name, version in PINS.items():
        publish(tmp_path / "pypi", name, version, *headers.get(name, []))
    publish(tmp_path / "pypi", "numpy", "99")
    for name in ("torch", "torchvision"):
        for version in (PINS[name], "99"):
            publish(tmp_path / "cpu-index", name, f"{version}+cpu")
    # The build borrows our setuptools, since the local one is empty.
    setuptools = importlib.metadata.distribution("setuptools")
    (tmp_path / "borrowed").mkdir()
    for name in {path.parts[0] for path in setuptools.files}:
        (tmp_path / "borrowed" / name).symlink_to(setuptools.locate_file(name))
    return {
        "PATH": f"{tmp_path / 'stubs'}:{os.environ['PATH']}",
        "PYTHON": sys.executable,
        "PYTHONPATH": str(tmp_path / "borrowed"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
        "PIP_INDEX_URL": (tmp_path / "pypi").as_uri(),
        "TORCH_INDEX": (tmp_path / "cpu-index").as_uri(),
    }


@pytest.fixture
def install(tmp_path, environment):
    """Runs install.sh with tmp_path as the root, and no systemd."""
    for folder in ("stubs", "usr/local/bin", "etc/systemd/system", "var/tmp"):
        (tmp_path / folder).mkdir(parents=True)
    for program in ("systemctl", "systemd-sysusers"):
        (tmp_path / "stubs" / program).write_text("#!/bin/sh\ncat >/dev/null\n")
        (tmp_path / "stubs" / program).chmod(0o755)
    script = re.sub(
        r"(?<=[ =(])/(?=opt/|etc/|usr/|var/)", f"{tmp_path}/", (DEPLOY / "install.sh").read_text()
    )
    script = re.sub(r"-o \S+ -g root", "", script.replace("\ncheck_host\n", "\n"))

    def install(*options, **variables):
        command = ["sh", "-c", script, DEPLOY / "install.sh", *options]
        return subprocess.run(command, env=environment | variables, input="", capture_output=True, text=True)

    return install


def installed(venv):
    found = importlib.metadata.distributions(path=list(map(str, venv.glob("lib/*/site-packages"))))
    return {canonicalize_name(package.name): package.version for package in found}


def test_an_upgrade_prepares_each_running_camera_and_restarts_none_if_that_fails(tmp_path):
    listed = "\n".join(f"edge-summarizer@{name}.service loaded active running Keyframes" for name in "ab")
    script = (DEPLOY / "install.sh").read_text().replace("/usr/local/bin/edge-summarizer-admin", "admin")
    script = re.sub(r"(?m)^(check_host|install_\w+|remove_other_installs)$", "", script)
    script = re.sub("/etc/edge-summarizer|/var/cache/edge-summarizer", str(tmp_path), script)
    script = script.partition("cat <<END")[0]
    (tmp_path / "a.yaml").write_text("model:\n  server:  # none\n")
    (tmp_path / "b.yaml").write_text("model: {server: 127.0.0.1:8001}\n")

    def calls(status):
        stubs = f"""
            systemctl() {{ if [ $1 = list-units ]; then echo '{listed}'; else echo $1; fi; }}
            admin() {{ echo "$*"; return {status}; }}
        """
        result = subprocess.run(["sh", "-c", stubs + script], capture_output=True, text=True)
        return result.returncode, result.stdout.splitlines()

    assert calls(0) == (0, ["prepare a", "prepare b", "try-restart"])
    assert calls(1) == (1, ["prepare a"])
    (tmp_path / "triton").mkdir()
    assert calls(0)[1] == ["prepare a", "prepare b", f"prepare b --triton {tmp_path}/triton", "try-restart"]


def test_a_host_changes_between_the_cpu_and_the_gpu_install(tmp_path, install):
    home, command = tmp_path / "opt/edge-summarizer", tmp_path / "usr/local/bin/edge-summarizer"
    (home / "lib").mkdir(parents=True)  # of release 0.1.0

    refused = install(TORCH_INDEX=(tmp_path / "nowhere").as_uri())
    assert refused.returncode == 1
    assert "set TORCH_INDEX" in refused.stderr.splitlines()[-1]
    assert (home / "lib").exists()

    result = install()
    assert result.returncode == 0, result.stderr
    packages = installed(home / "cpu")
    assert (packages["torch"], packages["numpy"]) == (PINS["torch"] + "+cpu", PINS["numpy"])
    assert packages["torchvision"].endswith("+cpu") and {"distributed", "tritonclient"} < packages.keys()
    assert [name for name in packages if name.startswith(("nvidia", "onnxruntime"))] == ["onnxruntime"]
    assert (list(home.iterdir()), command.resolve()) == ([home / "cpu"], home / "cpu/bin/edge-summarizer")

    result = install("--gpu")
    assert result.returncode == 0, result.stderr
    packages = installed(home / "gpu")
    assert packages["torch"] == PINS["torch"]
    assert packages.keys() & {"onnxruntime", "nvidia-curand"} == {"nvidia-curand"}
    assert (list(home.iterdir()), command.resolve()) == ([home / "gpu"], home / "gpu/bin/edge-summarizer")
    assert (tmp_path / "etc/systemd/system/edge-summarizer@.service.d/gpu.conf").exists()
