"""Subject messages, and the visits that they leave in a folder."""

import json

import zmq

from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Keyframe, Status, SubjectMessage, Subscriber
from edge_summarizer.store.index import read_index
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe, make_subject, wait_for


def visits_of(folder):
    with read_index(folder) as index:
        return list(map(dict, index.execute("SELECT series, id, kind, zones, arrived, left FROM visits")))


def pass_time(outbox, clocks, seconds, activity=False):
    for _ in range(seconds // 5):
        clocks.passed_seconds += 5
        outbox.report(True, False, activity)


def hear_status(subscriber, outbox, clocks):
    wait_for(lambda: pass_time(outbox, clocks, 5) or isinstance(subscriber.receive(0.05), Status))


def test_a_plain_socket_hears_of_an_arrival_and_a_leaving_with_the_id_of_the_picture(tmp_path):
    config, clocks = make_config(tmp_path), SimulatedClocks()
    with Outbox(config, clocks) as earlier:
        earlier.announce(make_subject("arrived", 7))
    with Outbox(config, clocks) as outbox, zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.connect(config.publish.endpoint)
        socket.subscribe("")
        wait_for(lambda: pass_time(outbox, clocks, 5) or socket.poll(50))
        outbox.announce(make_subject("arrived"))
        assert [(each.id, each.kind) for each in outbox.status.present] == [(8, "person")]
        header = outbox.send(make_keyframe(kinds=["person"]))
        outbox.announce(make_subject("left", zones=["gate"], stayed=12.34))
        assert outbox.status.present == ()
        heard = []
        while len(heard) < 2:
            topic, body, *_ = socket.recv_multipart()
            heard += [json.loads(body)] if topic == b"subject/gate/" else []
    assert [(each["event"], each["id"], each["zones"], each["stayed_seconds"]) for each in heard] == [
        ("arrived", header.subjects[0].id, [], 0),
        ("left", header.subjects[0].id, ["gate"], 12.3),
    ]


def test_only_a_subscriber_that_asks_is_given_subject_messages(tmp_path):
    config, clocks = make_config(tmp_path), SimulatedClocks()
    with Outbox(config, clocks) as outbox:
        for subjects in (False, True):
            with Subscriber([config.publish.endpoint], subjects=subjects) as subscriber:
                hear_status(subscriber, outbox, clocks)
                outbox.announce(make_subject("arrived"))
                outbox.report(False, False, False)
                events = [subscriber.receive(60)]
                while not isinstance(events[-1], Status) or events[-1].camera_up:
                    events.append(subscriber.receive(60))
                assert events[-1].present == ()
                assert {type(each) for each in events} - {Keyframe, Status} == (
                    {SubjectMessage} if subjects else set()
                )


def test_an_office_gets_the_visits_that_it_missed_and_those_that_a_crash_cut_short(tmp_path):
    config, clocks, office = make_config(tmp_path / "state"), SimulatedClocks(), tmp_path / "office"

    def catch_up():
        with Subscriber([config.publish.endpoint], folder=office) as subscriber:
            wait_for(
                lambda: (
                    [subscriber.receive(0.05)]
                    and (office / "index.sqlite").exists()
                    and visits_of(office) == visits_of(config.state_dir)
                )
            )
        return [(each["kind"], each["zones"], each["left"] is not None) for each in visits_of(office)]

    with Outbox(config, clocks) as outbox:
        outbox.announce(make_subject("arrived", 1, "other"))
        pass_time(outbox, clocks, 20, activity=True)
        outbox.announce(make_subject("changed", 1, "vehicle", ["drive"], 3))
        outbox.announce(make_subject("left", 1, "vehicle", ["drive"], 9))
        pass_time(outbox, clocks, 20)
        outbox.announce(make_subject("arrived", 2))
        pass_time(outbox, clocks, 20, activity=True)
        assert catch_up() == [("vehicle", '["drive"]', True), ("person", "[]", False)]
    with Outbox(config, clocks) as outbox:
        pass_time(outbox, clocks, 5)
        assert outbox.status.present == ()
        assert catch_up() == [("vehicle", '["drive"]', True), ("person", "[]", True)]


def test_visits_go_when_their_time_is_up_even_on_a_street_that_is_never_quiet(tmp_path):
    config, clocks = make_config(tmp_path, retention={"days": 0.01}), SimulatedClocks()
    with Outbox(config, clocks) as outbox:
        for number in range(1, 21):
            outbox.announce(make_subject("left", number))
            pass_time(outbox, clocks, 100, activity=True)
    kept = [each["id"] for each in visits_of(tmp_path)]
    assert 8 <= len(kept) <= 13 and kept[-1] == 20
