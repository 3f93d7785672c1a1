"""A camera that was upgraded with no internet has its backbone, but no detector."""

import shutil

from edge_summarizer.models.recipe import CAMERA_SHAPE, recipe_for
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from tests.support.daemons import Daemon, fetch, write_config
from tests.support.rtsp import free_port


def test_it_goes_on_without_names_fails_its_health_check_and_says_what_to_do(model_config, tmp_path):
    backbone = recipe_for(model_config, CAMERA_SHAPE, "cpu-auto").build_folder
    shutil.copytree(backbone, tmp_path / "cache" / backbone.relative_to(model_config.cache_dir))
    write_video(Scene(Script(10, [ScriptedVisit("car", 2)])), tmp_path / "yard.mp4", 320, 180)
    model = model_config.model_copy(update={"cache_dir": tmp_path / "cache"})
    no_hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path / "hub")}
    with Daemon(write_config(tmp_path, {"url": str(tmp_path / "yard.mp4")}, model), no_hub) as daemon:
        subjects = daemon.wait_for(
            lambda: [each[1]["subjects"] for each in daemon.messages("keyframe") if each[1]["subjects"]], 180
        )
        assert [each["kind"] for each in subjects[0]] == ["other"]
        assert [fetch(daemon.listen, path)[0] for path in ("/healthz", "/livez", "/readyz")] == [
            503,
            200,
            200,
        ]
        assert daemon.metric("detector_missing") == 1 and daemon.notices.count("READY=1")
        [line] = [each for each in daemon.log.splitlines() if "no detector" in each]
        assert "`edge-summarizer prepare`" in line
