from datetime import time

import pytest

from edge_summarizer.errors import ConfigError
from edge_summarizer.notify.addresses import AddressBook
from edge_summarizer.notify.config import load_notify_config
from edge_summarizer.notify.mqtt.uplink import broker_and_site

HOOK = "json://127.0.0.1:1/hook"


def load(tmp_path, text):
    (tmp_path / "notify.yaml").write_text(text)
    config = load_notify_config(tmp_path / "notify.yaml")
    return config, AddressBook(config), config.mqtt and broker_and_site(config.mqtt)


def test_a_file_as_people_type_it(tmp_path):
    (tmp_path / "addresses").write_text(f"\ufeff# the owner\r\n {HOOK}2 \r\n\r\n{HOOK}\r\n")
    config, book, (broker, site) = load(
        tmp_path,
        f"""
cameras: [state/gate, 127.0.0.1:5555, {{source: "tcp://127.0.0.1:5565", server_key: abc}}]
mqtt:
  url: MQTT://farm:p%40ss@127.0.0.1
rules:
  - to: {HOOK}
    kinds: Person, vehicle
    zones: no
    modes: [off, Home]
    hours: 22.00 \N{EN DASH} 6:30, 12-13
digest:
  to_file: addresses
  at: 7:15
""",
    )
    assert [each.source for each in config.cameras[:2]] == [str(tmp_path / "state/gate"), "127.0.0.1:5555"]
    (rule,) = config.rules
    assert (rule.kinds, rule.zones, rule.hours) == (["person", "vehicle"], ["no"], [(1320, 390), (720, 780)])
    assert rule.modes == ["off", "home"]
    assert (config.digest.at, len(book.all), len(book.of_digest)) == (time(7, 15), 2, 2)
    assert (broker.port, broker.password, site) == (1883, "p@ss", "farm")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "nothing to do"),
        ("camera: {url: x}", "a camera's config"),
        ("rules: [{kinds: person}]", "rules[0] needs an address"),
        (
            f"rules: [{{to: {HOOK}}}, {{to: {HOOK}, kind: person}}]",
            "rules[1].kind. Did you mean rules.kinds?",
        ),
        (f"rules: [{{to: {HOOK}, kinds: [human]}}]", "rules[0].kinds[0] should be 'person', "),
        (f"rules: [{{to: {HOOK}, kinds: []}}]", "rules[0].kinds is an empty list"),
        (f"rules: [{{to: {HOOK}, hours: 10pm-6am}}]", "rules[0].hours[0] should be like 22:00-06:00"),
        (f"rules: [{{to: {HOOK}, hours: 06:00-06:00}}]", "begins when it ends"),
        (f"rules: [{{to: {HOOK}, min_score: 50}}]", "rules[0].min_score should be less"),
        (f"rules: [{{to: {HOOK}, report: down, kinds: person}}]", "rules[0] filters subjects"),
        (f"rules: [{{to: {HOOK}, report: down, lines: gate}}]", "rules[0] filters subjects by `lines`"),
        (f"rules: [{{to: {HOOK}, modes: [armed]}}]", "rules[0].modes[0] should be 'away', "),
        (f"rules: [{{to: {HOOK}, days: weekend}}]", "rules[0].days[0] should be 'mon', "),
        (f"rules: [{{to: {HOOK}, direction: left}}]", "rules[0].direction should be 'in' or 'out'"),
        (f"rules: [{{to: {HOOK}, min_stay_seconds: -1}}]", "rules[0].min_stay_seconds should be greater"),
        (f"rules: [{{to: {HOOK}, report: stolen}}]", "rules[0].report[0] should be 'subjects', "),
        ("heartbeat: example.com/SECRET", "heartbeat should be a web address"),
        (f"{{page_url: 'javascript:x', rules: [{{to: {HOOK}}}]}}", "page_url should be a web address"),
        ("rules: [{to: 'https://127.0.0.1/SECRET'}]", "rules[0].to is not an address"),
        ("rules: [{to: 'tgram://SECRET'}]", "rules[0].to is not an address"),
        ("rules: [{to_file: 'tgram://SECRET'}]", "Cannot read the file that rules[0].to_file names"),
        (f"digest: {{to: {HOOK}, at: '25:00'}}", "digest.at should use the 24-hour clock"),
        ("mqtt: {url: 'mqtt://me:SECRET/x@127.0.0.1'}", "mqtt: The broker's address should look like"),
        ("mqtt: {url: 'mqtt://127.0.0.1', password: SECRET}", "name that in mqtt.password_file"),
        ("mqtt: {url: 'mqtt://127.0.0.1', ca_file: ca.crt}", "does not begin with mqtts://"),
    ],
)
def test_a_fault_is_one_line_that_names_it_and_no_secret(tmp_path, text, words):
    with pytest.raises(ConfigError) as error:
        load(tmp_path, text)
    assert words in str(error.value)
    assert "\n" not in str(error.value) and "SECRET" not in str(error.value)


def test_a_credential_stands_in_for_the_file_of_its_name(tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/addresses").write_text(HOOK)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    _, book, _ = load(tmp_path, "rules: [{to_file: addresses}]")
    assert [each.label for each in book.all.values()] == ["rules[0].to_file line 1 (JSON)"]
