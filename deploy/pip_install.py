"""Installs this checkout into the environment of the Python that runs it, with the pinned libraries.

  gpu     everything, as `pip install '.[cluster,server]'` does
  cpu     everything but NVIDIA's libraries. TORCH_INDEX names a mirror of PyTorch's CPU builds
  office  only what receives and shows keyframes

Give each kind an environment of its own.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def dependencies(kind: str, pyproject: str) -> list[str]:
    settings = tomllib.loads(pyproject)
    everything: list[str] = settings["project"]["dependencies"]
    if kind == "office":
        return [line for line in everything if name_of(line) in settings["tool"]["edge-summarizer"]["office"]]
    # A service or an image cannot be given an extra later.
    extras = settings["project"]["optional-dependencies"]
    everything += extras["cluster"] + extras["server"]
    if kind == "cpu":
        return [
            line.partition(";")[0] if name_of(line) == "onnxruntime" else line
            for line in everything
            if name_of(line) != "onnxruntime-gpu"
        ]
    return everything


def copy_source(kind: str, folder: Path) -> None:
    """An extra can only add, so the copy's pyproject.toml is cut down. `pip check` then holds afterwards.

    pip builds in the source folder, so a copy also keeps root's files out of the checkout, and stale ones out
    of the build.
    """
    pyproject = (CHECKOUT / "pyproject.toml").read_text("utf-8")
    listed = f"dependencies = {json.dumps(dependencies(kind, pyproject))}"
    pyproject = re.sub(r"(?ms)^dependencies = \[.*?^\]", listed, pyproject)
    shutil.copytree(CHECKOUT / "edge_summarizer", folder / "edge_summarizer", copy_function=shutil.copyfile)
    shutil.copyfile(CHECKOUT / "README.md", folder / "README.md")
    (folder / "pyproject.toml").write_text(pyproject, "utf-8")


def pip_install(*arguments: str | Path) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--constraint", CHECKOUT / "constraints.txt"]
    return subprocess.run([*command, *arguments]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["gpu", "cpu", "office"])
    kind = parser.parse_args().kind
    index = os.environ.get("TORCH_INDEX") or CPU_INDEX
    # These two alone, so that no other library comes from that index.
    if kind == "cpu" and not pip_install("--index-url", index, "--no-deps", "torch", "torchvision"):
        sys.exit("Error: Cannot install PyTorch's CPU build. If its index is out of reach, set TORCH_INDEX")
    with tempfile.TemporaryDirectory() as folder:
        copy_source(kind, Path(folder))
        # An office uses little of its libraries, and Python compiles that much when it is first needed.
        if not pip_install(folder, "--no-compile" if kind == "office" else "--compile"):
            sys.exit("Error: pip could not install edge-summarizer; the cause is in the lines above")


if __name__ == "__main__":
    main()
