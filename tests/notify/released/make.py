"""Wrote `state/`. Run it in a checkout of bad8f5d: python make.py OUT

That release's `notify` is killed while two alerts wait for an address that is down.
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.keyframes import make_keyframe
from tests.support.site import Mosquitto, Notify, running_camera

scratch, out = Path(tempfile.mkdtemp()), Path(sys.argv[1])
rule = {"to": "json://127.0.0.1:1/hook", "cooldown_seconds": 0}
with Mosquitto(scratch) as broker, running_camera(scratch / "gate") as camera:
    mqtt = {"url": broker.url, "site": "farm"}
    with Notify(scratch, cameras=["gate"], rules=[rule], mqtt=mqtt) as notify:
        notify.wait_for_cameras()
        for seed, kind in enumerate(["person", "vehicle"]):
            camera.send(make_keyframe(seed, kinds=[kind], first_id=seed + 1))
        notify.wait_for(lambda: 'waiting{address="rules[0].to (JSON)"} 2' in notify.metrics)
        notify.wait_for(lambda: 'failing{address="mqtt"} 0' in notify.metrics)
# The index names the scratch folder, which is of no use to the tests.
for name in ("index.sqlite", "notify.sqlite"):
    with closing(sqlite3.connect(scratch / "state-of-notify" / name)) as database:
        database.execute("DELETE FROM names" if name == "index.sqlite" else "SELECT 1")
        database.commit()
        database.execute("VACUUM")
shutil.copytree(scratch / "state-of-notify", out, ignore=shutil.ignore_patterns("lock"))
