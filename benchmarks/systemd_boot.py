"""Boots a Debian root under systemd-nspawn, installs the service in it, and runs systemd_checks there.

Needs root, and systemd-nspawn, mediamtx and prometheus on PATH. ROOT is left unchanged. Make it with
    debootstrap --variant=minbase --include=systemd,dbus,python3-venv,libpython3.11 bookworm ROOT
The machine has no network, and borrows this environment's packages, so both need the same Python version.
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import click

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import ensure_prepared
from edge_summarizer.models.recipe import detector_recipe

CHECKOUT = Path(__file__).parents[1]
FOLDERS = ("edge_summarizer", "benchmarks", "tests", "deploy", "systemd", ".ci")
MISSING_WHEELS = ("setuptools", "onnxruntime", "flatbuffers", "packaging", "protobuf")
TRITON_WHEELS = ("nvidia-pytriton==0.7.0", "numpy<2")
UNIT = """\
[Unit]
Wants=dbus.service
After=dbus.service
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Type=oneshot
WorkingDirectory=/mnt/checkout
Environment=PYTHONPATH=/mnt/packages PATH=/mnt/bin:/usr/local/bin:/usr/sbin:/usr/bin
Environment="CHECKS={checks}"
ExecStart=python3 -u -m benchmarks.systemd_checks
ExecStopPost=sh -c 'journalctl > /mnt/out/journal.txt'
StandardOutput=append:/mnt/out/report.txt
"""


def find(program: str) -> str:
    if not (path := shutil.which(program)):
        raise click.ClickException(f"{program} is not on PATH")
    return path


def stage(folder: Path, weights: Path, checks: tuple[str, ...]) -> None:
    """Everything that the machine finds under /mnt."""
    folder.chmod(0o755)
    for name in ("bin", "out", "packages"):
        (folder / name).mkdir()
    for name in FOLDERS:
        shutil.copytree(
            CHECKOUT / name, folder / "checkout" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(CHECKOUT / name, folder / "checkout")
    for program in ("mediamtx", "prometheus"):
        shutil.copy(find(program), folder / "bin")
    shutil.copyfile(weights, folder / "resnet18.safetensors")
    # The machine cannot download the detector, so it gets this host's.
    ensure_prepared(detector := detector_recipe(ModelConfig(), "cpu-auto"))
    shutil.copytree(detector.folder, folder / "cache" / detector.folder.name)
    (folder / "checks.service").write_text(UNIT.format(checks=" ".join(checks)))
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder / "wheels"]
    subprocess.run([*download, "-c", CHECKOUT / "constraints.txt", *MISSING_WHEELS], check=True)
    subprocess.run([*download, *TRITON_WHEELS], check=True)


@click.command(help=__doc__)
@click.argument("root", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("resnet18_weights", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("out", type=Path)
@click.option("--only", multiple=True, metavar="CHECK", help="After the install, run just this check.")
def main(root: Path, resnet18_weights: Path, out: Path, only: tuple[str, ...]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    report = out / "report.txt"
    report.write_text("")
    with tempfile.TemporaryDirectory() as folder, (out / "console.txt").open("w") as console:
        stage(Path(folder), resnet18_weights, only)
        command = [
            find("systemd-nspawn"),
            f"--directory={root}",
            *("--volatile=overlay", "--register=no", "--keep-unit", "--private-network", "--link-journal=no"),
            f"--bind-ro={folder}:/mnt",
            f"--bind-ro={folder}/checks.service:/etc/systemd/system/checks.service",
            f"--bind-ro={sysconfig.get_path('purelib')}:/mnt/packages",
            f"--bind={out.absolute()}:/mnt/out",
            *("--boot", "--", "--unit=checks.service"),
        ]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
    click.echo(report.read_text(), nl=False)
    if not report.read_text().endswith("All checks passed\n"):
        raise click.ClickException(f"Not all checks passed. The journal and the console are in {out}")


if __name__ == "__main__":
    main()
