"""A real daemon gives a snapshot, and takes up new areas while it watches."""

import base64
import io
import json
import re
import signal
import socket
import stat
from html import unescape

import numpy as np
import pytest
import yaml
from PIL import Image

from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.snapshots import Snapshots
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.errors import UserError
from edge_summarizer.review.app import create_app
from edge_summarizer.review.snapshot import SOCKET_NAME, fetch_snapshot
from edge_summarizer.samples import Crossing
from edge_summarizer.select.results import Results
from edge_summarizer.select.sightings import NewView
from edge_summarizer.track.places import Places
from edge_summarizer.watcher import Watcher
from tests.clips.rig import decoded
from tests.support.blocks import RED, Block, ColourDetector, Still, encode, picture_of
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import Daemon, write_config

TOP = [[0, 0], [1, 0], [1, 0.2], [0, 0.2]]
ALL = [[0, 0], [1, 0], [1, 1], [0, 1]]


def is_top_hidden(pixels):
    return pixels[: len(pixels) // 8].mean() < 3 < pixels.mean()


def pixels_of(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)))


def take_snapshot(folder):
    """As the page does it."""
    client = create_app([folder], allow_changes=True).test_client()
    address, key = re.search(
        r'action="(/snapshot[^"]*)".*?value="([^"]*)"', client.get("/").text, re.S
    ).groups()
    page = client.post(unescape(address), data={"key": key}).text
    areas, jpeg = re.search(r'data-areas="([^"]*)".*?base64,([^"]*)', page, re.S).groups()
    return json.loads(unescape(areas)), pixels_of(base64.b64decode(jpeg))


def test_a_reload_changes_zones_and_hidden_areas_without_a_gap(tmp_path, model_config):
    clip = write_clip(tmp_path / "a.mp4", sliding_block(120, fps=5), fps=5, gop=5)
    path, folder = write_config(tmp_path, {"url": str(clip)}, model_config, clips={}), tmp_path / "state"
    settings = yaml.safe_load(path.read_text())
    with Daemon(path) as daemon:
        daemon.wait_for(lambda: any(each["camera_up"] for _, each in daemon.messages("status")))
        daemon.wait_for(lambda: daemon.messages("subject"))
        areas, pixels = take_snapshot(folder)
        assert areas["zones"] == {} and pixels.shape == (180, 320, 3) and not is_top_hidden(pixels)
        assert stat.S_IMODE((folder / SOCKET_NAME).stat().st_mode) == 0o660

        path.write_text(yaml.safe_dump(settings | {"select": {"zones": {"yard": [[0, 0]]}}}))
        daemon.process.send_signal(signal.SIGUSR1)
        daemon.wait_for(lambda: re.search("Not reloaded.*select.zones.yard", daemon.log))

        select = {"zones": {"<yard>": ALL}, "lines": {"gate": [[0.5, 0], [0.5, 1]]}}
        changes = {"select": select, "picture": {"hide": [TOP]}, "retention": {"days": 3}}
        path.write_text(yaml.safe_dump(settings | changes))
        daemon.process.send_signal(signal.SIGUSR1)
        daemon.wait_for(lambda: "changes under retention need a restart" in daemon.log)
        earlier_clips = set(folder.rglob("*.mp4"))
        areas, pixels = take_snapshot(folder)
        assert areas["zones"] == select["zones"] and areas["hide"] == [TOP] and is_top_hidden(pixels)
        daemon.wait_for(lambda: any(each["zones"] == ["<yard>"] for _, each in daemon.messages("subject")))
        daemon.wait_for(lambda: daemon.messages("status")[-1][1].get("lines") == ["gate"])
        daemon.wait_for(lambda: is_top_hidden(pixels_of(daemon.messages("keyframe")[-1][2])))
        is_up = [each["camera_up"] for _, each in daemon.messages("status")]
        assert all(is_up[is_up.index(True) :]) and daemon.metric("reconnects_total") == 0
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    last_clip = max(set(folder.rglob("*.mp4")) - earlier_clips)
    assert all(is_top_hidden(pixels) for _, pixels in decoded(last_clip))
    assert not list(folder.glob("socket*"))


def test_without_a_picture_a_snapshot_says_why(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="No daemon is running"):
        fetch_snapshot(tmp_path)
    with Outbox(Config(camera={"url": ""}, state_dir=tmp_path)):
        with pytest.raises(UserError, match="still starting"):
            fetch_snapshot(tmp_path)
        (snapshots := Snapshots(tmp_path)).tick(camera_up=False)
        (tmp_path / SOCKET_NAME).unlink()
        snapshots.tick(camera_up=False)
        # The daemon's turn comes between the request and the reading of its reply.
        makefile = socket.socket.makefile
        monkeypatch.setattr(
            socket.socket, "makefile", lambda *given: snapshots.tick(camera_up=False) or makefile(*given)
        )
        with pytest.raises(UserError, match="The camera is down"):
            fetch_snapshot(tmp_path)
        snapshots.close()


def test_a_visit_outlasts_a_reload_and_only_the_new_areas_count():
    """One walker is in view at the reload, and another comes later, in the newly ignored top."""
    watcher, results, seen = Watcher(encode, ColourDetector()), Results(), []
    for time in np.arange(0, 60, 0.2).round(1):
        if time == 7:
            places = Places({"all": ALL}, {"gate": [(0.8, 1), (0.8, 0)]})
            watcher.replace_areas([[(0, 0), (1, 0), (1, 0.3), (0, 0.3)]], places)
        walkers = Block(30 * (time - 3)), Block(30 * (time - 20), RED, top=5)
        seen += watcher.push(Still(picture_of(*walkers), time), results)
    watcher.flush(results, keep_resting=False)
    [left] = [each for each in results.passages if each.event == "left"]
    assert (
        left.subject.id == 1
        and left.subject.zones == ("all",)
        and left.subject.crossed == (Crossing("gate", "in"),)
    )
    assert [each.change.what for each in seen if isinstance(each, NewView)] == ["opened"] * 2


def test_a_newly_hidden_area_is_not_taken_for_something_that_was_left():
    watcher, results, seen, picture = Watcher(encode, ColourDetector()), Results(), [], picture_of()
    for time in np.arange(0, 40, 0.2).round(1):
        if time == 7:
            watcher.replace_areas([[(0, 0), (0.2, 0), (0.2, 0.25), (0, 0.25)]], Places())
            picture = picture.copy()
            picture[:44, :64] = 0
        seen += watcher.push(Still(picture, time), results)
    assert [each.change.what for each in seen if isinstance(each, NewView)] == ["opened"] * 2
