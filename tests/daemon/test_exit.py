"""The daemon's last moments."""

import signal
import sys
import time

from tests.support import daemons
from tests.support.scripted import RtspCamera

# Python is torn down quickly, and a library's destructor then takes its time.
SLOW_EXIT = """
import atexit, ctypes, gc
from edge_summarizer.cli import main
atexit.register(gc.freeze)
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.sleep, 1, None)
main()
"""


def test_a_reader_that_waits_on_its_camera_cannot_crash_the_exit(
    tmp_path, raw_clip, model_config, monkeypatch
):
    monkeypatch.setattr(daemons, "COMMAND", [sys.executable, "-c", SLOW_EXIT])
    with RtspCamera(raw_clip) as camera:
        camera.before_frame = lambda index: time.sleep(60 * (index == 5))
        config = daemons.write_config(tmp_path, {"url": camera.url()}, model_config)
        for _ in range(3):
            with daemons.Daemon(config) as daemon:
                daemon.wait_for(lambda: daemon.metric("frames_sampled_total") >= 2)
                daemon.process.send_signal(signal.SIGTERM)
                assert daemon.process.wait(30) == 0
                assert daemon.log.endswith("Stopped\n")
