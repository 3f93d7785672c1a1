"""Sending keyframes through an outbox, and taking them from a subscriber."""

from edge_summarizer.delivery.subscriber import Gap, Keyframe, Status
from tests.support.keyframes import make_jpeg, make_keyframe, wait_for


def send(outbox, seeds):
    return [outbox.send(make_keyframe(seed)) for seed in seeds]


def announce(outbox):
    """A change of state sends a status message at once."""
    outbox.report(camera_up=not outbox.status.camera_up, frozen=False, activity=False)


def take(subscriber, count, outbox=None):
    """The next keyframes as their numbers, and gaps as pairs."""
    taken = []

    def is_done():
        match subscriber.receive(0.2):
            case Keyframe(header, jpeg):
                assert jpeg == make_jpeg(int(header.media_time))
                taken.append(header.sequence)
            case Gap(_, _, first, last):
                taken.append((first, last))
            case None if outbox:
                announce(outbox)
        return len(taken) == count

    wait_for(is_done)
    return taken


def wait_until_live(outbox, subscriber):
    wait_for(lambda: announce(outbox) or isinstance(subscriber.receive(0.1), Status))
    while subscriber.receive(0.3):
        pass
