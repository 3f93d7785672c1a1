"""A real Home Assistant discovers a camera through `notify` and Mosquitto, and follows it.

    python3.14 -m venv ha
    ha/bin/pip install --no-compile homeassistant aiohasupervisor paho-mqtt PyTurboJPEG av numpy
    sudo unshare --net .venv/bin/python -m benchmarks.home_assistant ha/bin/python SCRATCH

`unshare` leaves it no network but loopback.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from tests.support.alerts import message
from tests.support.daemons import run_command
from tests.support.keyframes import make_jpeg, make_keyframe, make_subject
from tests.support.rtsp import free_port
from tests.support.site import Mosquitto, Notify, Process, running_camera


def main(python: str, scratch: Path) -> None:
    if subprocess.check_output(["ip", "-oneline", "address"]):
        sys.exit("Run it under `unshare --net`, where there is no address yet")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (scratch / "ha").mkdir(parents=True)
    (scratch / "ha/configuration.yaml").touch()
    broker = Mosquitto(scratch)
    command = [python, "-I", Path(__file__).with_name("inside.py"), scratch / "ha", broker.port, free_port()]
    notify = Notify(scratch, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})

    def states() -> dict[str, str]:
        lines = [line for line in home.log.splitlines() if line.startswith("{") and line.endswith("}")]
        return json.loads(lines[-1]) if lines else {}

    def see(step: str, picture: int | None, *on: str) -> None:
        """Waits until just these sensors are on, and the camera shows that keyframe, or is unavailable."""
        digest = "unavailable" if picture is None else hashlib.sha256(make_jpeg(picture)).hexdigest()[:8]
        wanted = {f"binary_sensor.gate_{name}": "on" for name in on} | {"camera.gate_latest_picture": digest}

        def shown() -> dict[str, str]:
            return {key: value for key, value in states().items() if value == "on" or key in wanted}

        home.wait_for(lambda: shown() == wanted, 300)
        print(f"{step}: {len(states())} entities. On: {', '.join(on) or 'none'}. Picture: {digest}")

    def see_state(step: str, entity: str, state: str) -> None:
        home.wait_for(lambda: states().get(entity) == state, 300)
        print(f"{step}: {entity} is {state}")

    with broker, Process(command, scratch / "ha.log") as home, notify:
        home.wait_for(lambda: "Home Assistant 2" in home.log, 600)
        print(next(line for line in home.log.splitlines() if line.startswith("Home Assistant")))
        with running_camera(scratch / "gate", zones=["path"], lines=["drive"]) as camera:
            camera.send(make_keyframe(0))
            see("Discovered", 0, "up")
            here = ("up", "occupancy", "person_occupancy")
            camera.announce(make_subject("arrived"))
            see("A person arrives", 0, *here)
            camera.announce(make_subject("changed", zones=["path"]))
            camera.send(make_keyframe(1))
            see("and enters the zone", 1, *here, "path_occupancy", "path_person_occupancy")
            notify.kill()
            see("notify is killed", None)
            camera.announce(make_subject("left", zones=["path"]))
            camera.health["blind"] = True
            notify.start()
            see("and is back. The person has left, and the lens is covered", 1, "up", "blind")
            camera.health["blind"] = False
            camera.announce(make_subject("arrived", 2, "vehicle"))
            see("A vehicle arrives", 1, "up", "occupancy", "vehicle_occupancy")
            camera.announce(
                message("changed", 2, kind="vehicle", crossed=[{"line": "drive", "direction": "in"}])
            )
            see_state("and crosses the line", "sensor.gate_drive_vehicle_in", "1")
            (scratch / "ha/select").write_text("home")
            see_state("Home Assistant sets the mode", "select.farm_mode", "home")
            assert run_command("arm", "--config", notify.path).stdout == "home\n"
            run_command("arm", "off", "--config", notify.path, check=True)
            see_state("`arm` sets it", "select.farm_mode", "off")
        see("The daemon ends", None)
        assert states()["binary_sensor.gate_up"] == "off"


main(sys.argv[1], Path(sys.argv[2]).absolute())
