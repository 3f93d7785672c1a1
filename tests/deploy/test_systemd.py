import re
import shutil
import subprocess
import sys

import pytest

from edge_summarizer.errors import ConfigError
from tests.support.deployment import CHECKOUT, DEPLOY, run_tool
from tests.support.triton import UNIT as TRITON_UNIT

UNIT = CHECKOUT / "systemd/edge-summarizer@.service"


NOTIFY_UNIT = CHECKOUT / "systemd/edge-summarizer-notify.service"


@pytest.fixture(params=["cpu", "gpu", "notify"])
def unit(request, tmp_path):
    """A copy whose program exists, since systemd checks that too."""
    shipped = NOTIFY_UNIT if request.param == "notify" else UNIT
    path = tmp_path / shipped.name
    path.write_text(shipped.read_text().replace("/usr/local/bin/edge-summarizer", sys.executable))
    if request.param == "gpu":
        (tmp_path / f"{UNIT.name}.d").mkdir()
        shutil.copy(CHECKOUT / "systemd/gpu.conf", tmp_path / f"{UNIT.name}.d")
    return path


def test_systemd_understands_every_line(unit):
    result = run_tool("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert result.returncode == 0, result.stdout


def test_systemd_understands_the_model_servers_unit(tmp_path):
    path = tmp_path / "edge-summarizer-triton.service"
    path.write_text(re.sub(r"(?<==|-)docker ", f"{sys.executable} ", TRITON_UNIT))
    (tmp_path / "docker.service").write_text(f"[Service]\nExecStart={sys.executable}\n")
    result = run_tool("systemd-analyze", "verify", "--recursive-errors=no", path)
    assert result.returncode == 0, result.stdout


def test_the_exposure_is_at_most_2_5(unit):
    result = run_tool("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
    assert result.returncode == 0, result.stdout
    sees_devices = "potentially has access to hardware devices" in result.stdout
    assert sees_devices == unit.with_name(f"{UNIT.name}.d").exists()


def test_a_bad_config_is_the_exit_code_that_is_not_restarted(unit):
    assert re.findall(r"^RestartPreventExitStatus=(\d+)", unit.read_text(), re.M) == [
        str(ConfigError.exit_code)
    ]


def test_the_shell_scripts_pass_shellcheck():
    scripts = ["deploy/install.sh", "deploy/edge-summarizer-admin", ".ci/run", ".ci/install-triton"]
    result = run_tool("shellcheck", *(CHECKOUT / each for each in scripts))
    assert result.returncode == 0, result.stdout


def test_the_install_script_stops_at_an_unknown_option():
    result = subprocess.run([DEPLOY / "install.sh", "--gpus"], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Unknown option --gpus")
