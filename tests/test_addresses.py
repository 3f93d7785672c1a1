import pytest

from edge_summarizer.addresses import Endpoint, HostPort
from edge_summarizer.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("9555", "127.0.0.1"),
        (" http://LocalHost:9555/ ", "127.0.0.1"),
        ("box-1.example:9555", "box-1.example"),
        ("[::]:9555", "[::]"),
        ("::1:9555", "[::1]"),
    ],
)
def test_host_and_port_as_people_type_them(text, host):
    assert HostPort.parse(text) == (host, 9555)


@pytest.mark.parametrize("text", ["", "5555", ":5555", "box", "box:0", "box:65536", "http://box:80", "a b:1"])
def test_an_endpoint_needs_a_host_and_a_port(text):
    with pytest.raises(ConfigError, match="not an endpoint"):
        Endpoint.parse(text)


def test_catch_up_is_on_the_next_port():
    assert Endpoint.parse("TCP://[::1]:5555").next() == Endpoint("tcp://[::1]:5556", is_local=True)
