"""The daemon's side of fine-tuning, with the real trainer process."""

import os
import signal
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from prometheus_client import CollectorRegistry
from safetensors.numpy import save

from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.scene import Scene, Script, Visit
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.summarizer import Step, Summarizer
from edge_summarizer.training.finetune import STEPS
from edge_summarizer.training.rollout import roll_out
from edge_summarizer.tuning.experience import read_split
from edge_summarizer.tuning.folder import Entry, LearningFolder
from edge_summarizer.tuning.idle import IdleTuning
from edge_summarizer.tuning.metrics import TuningMetrics
from tests.support.daemons import Daemon, run_command, write_config
from tests.support.keyframes import wait_for
from tests.support.moments import passers_by

# The trainer gets only the CPU time that all other tests leave.
PATIENCE_SECONDS = 900


class Camera:
    """IdleTuning on a clock that the test sets."""

    def __init__(self, state_dir, lock_name=None, backbone="resnet"):
        self.registry, self.folder = CollectorRegistry(), LearningFolder(state_dir)
        self.summarizer = Summarizer(encode=None, policy=factory_policy())
        config = Config(camera={"url": "unused"}, state_dir=state_dir)
        metrics = TuningMetrics(self.registry, "gate")
        self.tuning = IdleTuning(config, backbone, metrics, lock_name or f"\0{uuid.uuid4()}")
        self.tick(0)

    def tick(self, now):
        self.tuning.tick(self.summarizer, now)

    def see(self, experiences, now):
        self.tuning.note(Step(experiences=experiences, activity=0.1), now)

    def metric(self, name, **labels):
        return self.registry.get_sample_value(f"edge_summarizer_finetune_{name}", {"camera": "gate"} | labels)

    def wait_for(self, outcome, now):
        """Lets the trainer that is running end."""
        trainer = self.tuning.trainer
        wait_for(lambda: self.tick(now) or self.tuning.trainer is not trainer, PATIENCE_SECONDS)
        assert self.metric("runs_total", outcome=outcome) == 1

    def close(self):
        self.tuning.close()


@pytest.fixture(scope="module")
def two_minutes():
    return roll_out(factory_policy(), passers_by(120)).experiences


@pytest.fixture
def camera(tmp_path):
    with closing(Camera(tmp_path)) as camera:
        yield camera


def install_timid_policy(state_dir, backbone="resnet"):
    """Version 1, which tuning can surely improve on."""
    folder, weights = LearningFolder(state_dir), dict(factory_policy().weights)
    folder.path.mkdir(parents=True, exist_ok=True)
    folder.candidate_file.write_bytes(save(weights | {"head.bias": weights["head.bias"] - np.float32(40)}))
    folder.record(Entry(outcome="accepted"), backbone)
    return folder


def test_a_run_yields_resumes_is_adopted_survives_a_restart_and_can_be_undone(tmp_path, camera, two_minutes):
    install_timid_policy(tmp_path)
    camera.see(two_minutes, now=120)
    camera.tick(179)
    assert camera.tuning.trainer is None
    camera.tick(180)
    trainer = psutil.Process(camera.tuning.trainer.process.pid)
    # It catches SIGTERM only while it takes steps.
    wait_for(lambda: int(read_status(trainer.pid)["SigCgt"], 16) & 1 << 14, PATIENCE_SECONDS)
    assert (trainer.nice(), os.sched_getscheduler(trainer.pid)) == (19, os.SCHED_IDLE)
    camera.see([], now=181)
    camera.wait_for("interrupted", now=182)
    # Moved on to the last step, with the boldness that tuning would find. Only a resumed run can show it.
    origin, _, weights, optimizer = torch.load(camera.folder.progress_file)
    weights["head.bias"] = torch.tensor(factory_policy().weights["head.bias"])
    torch.save((origin, STEPS - 1, weights, optimizer), camera.folder.progress_file)

    camera.tick(300)
    camera.wait_for("accepted", now=300)
    assert camera.summarizer.policy.weights["head.bias"] == pytest.approx(weights["head.bias"], abs=0.01)
    assert camera.summarizer.policy.version == 2
    assert camera.metric("reward", policy="after") > camera.metric("reward", policy="before")
    camera.tick(9000)
    assert camera.tuning.trainer is None
    with closing(Camera(tmp_path)) as restarted:
        restarted.tick(9000)
        assert (restarted.summarizer.policy.version, restarted.tuning.trainer) == (2, None)

    listing = run_command("policy", tmp_path, "--reset").stdout.splitlines()
    assert "accepted, reward" in listing[-3] and listing[-1] == "In use: factory policy"
    camera.tick(9001)
    assert camera.summarizer.policy.version == 0


def read_status(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def test_a_camera_that_is_never_idle_shows_how_long_a_run_has_waited(camera, two_minutes):
    camera.see(two_minutes, now=120)
    camera.see([], now=5000)
    camera.tick(5000)
    assert (camera.tuning.trainer, camera.metric("waiting_seconds")) == (None, 5000)


def test_a_host_has_one_trainer_and_a_killed_one_frees_its_place(tmp_path, two_minutes):
    lock = f"\0{uuid.uuid4()}"
    with closing(Camera(tmp_path / "a", lock)) as first, closing(Camera(tmp_path / "b", lock)) as second:
        for camera in (first, second):
            camera.see(two_minutes, now=120)
            camera.tick(200)
        assert first.tuning.trainer and not second.tuning.trainer
        first.tuning.trainer.process.kill()
        first.wait_for("failed", now=201)
        second.tick(202)
        assert second.tuning.trainer and not first.tuning.trainer


def test_a_reset_ends_the_run_that_began_before_it(camera, two_minutes):
    camera.see(two_minutes, now=120)
    camera.tick(200)
    process = camera.tuning.trainer.process
    camera.folder.record(Entry(outcome="reset"))
    camera.wait_for("interrupted", now=201)
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("damaged", ["policy-1.safetensors", "history.json"])
def test_a_damaged_file_gives_the_factory_policy(tmp_path, damaged, caplog):
    file = install_timid_policy(tmp_path).path / damaged
    file.write_bytes(file.read_bytes()[:-8] + b"\xff" * 8)
    with closing(Camera(tmp_path)) as camera:
        assert camera.summarizer.policy.version == 0
    assert f"{damaged} is damaged" in caplog.text


def test_a_changed_backbone_gives_the_factory_policy(tmp_path):
    install_timid_policy(tmp_path)
    with closing(Camera(tmp_path, backbone="another")) as camera:
        assert camera.summarizer.policy.version == 0


def test_a_damaged_store_is_counted_and_replaced(tmp_path, two_minutes):
    install_timid_policy(tmp_path).experience_file.write_bytes(b"not a database" * 100)
    with closing(Camera(tmp_path)) as camera:
        camera.see(two_minutes[:3], now=1)
        camera.tick(61)
        camera.see(two_minutes[3:9], now=62)
        assert camera.metric("windows_dropped_total") == 3


def test_a_policy_is_swapped_in_without_losing_a_sample(model_config, tmp_path):
    encoder, scored_times = load_encoder(model_config), []
    for swap_time in (None, 7):
        summarizer, steps = Summarizer(encoder, factory_policy()), []
        for sample in Scene(Script(14, [Visit("person", 1)])).samples():
            if sample.time == swap_time:
                summarizer.adopt(install_timid_policy(tmp_path).policy("resnet"))
            steps.append(summarizer.push(sample))
        scored_times.append([score.time for step in [*steps, summarizer.flush()] for score in step.scores])
    assert summarizer.policy.version == 1
    assert scored_times[0] == scored_times[1] and len(scored_times[0]) > 40


def test_the_daemon_starts_with_its_tuned_policy_and_stores_what_it_sees(tmp_path, model_config, passing_car):
    folder = install_timid_policy(tmp_path / "state", load_encoder(model_config).identity)
    config = write_config(tmp_path, {"url": str(passing_car[0])}, model_config, finetune={"enabled": True})
    with Daemon(config) as daemon:
        assert daemon.wait_for(lambda: daemon.messages("keyframe"))[0][1]["policy"] == 1
        daemon.wait_for(lambda: read_split(folder.experience_file)[0])
