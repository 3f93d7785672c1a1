"""The daemon's side of fine-tuning, with the real trainer process."""

import json
import os
import shutil
import signal
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from prometheus_client import CollectorRegistry

from edge_summarizer.config.schema import Config
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.results import Results, Trail
from edge_summarizer.select.visit_filter import VisitFilter
from edge_summarizer.shipped.checkpoints import factory_policy, pack
from edge_summarizer.store.damage import damage_count
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit
from edge_summarizer.tuning.folder import FORMAT, LearningFolder, TuningRun
from edge_summarizer.tuning.history import DAY_SECONDS, History, forget
from edge_summarizer.tuning.history_file import connect, read_visits
from edge_summarizer.tuning.idle import IdleTuning
from edge_summarizer.tuning.metrics import TuningMetrics
from edge_summarizer.watcher import Watcher
from tests.support.daemons import Daemon, run_command, write_config
from tests.support.keyframes import spoil_inode, wait_for
from tests.support.moments import flag, picks_of, trails, visit, yard_view

# The trainer gets only the CPU time that all other tests leave.
PATIENCE_SECONDS = 900
WALKERS_AND_A_FLAG = trails(flag(seed) if seed % 3 == 0 else visit(seed) for seed in range(90))


class Camera:
    """IdleTuning on a clock that the test sets."""

    def __init__(self, state_dir, lock_name=None, backbone="resnet"):
        self.registry, self.folder = CollectorRegistry(), LearningFolder(state_dir)
        self.motion = SimpleNamespace(view=yard_view())
        self.summarizer = Summarizer(
            SimpleNamespace(motion=self.motion, visit_filter=VisitFilter()), factory_policy()
        )
        config = Config(camera={"url": "unused"}, state_dir=state_dir)
        metrics = TuningMetrics(self.registry, "gate")
        self.tuning = IdleTuning(config, backbone, metrics, lock_name or f"\0{uuid.uuid4()}")
        self.tick(0)

    def tick(self, now):
        self.tuning.tick(self.summarizer, now)

    def see(self, its_trails, now, is_busy=True):
        self.tuning.note(Results(trails=its_trails, activity=0.1, is_busy=is_busy), now, now)

    def metric(self, name, **labels):
        return self.registry.get_sample_value(f"edge_summarizer_finetune_{name}", {"camera": "gate"} | labels)

    def wait_for(self, outcome, now):
        """Lets the trainer that is running end."""
        trainer = self.tuning.trainer
        wait_for(lambda: self.tick(now) or self.tuning.trainer is not trainer, PATIENCE_SECONDS)
        assert self.metric("runs_total", outcome=outcome) == 1

    def close(self):
        self.tuning.close()


@pytest.fixture
def camera(tmp_path):
    with closing(Camera(tmp_path)) as camera:
        yield camera


def install_policy(state_dir, backbone="resnet"):
    """Version 1, for the first view. It is a little readier to pick than the factory's."""
    folder, weights = LearningFolder(state_dir), dict(factory_policy().weights)
    folder.path.mkdir(parents=True, exist_ok=True)
    folder.candidate_file.write_bytes(pack(weights | {"head.bias": weights["head.bias"] + 0.1}))
    folder.record(TuningRun(outcome="accepted"), backbone, view=1)
    return folder


def test_a_run_yields_resumes_learns_the_routine_survives_a_restart_and_can_be_undone(tmp_path, camera):
    camera.see(WALKERS_AND_A_FLAG, now=120)
    camera.tick(179)
    assert camera.tuning.trainer is None
    camera.tick(180)
    trainer = psutil.Process(camera.tuning.trainer.process.pid)
    wait_for(lambda: os.sched_getscheduler(trainer.pid) == os.SCHED_IDLE, PATIENCE_SECONDS)
    assert trainer.nice() == 19
    hurry(trainer)
    wait_for(camera.folder.progress_file.exists, PATIENCE_SECONDS)
    camera.see([], now=181)
    camera.wait_for("interrupted", now=182)

    camera.tick(300)
    hurry(psutil.Process(camera.tuning.trainer.process.pid))
    camera.wait_for("accepted", now=300)
    assert camera.metric("reward", policy="after") > camera.metric("reward", policy="before")
    camera.tick(9000)
    assert camera.tuning.trainer is None

    in_the_flags_place = visit(103, speed=0, at=(0.3, 0.3))
    strangers = [visit(100), visit(101, speed=0.35, steps=7), flag(102), in_the_flags_place]
    assert len(picks_of(factory_policy(), strangers)) == 4
    with closing(Camera(tmp_path)) as restarted:
        scores = {
            pick.subjects[0].id: pick.score for pick in picks_of(restarted.summarizer.policy, strangers)
        }
    assert scores.keys() == {1, 2, 4} and scores[1] < 0.35 and min(scores[2], scores[4]) > 0.6

    listing = run_command("policy", tmp_path).stdout
    for words in (
        "Policy 1 was adopted",
        "from 90 visits",
        "people (60)",
        "going right",
        "nuisance keeps coming back at the top left",
    ):
        assert words in listing
    assert run_command("policy", tmp_path, "--reset").stdout.splitlines()[-1] == "In use: factory policy"
    camera.tick(9001)
    assert camera.summarizer.policy.version == 0


def hurry(trainer):
    """Other tests would leave it no CPU at all. Only root may take the priority back."""
    wait_for(lambda: os.sched_getscheduler(trainer.pid) == os.SCHED_IDLE, PATIENCE_SECONDS)
    if os.geteuid() == 0:
        os.sched_setscheduler(trainer.pid, os.SCHED_OTHER, os.sched_param(0))
        trainer.nice(0)


def test_the_routine_is_served_before_any_tuning_and_goes_with_forget(tmp_path, camera):
    camera.see(WALKERS_AND_A_FLAG, now=2000)
    camera.tick(2000)
    walker, runner = picks_of(camera.summarizer.policy, [visit(100), visit(101, speed=0.35, steps=7)])
    assert runner.policy == 0 and walker.score < 0.35 and runner.score > 0.6
    assert forget(tmp_path, datetime(2000, 1, 1, tzinfo=UTC), datetime.now(UTC))
    camera.tick(2001)
    assert not camera.summarizer.policy.routine.is_known


def test_a_nuisance_alone_neither_delays_a_run_nor_interrupts_it(camera):
    camera.see(WALKERS_AND_A_FLAG, now=100, is_busy=False)
    camera.tick(100)
    trainer = camera.tuning.trainer
    trainer.interrupt = pytest.fail
    camera.see([], now=101, is_busy=False)
    del trainer.interrupt


def test_a_camera_that_is_never_idle_gets_a_run_within_the_day_that_does_not_yield(camera):
    camera.see(WALKERS_AND_A_FLAG, now=5000)
    camera.tick(5000)
    assert (camera.tuning.trainer, camera.metric("waiting_seconds")) == (None, 5000)
    camera.see([], now=0.9 * DAY_SECONDS)
    camera.tick(0.9 * DAY_SECONDS)
    camera.tuning.trainer.interrupt = pytest.fail
    camera.see([], now=0.9 * DAY_SECONDS + 1)
    del camera.tuning.trainer.interrupt


def test_a_host_has_one_trainer_and_a_killed_one_frees_its_place(tmp_path):
    lock = f"\0{uuid.uuid4()}"
    with closing(Camera(tmp_path / "a", lock)) as first, closing(Camera(tmp_path / "b", lock)) as second:
        for camera in (first, second):
            camera.see(WALKERS_AND_A_FLAG, now=120)
            camera.tick(200)
        assert first.tuning.trainer and not second.tuning.trainer
        first.tuning.trainer.process.kill()
        first.wait_for("failed", now=201)
        second.tick(202)
        assert second.tuning.trainer and not first.tuning.trainer


def test_a_reset_ends_the_run_that_began_before_it(camera):
    camera.see(WALKERS_AND_A_FLAG, now=120)
    camera.tick(200)
    process = camera.tuning.trainer.process
    camera.folder.record(TuningRun(outcome="reset"))
    camera.wait_for("interrupted", now=201)
    assert process.returncode == -signal.SIGKILL


def test_a_tuned_policy_serves_only_the_view_that_it_learned(tmp_path):
    install_policy(tmp_path)
    with closing(Camera(tmp_path)) as camera:
        versions = []
        for now, shift in enumerate((0, 60, 0), 1):
            camera.motion.view = yard_view(shift)
            camera.tick(now)
            versions.append(camera.summarizer.policy.version)
    assert versions == [1, 0, 1]


@pytest.mark.parametrize("damaged", ["policy-1.safetensors", "history.json"])
@pytest.mark.parametrize("is_readable", [True, False])
def test_a_damaged_file_gives_the_factory_policy_and_learning_goes_on(tmp_path, damaged, is_readable, caplog):
    file = install_policy(tmp_path).path / damaged
    file.write_bytes(file.read_bytes()[:-8] + b"\xff" * 8) if is_readable else spoil_inode(file)
    with closing(Camera(tmp_path)) as camera:
        camera.see(WALKERS_AND_A_FLAG[:3], now=1)
        assert (camera.summarizer.policy.version, camera.metric("windows_dropped_total")) == (0, 0)
    assert caplog.text.count(damaged) == damage_count(tmp_path) == 1
    assert install_policy(tmp_path).policy("resnet").version


def test_a_changed_backbone_gives_the_factory_policy(tmp_path):
    install_policy(tmp_path)
    with closing(Camera(tmp_path, backbone="another")) as camera:
        assert camera.summarizer.policy.version == 0


def test_a_released_policy_gives_way_to_the_factorys_in_one_line_and_its_runs_stay_listed(tmp_path, caplog):
    folder = LearningFolder(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "released/state/learning", folder.path)
    runs = json.loads(folder.log_file.read_text())
    folder.log_file.write_text(
        json.dumps(runs | {"tuned": {"version": 1, "backbone": "resnet", "sha256": "0"}})
    )
    with closing(Camera(tmp_path)) as camera:
        camera.tick(1)
        assert camera.summarizer.policy.version == 0
    assert caplog.messages == ["Policy 1 is from an earlier release; using the factory policy"]
    folder.record(TuningRun(outcome="rejected"))
    assert [entry.outcome for entry in folder.run_log().entries] == [
        "rejected",
        "accepted",
        "reset",
        "rejected",
    ]


def test_the_folder_of_a_newer_release_is_left_alone(tmp_path, caplog):
    folder, newer = install_policy(tmp_path), json.dumps({"format": FORMAT + 1, "entries": "unknown"})
    folder.log_file.write_text(newer)
    with closing(Camera(tmp_path)) as camera:
        camera.see(WALKERS_AND_A_FLAG, now=1)
        camera.tick(9000)
        assert (camera.summarizer.policy.version, camera.tuning.trainer) == (0, None)
    assert "from a newer release" in caplog.text and folder.log_file.read_text() == newer


def test_a_damaged_history_is_counted_and_replaced(tmp_path):
    install_policy(tmp_path).visits_file.write_bytes(b"not a database" * 100)
    with closing(Camera(tmp_path)) as camera:
        camera.see(WALKERS_AND_A_FLAG[:3], now=1)
        assert (camera.summarizer.policy.version, damage_count(tmp_path)) == (0, 1)
        assert len(read_visits(camera.folder.visits_file, 1)[0]) == 3


def test_a_history_that_rots_in_use_is_repaired_a_minute_later(camera):
    camera.see(WALKERS_AND_A_FLAG[:3], now=1)
    with closing(connect(camera.folder.visits_file)) as db:
        db.execute("UPDATE views SET outlines = 7")
    camera.tick(700)
    camera.see(WALKERS_AND_A_FLAG[3:5], now=701)
    camera.tick(761)
    camera.see(WALKERS_AND_A_FLAG[5:9], now=762)
    assert camera.metric("windows_dropped_total") == 2
    assert len(read_visits(camera.folder.visits_file, 1)[0]) == 4


@pytest.mark.parametrize("pattern", ["learning", "learning/visits.sqlite", "learning/visits.sqlite-*"])
def test_visits_are_kept_again_after_their_files_were_deleted(tmp_path, camera, pattern):
    for path in list(tmp_path.glob(pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    camera.tick(1)
    camera.see(WALKERS_AND_A_FLAG[:3], now=2)
    on_disk = shutil.copytree(camera.folder.path, tmp_path / "copy")
    assert len(read_visits(on_disk / "visits.sqlite", 1)[0]) == 3


def test_a_lasting_failure_is_logged_once_an_hour(tmp_path, caplog):
    (tmp_path / "learning").touch()
    with closing(Camera(tmp_path)) as camera:
        for minute in range(90):
            camera.tick(61 * minute)
    assert caplog.text.count("Fine-tuning pauses") == 2


def test_an_error_after_months_of_running_does_not_age_the_history(camera, monkeypatch):
    late = 95 * DAY_SECONDS
    camera.see([Trail(late, visit(), 1)], now=late)
    with monkeypatch.context() as patch:
        patch.setattr(History, "add", lambda *_: Path("/absent/file").read_bytes())
        camera.see([Trail(late, visit(), 2)], now=late + 1)
    camera.tick(late + 62)
    assert len(read_visits(camera.folder.visits_file, 1)[0]) == 1


def test_a_policy_is_swapped_in_without_losing_a_sample(model_config, tmp_path):
    models, scored_times = load_models(model_config), []
    for swap_time in (None, 7):
        summarizer, pushed = Summarizer(Watcher(*models), factory_policy()), []
        for sample in Scene(Script(14, [ScriptedVisit("person", 1)])).samples(640, 360):
            if sample.time == swap_time:
                summarizer.adopt(install_policy(tmp_path).policy("resnet"))
            pushed.append(summarizer.push(sample))
        scored_times.append(
            [score.time for results in [*pushed, summarizer.flush()] for score in results.ratings]
        )
    assert summarizer.policy.version == 1
    assert scored_times[0] == scored_times[1] and len(scored_times[0]) > 40


def test_the_daemon_starts_with_its_tuned_policy_and_stores_what_it_sees(tmp_path, model_config, passing_car):
    folder = install_policy(tmp_path / "state", load_models(model_config).encoder.identity)
    config = write_config(
        tmp_path, {"url": str(passing_car[0])}, model_config, finetune={"enabled": True}, log_level="debug"
    )
    with Daemon(config) as daemon:
        _, header, _ = daemon.wait_for(
            lambda: [each for each in daemon.messages("keyframe") if each[1]["subjects"]]
        )[0]
        assert header["policy"] == 1
        daemon.wait_for(lambda: read_visits(folder.visits_file, 1)[0])
        assert "Subject 1 is sent" in daemon.log
        refusal = run_command(
            "learn", passing_car[0], "--state", tmp_path / "state", "--backbone", "resnet18"
        )
        assert refusal.returncode == 1 and "is in use by another" in refusal.stderr
