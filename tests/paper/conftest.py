import json

import h5py
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from edge_summarizer.cli import cli


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture
def paper():
    """Runs `edge-summarizer paper ...` and returns its standard output. A UserError is raised as it is."""

    def run(*arguments):
        result = CliRunner().invoke(cli, ["paper", *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def data(tmp_path):
    """Three videos of 20 shots, with the types of the eccv16 files. One person chose shots 0-2, one 2-4."""
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        for number in (1, 2, 10):
            shot_of_frame = np.arange(600) // 30
            file.create_group(f"video_{number}").update(
                features=rng.random((40, 16), np.float32),
                n_frames=600,
                picks=np.arange(0, 600, 15),
                change_points=np.array([[first, first + 29] for first in range(0, 600, 30)], np.int32),
                user_summary=np.float32([np.isin(shot_of_frame, shots) for shots in ([0, 1, 2], [2, 3, 4])]),
                video_name=np.bytes_(f"Clip {number}"),
            )
    return tmp_path / "data.h5"


@pytest.fixture
def as_file(tmp_path):
    def write(document, name="document.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(document), encoding)
        return tmp_path / name

    return write
