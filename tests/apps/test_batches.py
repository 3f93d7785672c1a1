"""Many files on several processes, here and on a Dask cluster. The cars are unnamed, which is quicker."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from distributed import Client
from tqdm import tqdm

from edge_summarizer.apps import executors, worker
from edge_summarizer.apps import summarize as summarize_module
from edge_summarizer.apps.batches import Batch, divide, joined, until_handover
from edge_summarizer.apps.cluster import dask_workers
from edge_summarizer.apps.watching import Picked, Place, Report
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import SubjectMessage
from edge_summarizer.samples import Box, Subject
from edge_summarizer.store.index import read_index
from edge_summarizer.video.files import read_samples
from edge_summarizer.video.listing import VideoFile
from edge_summarizer.video.names import read_name
from edge_summarizer.video.recordings import Recording
from tests.apps import test_exports
from tests.apps.test_exports import pictures, story
from tests.support.clips import write_clip
from tests.support.deployment import pod_commands
from tests.support.detectors import own_file
from tests.support.keyframes import make_keyframe, wait_for
from tests.support.rtsp import free_port

START = datetime(2024, 5, 21, 17, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


@pytest.fixture(scope="module")
def blind_config(tmp_path_factory):
    """Its detector finds nothing."""
    folder = tmp_path_factory.mktemp("blind")
    detector = own_file(folder / "blind.onnx", scores=((0.0, 0.0, 0.0),))
    (config := folder / "gate.yaml").write_text(f"model: {{detector: {detector}}}")
    return config


@pytest.fixture(scope="module")
def summarize(blind_config):
    def run(*videos, out, flags=()):
        return test_exports.summarize(*videos, out=out, flags=["--config", blind_config, *flags])

    return run


def recordings(count, seconds, every):
    paths = (Path(f"{number}.mp4") for number in range(count))
    return [
        Recording(VideoFile(path, read_name(path), path.name, seconds, None), at(number * every), "name")
        for number, path in enumerate(paths)
    ]


def report(second, began=0, **changes):
    """Of files that last 100 s, by a batch that began at `began`."""
    quiet = Report(Place(*divmod(second, 100)), second - began, at(second), 0, False, [], [], 0, True)
    return quiet._replace(**changes)


@pytest.mark.parametrize(
    ("files", "workers", "expected"),
    [
        pytest.param((3, 60, 300), 2, [(0, 1, 1), (1, 2, 2), (2, 3, 3)], id="apart"),
        pytest.param((4, 10, 300), 2, [(0, 2, 2), (2, 4, 4)], id="short and apart"),
        pytest.param((10, 60, 60), 2, [(0, 5, 8), (5, 10, 10)], id="following on"),
        pytest.param((3, 3600, 3595), 2, [(0, 1, 2), (1, 2, 3), (2, 3, 3)], id="long and overlapping"),
        pytest.param((15, 10, 10), 8, [(0, 15, 15)], id="too short to learn twice"),
    ],
)
def test_batches_cover_every_file_and_overlap_only_within_a_scene(files, workers, expected):
    batches = divide(recordings(*files), workers)
    assert [(it.first_file, it.next_file, it.first_file + len(it.recordings)) for it in batches] == expected


@pytest.mark.parametrize(("busy", "last"), [(range(0), 160), (range(150, 171), 180), (range(300), 220)])
def test_a_batch_reads_on_until_the_next_knows_the_scene_and_nobody_is_there(busy, last):
    reports = (report(second, is_empty=second not in busy) for second in range(300))
    assert list(until_handover(reports, Batch([], 0, 1, 120)))[-1].time == last


def test_at_a_busy_cut_nothing_is_told_twice_and_nothing_is_lost():
    def left(arrived, second):
        subject = Subject(1, "person", 0.9, Box(0, 0, 1, 1), ())
        return SubjectMessage.of_passage("left", subject, "gate", at(second), second - arrived)

    def picked(second, began):
        return Picked(make_keyframe(time=at(second)), 1, second - began)

    earlier = [*map(report, range(201)), report(200, news=[picked(198, 0), left(190, 200)], is_end=True)]
    later = {second: report(second, 100) for second in range(100, 300)}
    later[100] = report(100, 100, news=[picked(100, 100)])
    later[203] = report(203, 100, news=[picked(198, 100), picked(199, 100), left(190, 202), left(199, 202)])
    found = list(joined([earlier, later.values()]))
    assert [each.time for each in found if not each.is_end] == list(range(300))
    news = [item for each in found for item in each.news]
    assert [each.time for each in news if isinstance(each, Picked)] == [198, 199]
    assert [each.arrived for each in news if isinstance(each, SubjectMessage)] == [at(190), at(199)]


@pytest.fixture(scope="module")
def exports(tmp_path_factory, passing_car):
    """Ten files that follow on, and two that stand alone. A car passes across each cut."""
    folder = tmp_path_factory.mktemp("exports")
    passing = [frame.rgb(320, 180) for frame in read_samples(passing_car[0])]
    still = [passing[-1]] * 110
    clip = write_clip(folder / "ch01_20240521170030.mp4", passing[20:] + still + passing[:20], fps=5)
    write_clip(folder / "ch01_20240521170000.mp4", [passing[0]] * 130 + passing[:20], fps=5)
    for seconds in (*range(60, 300, 30), 3600, 7200):
        (folder / f"ch01_{at(seconds):%Y%m%d%H%M%S}.mp4").hardlink_to(clip)
    return folder


@pytest.fixture(scope="module")
def on_one_core(tmp_path_factory, summarize, exports, model_config):
    out = tmp_path_factory.mktemp("one")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _: {0})
        summarize(exports, out=out)
    return out


@pytest.fixture
def two_cores(monkeypatch, model_config):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    before = set(psutil.Process().children())
    yield
    # Python keeps one small process, which cleans up after the others.
    assert all(
        "resource_tracker" in str(each.cmdline()) for each in set(psutil.Process().children()) - before
    )


def summary(folder):
    _, visits = story(folder)
    headers = [each.header for each in pictures(folder)]
    subjects = {(each.series, it.id) for each in headers for it in each.subjects}
    openings = [each.time for each in headers if each.reason == "scene" and not each.change]
    with read_index(folder) as index:
        [seconds] = index.execute("SELECT round(sum(end - start)) FROM spans").fetchone()
    return openings, len(subjects), visits, seconds


def test_two_processes_find_what_one_does(tmp_path, summarize, exports, on_one_core, two_cores, monkeypatch):
    watch, given = executors.watch_in_parallel, []
    monkeypatch.setattr(
        summarize_module, "watch_in_parallel", lambda *how: given.extend(how[2]) or watch(*how)
    )
    headers = summarize(exports, out=tmp_path, flags=["--plot"])
    assert [batch.first_file for batch in given] == [0, 6, 10, 11]
    views, subjects, *_ = summary(tmp_path)
    assert len(views) == 3 and subjects >= 9
    assert summary(tmp_path) == summary(on_one_core)
    assert [each["time"][:19] for each in headers] == sorted(each["time"][:19] for each in headers)
    assert summarize(exports, out=tmp_path) == []


def killed_at_the_last(setup, batch, progress):
    """Runs in a worker. It dies once the first batch is stored."""
    if batch.first_file == 1:
        wait_for(lambda: list(Path(os.environ["OUT"]).glob("pictures/*/*.jpg")), 120)
        signal.raise_signal(signal.SIGKILL)
    return worker.watch_batch(setup, batch, progress)


def test_a_killed_process_is_told_of_and_the_run_resumes(
    tmp_path, summarize, exports, two_cores, monkeypatch
):
    files = [min(exports.iterdir()), max(exports.iterdir())]
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"was killed\. Run this again"):
        patch.setenv("OUT", str(tmp_path))
        patch.setattr(executors, "watch_batch", killed_at_the_last)
        summarize(*files, out=tmp_path)
    assert {each.header.file for each in pictures(tmp_path)} == {files[0].name}
    assert {each["file"] for each in summarize(*files, out=tmp_path)} == {files[1].name}


def test_a_process_warns_through_its_parent(tmp_path, summarize, exports, two_cores, caplog, monkeypatch):
    monkeypatch.setattr(executors, "progress_bar", lambda total: tqdm(total=total, disable=True))
    (config := tmp_path / "gate.yaml").write_text(f"model: {{server: {free_port()}}}")
    clip = min(exports.iterdir())
    raw = write_clip(
        tmp_path / "ch01_20240522090000.h264", [next(read_samples(clip)).rgb(64, 36)] * 2100, fps=100
    )
    with caplog.at_level(logging.INFO, "edge_summarizer"):
        summarize(clip, raw, out=tmp_path / "out", flags=["--config", config])
    assert "Reading on 2 processes" in caplog.text and "2 of 2 batches are done" in caplog.text
    assert caplog.text.count("warns: Using this host's CPU") == 1
    assert caplog.text.count("claims 100 fps") == 1


class Cluster(ExitStack):
    """A real scheduler and two workers on loopback, started as the Kubernetes manifest starts them."""

    def __init__(self, folder):
        super().__init__()
        self.address, self._folder = f"tcp://127.0.0.1:{(port := free_port())}", folder
        scheduler, worker = (
            [word.replace("tcp://dask:8786", self.address).replace("=8786", f"={port}") for word in command]
            for command in pod_commands("dask")
        )
        self.scheduler = self._start(*scheduler)
        self.workers = {name: self._start(*worker, "--name", name) for name in "ab"}
        self.client = self.enter_context(Client(self.address, timeout=60, set_as_default=False))
        self.client.wait_for_workers(2, timeout=60)

    def _start(self, *arguments):
        command = [sys.executable, "-m", *arguments]
        path = {"PYTHONPATH": str(Path(__file__).parents[2])}
        process = self.enter_context(subprocess.Popen(command, cwd=self._folder, env=os.environ | path))
        self.callback(process.kill)
        return process

    def busy_worker(self):
        names = {address: each["name"] for address, each in self.client.scheduler_info()["workers"].items()}
        return next(
            self.workers[names[address]] for address, tasks in self.client.processing().items() if tasks
        )


@pytest.fixture
def cluster(tmp_path_factory, two_cores):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def on_first_progress(monkeypatch, action):
    """Returns the seconds that the bar has shown."""
    shown = []

    def update(bar, seconds):
        bar.n += seconds
        shown.append(bar.n)
        if len(shown) == 1:
            threading.Thread(target=action).start()

    monkeypatch.setattr("tqdm.tqdm.update", update)
    return shown


def test_a_cluster_gives_one_hosts_keyframes_though_a_worker_is_killed(
    tmp_path, summarize, exports, cluster, monkeypatch, caplog
):
    summarize(exports, out=tmp_path / "here")
    shown = on_first_progress(monkeypatch, lambda: cluster.busy_worker().kill())
    monkeypatch.chdir(exports.parent)
    summarize(exports.name, out=tmp_path / "there", flags=["--cluster", cluster.address])
    assert sorted(str(each.poll()) for each in cluster.workers.values()) == ["-9", "None"]
    assert caplog.text.count("is gone, so its files wait for another") == 1
    assert story(tmp_path / "there") == story(tmp_path / "here")
    here, there = ([each.path.read_bytes() for each in pictures(tmp_path / it)] for it in ("here", "there"))
    assert here == there
    assert shown == sorted(shown) and len(set(shown)) > 8 and shown[-1] == pytest.approx(360)
    assert summarize(exports, out=tmp_path / "there", flags=["--cluster", cluster.address]) == []


def report_for_ever(progress):
    while True:
        progress((0, 0))
        time.sleep(0.05)


def test_the_cluster_listens_only_on_its_own_address_and_an_interrupted_run_frees_its_workers(cluster):
    processes = (psutil.Process(each.pid) for each in (cluster.scheduler, *cluster.workers.values()))
    assert {each.laddr.ip for process in processes for each in process.net_connections()} == {"127.0.0.1"}
    begun = threading.Event()
    with dask_workers(cluster.address, lambda _: begun.set()) as workers:
        workers.executor.submit(report_for_ever, workers.progress)
        assert begun.wait(120)
    wait_for(
        lambda: not any(cluster.client.run(lambda dask_worker: len(dask_worker.active_threads)).values()), 60
    )


def test_a_clusters_faults_get_one_line_each(tmp_path, summarize, exports, cluster, monkeypatch):
    flags = ["--cluster", cluster.address]
    # This path leads to the files only in a process whose current folder holds them.
    with monkeypatch.context() as patch:
        patch.chdir(exports)
        with pytest.raises(UserError, match=r"^The worker on .* cannot read /proc/self/cwd/ch01.*same path$"):
            summarize("/proc/self/cwd", out=tmp_path, flags=flags)
    with pytest.raises(UserError, match="need one process"):
        summarize(exports, out=tmp_path, flags=[*flags, "--explain"])
    (config := tmp_path / "gate.yaml").write_text("model: {weights: absent.pth}")
    with pytest.raises(UserError, match=r"^The worker on .* failed: Cannot read the weights file .*absent"):
        summarize(exports, out=tmp_path, flags=[*flags, "--config", config])
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"^Install absent for the scheduler"):
        patch.setattr("edge_summarizer.apps.cluster.PACKAGE", "absent")
        summarize(exports, out=tmp_path, flags=flags)
    on_first_progress(monkeypatch, cluster.scheduler.kill)
    with pytest.raises(UserError, match=r"^The scheduler at .* was lost\. Run this again to resume$"):
        summarize(exports, out=tmp_path, flags=flags)
    monkeypatch.setattr("edge_summarizer.apps.cluster.CONNECT_SECONDS", 0.2)
    for address in (cluster.address, "127.0.0.1:port"):
        with pytest.raises(UserError, match="No Dask scheduler answers"):
            summarize(exports, out=tmp_path, flags=["--cluster", address])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_the_processes_end_with_their_parent(tmp_path, exports, model_config, blind_config, number):
    code = "import os; os.sched_getaffinity = lambda _: {0, 1}; from edge_summarizer.cli import main; main()"
    command = [sys.executable, "-c", code, "summarize", exports, "--out", tmp_path, "--backbone", "resnet18"]
    command += ["--config", blind_config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as parent:
        wait_for(lambda: list(tmp_path.glob("pictures/*/*.jpg")), 120)
        children = psutil.Process(parent.pid).children()
        (os.killpg if number == signal.SIGINT else os.kill)(parent.pid, number)
        # The children hold this pipe too, so it closes only when they have all ended.
        assert "Traceback" not in parent.communicate(timeout=30)[1]
    assert len(children) >= 2
