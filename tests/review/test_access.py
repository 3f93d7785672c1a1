from types import SimpleNamespace

import pytest

from edge_summarizer.review.access import Guard, Throttle
from edge_summarizer.review.app import create_app
from tests.support.keyframes import fill_folder, make_keyframe

ADDRESSES = [
    "/",
    "/keyframe/0/1",
    "/original/0/1",
    "/picture/0/1.jpg",
    "/thumbnail/0/1.jpg",
    "/stamp",
    "/stories",
    "/static/review.css",
]
RIGHT, WRONG = ("anyone", "süß"), ("süß", "suss")


@pytest.fixture
def app(tmp_path):
    fill_folder(tmp_path, [make_keyframe()])
    return create_app([tmp_path])


def statuses(client, addresses=ADDRESSES, **options):
    return {client.get(address, buffered=True, **options).status_code for address in addresses}


def test_only_the_printed_link_lets_a_browser_in(app, tmp_path):
    token, old_token = Guard(app, None).token, Guard(create_app([tmp_path]), None).token
    owner, stranger = app.test_client(), app.test_client()
    assert "HttpOnly" in owner.get(f"/?token={token}").headers["Set-Cookie"]
    assert statuses(owner) == {200}
    for guess in ("", "ü", token[:-1], old_token):
        assert statuses(stranger, query_string={"token": guess}) == {403}
    assert statuses(stranger) == {403}
    assert "Open the link that view printed" in stranger.get("/").text


def test_a_token_counts_only_under_a_loopback_name(app):
    link = [f"/?token={Guard(app, None).token}"]
    for hosts, status in [
        (("localhost:9", "127.0.0.1:8550", "[::1]:8550"), 200),
        (("evil.example", "localhost.evil.example", "127.0.0.1.example:80"), 403),
    ]:
        assert [statuses(app.test_client(), link, headers={"Host": host}) for host in hosts] == [{status}] * 3


def test_a_password_guards_everything_and_nothing_stands_in_for_it(app):
    token, client = Guard(app, "süß").token, app.test_client()
    assert (
        statuses(client, auth=RIGHT, headers={"Host": "box.example"}) == statuses(client, auth=RIGHT) == {200}
    )
    assert statuses(client, query_string={"token": token}) == {401}
    assert "Basic" in client.get("/", auth=WRONG).headers["WWW-Authenticate"]


def test_guessing_is_slowed_down_but_shuts_out_neither_a_logged_in_browser_nor_another_address(app):
    clock = SimpleNamespace(now_seconds=0)
    Guard(app, "süß", Throttle(lambda: clock.now_seconds))
    owner, guesser = app.test_client(), app.test_client()
    owner.get("/stamp", auth=RIGHT)
    answered = []
    for clock.now_seconds in range(200):
        answered += [clock.now_seconds] * (guesser.get("/stamp", auth=WRONG).status_code == 401)
    assert answered == [0, 1, 2, 3, 5, 9, 17, 33, 65, 125, 185]
    refusal = guesser.get("/stamp", auth=RIGHT)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "46")
    assert statuses(owner, auth=RIGHT) == {200}
    assert statuses(app.test_client(), auth=RIGHT, environ_base={"REMOTE_ADDR": "192.0.2.7"}) == {200}
    clock.now_seconds = 245
    assert statuses(guesser, auth=RIGHT) == {200}


def test_many_addresses_get_no_more_guesses_than_a_few():
    throttle = Throttle(lambda: 0)
    assert sum(not throttle.attempt(f"address {each % 1000}", False) for each in range(5000)) == 17 * 3
