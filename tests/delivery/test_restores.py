"""A state folder that was put back as it was before, and subscribers who had its later keyframes."""

import shutil

import pytest
import zmq

from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from tests.support.keyframes import SimulatedClocks, make_config, make_jpeg
from tests.support.links import send, take


@pytest.mark.parametrize("restored_from", ["copied files", "a disk image", "an image of a running host"])
@pytest.mark.parametrize("lives", [[[5, 6]], [[5, 6, 7]], [[5, 6], [], [7, 8, 9]]], ids=str)
def test_a_state_folder_from_a_backup_loses_the_subscriber_nothing(tmp_path, restored_from, lives):
    config, clocks = make_config(tmp_path / "state"), SimulatedClocks()
    arguments = {"sources": [config.state_dir], "folder": tmp_path / "inbox"}

    def back_up():
        shutil.copytree(config.state_dir, tmp_path / "backup", ignore=shutil.ignore_patterns("socket*"))

    with Outbox(config, clocks) as outbox:
        send(outbox, [1])
        if "running" in restored_from:
            back_up()
            send(outbox, [2])
    if "running" not in restored_from:
        back_up()
    with Outbox(config, clocks) as outbox, Subscriber(**arguments) as subscriber:
        send(outbox, range(outbox.status.sequence + 1, 5))
        assert take(subscriber, 4) == [1, 2, 3, 4]
    if restored_from == "copied files":
        clocks.last_read_ns += 60 * 10**9
    shutil.rmtree(config.state_dir)
    shutil.copytree(tmp_path / "backup", config.state_dir)
    for seeds in lives:
        with Outbox(config, clocks) as outbox:
            send(outbox, seeds)
    later = [seed for seeds in lives for seed in seeds]
    with Outbox(config, clocks) as outbox, Subscriber(**arguments) as subscriber:
        assert take(subscriber, len(later), outbox) == [seed - 4 for seed in later]
    with Outbox(config, clocks) as outbox:
        send(outbox, [20])
        with Subscriber(**arguments) as subscriber, Subscriber([config.state_dir]) as newcomer:
            assert take(subscriber, 1) == [len(later) + 1]
            assert take(newcomer, len(later) + 2) == [1, *range(1, len(later) + 2)]
    pictures = sorted(path.read_bytes() for path in tmp_path.glob("inbox/pictures/*/*.jpg"))
    assert pictures == sorted(make_jpeg(seed) for seed in [1, 2, 3, 4, *later, 20])


def test_no_request_renumbers_a_store_that_was_not_put_back(tmp_path):
    config, sent = make_config(tmp_path), []
    for _ in range(2):
        with Outbox(config) as outbox:
            sent += send(outbox, [1, 2])
    claims = [[], [[9, sent[3].mark]], [[1, sent[3].mark]], [[9, "0" * 24]], [[9, "é"]]]
    claims.append([[each.sequence, each.mark] for each in sent])
    with Outbox(config) as outbox, zmq.Context() as context, context.socket(zmq.REQ) as client:
        client.rcvtimeo = 60_000
        client.connect(f"ipc://{tmp_path}/socket.catch-up")
        for marks in claims:
            client.send_json({"series": sent[0].series, "after": 9, "marks": marks})
            assert client.recv_json()["offered"] == [{"id": sent[0].series, "camera": "gate", "newest": 4}]
        assert send(outbox, [5])[0].series == sent[0].series
        with Subscriber([tmp_path], after={sent[0].series: sent[2]}) as subscriber:
            assert take(subscriber, 2) == [4, 5]
