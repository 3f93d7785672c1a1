"""`run`: starts the parts in order, and feeds the pipeline until a signal says stop."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

from edge_summarizer.clips.recorder import ClipRecorder
from edge_summarizer.clips.serving import answer_video
from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.metrics import Metrics
from edge_summarizer.daemon.picture_reader import PictureReader
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.reading_thread import ReadingThread
from edge_summarizer.daemon.reloading import Reloads
from edge_summarizer.daemon.snapshots import Snapshots
from edge_summarizer.daemon.streams import clip_feed, new_readers
from edge_summarizer.delivery.local import CATCH_UP_NAME
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.monitoring.health import Health, sd_notify
from edge_summarizer.monitoring.server import serving
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.review.control_server import serving_control
from edge_summarizer.select.results import Results
from edge_summarizer.tuning.idle import IdleTuning
from edge_summarizer.video.exif import with_exif
from edge_summarizer.video.frame import Frame

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
REPORT_EVERY_SECONDS = 1.0
REPEAT_LOG_SECONDS = 600.0
# While the model server is unreachable, the detector runs on this CPU at this share of its usual top rate,
# because the host was not sized for the networks and must still decode all its cameras.
# A lower share would lose many fast subjects, also on a host that keeps up.
DETECTOR_SHARE_WITHOUT_SERVER = 0.75
NO_DETECTOR = "there is no detector: run `edge-summarizer prepare` with internet, and restart this camera"


def run_camera(config: Config, reloads: Reloads | None = None) -> None:
    _on_stop_signal(lambda: sys.exit(0))
    reader, picture_reader = new_readers(config)
    health = Health()
    # The folder and the ports come first, so that a clash is reported before minutes of preparation.
    with health.watching_threads(), Outbox(config) as outbox:
        metrics = Metrics(config.camera.name, reader, outbox, picture_reader)
        with (
            serving(config.metrics.listen, metrics.registry, health),
            serving_control(config.state_dir, ("mark", "forget"), config.control.users, beside=CATCH_UP_NAME),
        ):
            with health.starting(lambda: outbox.report(camera_up=False, frozen=False, activity=False)):
                models = load_models(config.model)
                service = Service(config, models, reader, outbox, metrics, health, picture_reader)
                _on_stop_signal(service.stop)
            service.run(reloads)


def _on_stop_signal(action: Callable[[], None]) -> None:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])):
        signal.signal(number, lambda *_: action())


class Service:
    """The daemon's main loop: frames from the reader, keyframes and reports to the outbox."""

    def __init__(
        self,
        config: Config,
        models: Models,
        reader: Reader,
        outbox: Outbox,
        metrics: Metrics,
        health: Health,
        picture_reader: PictureReader | None = None,
    ) -> None:
        self._reader, self._outbox, self._metrics, self._health = reader, outbox, metrics, health
        self._readers: list[ReadingThread] = [reader, picture_reader] if picture_reader else [reader]
        pictures = picture_reader.pictures if picture_reader else None
        self._pipeline = Pipeline(config, models, self._publish, self._announce, pictures)
        self._models = models
        self._config, self._snapshots = config, Snapshots(config.state_dir)
        self._clips = metrics.clips = ClipRecorder(
            config, outbox.recorder, lambda: clip_feed(self._config, reader, picture_reader)
        )
        is_remote = bool(config.clips and config.clips.remote)
        outbox.answer_video = lambda request: answer_video(request, config.state_dir, is_remote)
        self._tuning = IdleTuning(config, models.encoder.identity, metrics.tuning, recorder=outbox.recorder)
        self._stopping = False
        self._unflushed = False
        self._active_since_report = False
        self._was_up = self._is_blind = False
        self._report_due = self._behind_log_due = self._stream_time = 0.0
        self._dropped_when_logged = 0
        metrics.watch_models(self._pipeline, models, config.model)
        self._note_models()
        log.info(
            "Camera %s publishes on %s, with its state in %s",
            *(config.camera.name, config.publish.endpoint or "its state folder's socket", config.state_dir),
        )

    def stop(self) -> None:
        self._stopping = True

    def run(self, reloads: Reloads | None = None) -> None:
        self._tuning.tick(self._pipeline.summarizer, time.monotonic())
        for reader in self._readers:
            reader.start()
        self._clips.start()
        try:
            while not self._stopping and not any(reader.crash for reader in self._readers):
                if reloads and (config := reloads.take(self._config)):
                    self._reload(config)
                self._turn()
            sd_notify("STOPPING=1")
            self._note(self._pipeline.flush(is_end=True))
            self._outbox.report(camera_up=False, frozen=False, activity=False)
        finally:
            self._snapshots.close()
            self._clips.stop()
            self._tuning.close()
            for reader in self._readers:
                reader.stop()
        for reader in self._readers:
            if reader.crash:
                raise reader.crash
        log.info("Stopped")

    def _reload(self, config: Config) -> None:
        self._config = self._clips.config = config
        self._pipeline.reload(config)
        self._outbox.set_zones_and_lines(config.select)

    def _turn(self) -> None:
        if frame := self._reader.backlog.get(POLL_SECONDS):
            self._unflushed, self._stream_time = True, frame.time
            results = self._pipeline.push(frame, self._reader.backlog.seconds_after(frame))
            self._note(results)
            self._snapshots.answer(frame, self._config)
            self._note_view(results.is_blind)
            if self._outbox.is_view_due():
                self._pipeline.repeat_view(frame, results.is_blind)
        elif self._reader.is_overdue:
            # Picks wait for later samples. If none come, they must still go out in time.
            self._flush()
        if time.monotonic() >= self._report_due:
            self._report_due = time.monotonic() + REPORT_EVERY_SECONDS
            self._report()
            self._tuning.tick(self._pipeline.summarizer, time.monotonic())

    def _flush(self) -> None:
        if self._unflushed:
            self._unflushed = False
            self._note(self._pipeline.flush())

    def _note(self, results: Results[Frame]) -> None:
        self._active_since_report |= results.activity > 0
        self._tuning.note(results, time.monotonic(), self._stream_time)

    def _note_view(self, is_blind: bool) -> None:
        if is_blind and not self._is_blind:
            log.warning("The view is blind: the lens is covered, or it is too dark to see")
        elif self._is_blind and not is_blind:
            log.info("The view is back")
        self._is_blind = is_blind

    def _announce(self, message: SubjectMessage, frame: Frame | None) -> None:
        self._outbox.announce(message, partial(self._early_picture, frame) if frame else None)
        self._clips.note(message)

    def _early_picture(self, frame: Frame, message: SubjectMessage) -> Keyframe:
        jpeg = frame.jpeg(self._config.picture)
        header = Header.of_subject(message, frame.captured, frame.media_time, (jpeg.width, jpeg.height))
        return Keyframe(header, with_exif(jpeg.data, header.camera, header.time))

    def _publish(self, keyframe: Keyframe, frame: Frame) -> None:
        if self._outbox.send(keyframe):
            self._metrics.count_keyframe(len(keyframe.jpeg), time.monotonic() - frame.captured_monotonic)

    def _report(self) -> None:
        reader, is_up = self._reader, self._reader.camera_up
        self._outbox.report(is_up, reader.frozen, self._active_since_report, self._is_blind)
        self._active_since_report = False
        # The reader logs the failures that end a connection.
        if self._was_up and not is_up and reader.connected:
            log.warning("Camera down: %s is connected, but gives no usable picture", reader.address.label)
        self._was_up = is_up
        self._snapshots.tick(is_up)
        self._log_drops()
        self._note_models()
        if not reader.hung:
            status = "Watching" if is_up else "Waiting for the camera"
            self._health.beat(f"{status}, but {self._health.fault}" if self._health.fault else status)

    def _note_models(self) -> None:
        server = self._models.server
        away = f"the model server at {server.address} {fault}" if server and (fault := server.fault) else None
        self._health.fault = away if self._models.detector else NO_DETECTOR
        self._pipeline.summarizer.watcher.limit_detector(DETECTOR_SHARE_WITHOUT_SERVER if away else 1.0)

    def _log_drops(self) -> None:
        dropped = self._reader.backlog.dropped
        if dropped > self._dropped_when_logged and time.monotonic() >= self._behind_log_due:
            log.warning(
                "Falling behind: %d samples were dropped. Choose a smaller stream, or a faster host",
                dropped - self._dropped_when_logged,
            )
            self._dropped_when_logged, self._behind_log_due = dropped, time.monotonic() + REPEAT_LOG_SECONDS
