import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock

from edge_summarizer.errors import UserError
from edge_summarizer.models.cache import MANIFEST, TENSORS, cache_root, new_entry, read_entry
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import CAMERA_SHAPE, InputShape, recipe_for


def build_folder(model):
    return recipe_for(model, CAMERA_SHAPE, "cpu-float").build_folder


def test_the_config_wins_over_systemd_and_systemd_over_the_users_folder(monkeypatch):
    monkeypatch.delenv("CACHE_DIRECTORY", raising=False)
    assert cache_root(None).name == "edge-summarizer"
    monkeypatch.setenv("CACHE_DIRECTORY", "/var/cache/first:/var/cache/second")
    assert cache_root(None) == Path("/var/cache/first")
    assert cache_root(Path("/mine")) == Path("/mine")


def test_daemons_that_start_together_share_one_build_that_all_users_can_read(
    private_config, crops, reference
):
    folder = build_folder(private_config)
    folder.with_name(folder.name[:-8] + "outdated").mkdir()
    umask = os.umask(0o077)
    try:
        with ThreadPoolExecutor() as pool:
            encoders = list(pool.map(load_encoder, [private_config] * 2))
    finally:
        os.umask(umask)
    for encoder in encoders:
        np.testing.assert_allclose(encoder(crops[:2]), reference[:2], atol=1e-5)
    assert {path.name for path in folder.parent.iterdir()} - {"lock"} == {"export", folder.name}
    assert folder.stat().st_mode & 0o005 == 0o005
    assert all(path.stat().st_mode & 0o004 for path in folder.iterdir())


def test_a_prepared_cache_is_only_read_and_needs_no_torch_hub_or_child(private_config, float_recipe):
    shutil.copytree(float_recipe.build_folder, build_folder(private_config))

    def listing():
        return {path: path.stat().st_mtime_ns for path in private_config.cache_dir.rglob("*")}

    before = listing()
    script = (
        "import subprocess, sys\n"
        "from edge_summarizer.models.loading import ModelConfig, load_encoder\n"
        "del subprocess.Popen\n"
        "load_encoder(ModelConfig.model_validate_json(sys.argv[1]))\n"
        "print({'torch', 'huggingface_hub', 'onnx'} & set(sys.modules))"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, private_config.model_dump_json()], text=True
    )
    assert loaded.strip() == "set()"
    assert listing() == before


def test_one_flipped_bit_is_noticed_and_rebuilt(private_config, float_recipe, crops, reference, caplog):
    folder = shutil.copytree(float_recipe.build_folder, build_folder(private_config))
    damaged = bytearray((folder / TENSORS).read_bytes())
    damaged[len(damaged) // 2] ^= 0x40
    (folder / TENSORS).write_bytes(damaged)
    np.testing.assert_allclose(load_encoder(private_config)(crops[:2]), reference[:2], atol=1e-5)
    assert "is damaged" in caplog.text
    assert (folder / TENSORS).read_bytes() != damaged


@pytest.mark.parametrize("manifest", [b"", b"\xff\x00", b"[]", b'{"version": 1}', b'{"version": 999}'])
def test_an_entry_with_a_broken_or_foreign_manifest_counts_as_absent(tmp_path, manifest):
    (tmp_path / MANIFEST).write_bytes(manifest)
    assert read_entry(tmp_path) is None


def test_a_failed_build_leaves_nothing_behind(tmp_path):
    with pytest.raises(MemoryError), new_entry(tmp_path / "entry") as (draft, _):
        (draft / TENSORS).write_bytes(b"half")
        raise MemoryError
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_written_is_named(float_config, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot prepare resnet18 in .*file.*model\.cache_dir"):
        load_encoder(float_config.model_copy(update={"cache_dir": tmp_path / "file"}))


def test_the_child_ends_when_its_parent_is_killed(private_config):
    command = [
        sys.executable,
        "-m",
        "edge_summarizer",
        "prepare",
        "--backbone",
        "resnet18",
        "--device",
        "cpu",
    ]
    with (
        FileLock(build_folder(private_config).parent / "lock"),
        subprocess.Popen(
            [*command, "--cache-dir", private_config.cache_dir], stderr=subprocess.PIPE
        ) as parent,
    ):
        assert any(b"Waiting for another process" in line for line in parent.stderr)
        parent.kill()
        # The pipe closes only once the child, which shares it, is gone too.
        parent.communicate(timeout=60)


def test_another_shape_keeps_the_identity_and_takes_any_number_of_pictures(private_config, model_config):
    encoder = load_encoder(private_config, InputShape(batch=3, side=64))
    pictures = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8)
    assert encoder.identity == load_encoder(model_config).identity
    assert encoder(pictures[:0]).shape == (0, 512)
    np.testing.assert_allclose(encoder(pictures), [encoder(one[None])[0] for one in pictures], atol=1e-5)
    with pytest.raises(ValueError, match="expected uint8"):
        encoder(pictures / 255)


@pytest.mark.parametrize("precision", ["float", "auto"])
def test_the_weights_are_used_straight_from_their_file(model_config, precision):
    """Pages that are read from a mapped file are shared between processes; copies on the heap are not."""
    script = (
        "import sys, numpy\n"
        "from edge_summarizer.models.loading import CAMERA_SHAPE, ModelConfig, load_encoder\n"
        "encoder = load_encoder(ModelConfig.model_validate_json(sys.argv[1]))\n"
        "encoder(numpy.zeros((1, CAMERA_SHAPE.side, CAMERA_SHAPE.side, 3), 'uint8'))\n"
        "input('ran\\n')"
    )
    model = model_config.model_copy(update={"precision": precision})
    load_encoder(model)
    command = [sys.executable, "-c", script, model.model_dump_json()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        maps = psutil.Process(process.pid).memory_maps()
        process.stdin.write(b"\n")
    (tensors,) = (region for region in maps if region.path.endswith(TENSORS))
    assert tensors.rss > 2.5e6  # three stages of ResNet-18 have 2.8 million weights
    assert tensors.anonymous == 0
