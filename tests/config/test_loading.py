import re
import traceback
from pathlib import Path

import pytest
import yaml

from edge_summarizer.addresses import HostPort
from edge_summarizer.config.loading import known_keys, load_config, load_settings
from edge_summarizer.config.schema import ClipsConfig
from edge_summarizer.errors import ConfigError

ROOT = Path(__file__).parents[2]
CAMERA = "camera:\n  url: rtsp://192.0.2.10/stream1\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "gate.yaml"
        path.write_bytes(text.encode(encoding))
        return load_config(path)

    return load


def keys_of(section):
    return section if isinstance(section, dict) else []


def test_the_full_example_has_every_key_at_its_default(load):
    text = (ROOT / "configs/full.yaml").read_text()
    assert load(text) == load((ROOT / "configs/minimal.yaml").read_text())
    text = re.sub(r"(?m)^# (clips:|  )", r"\1", text)
    assert load(text).clips == ClipsConfig()
    sections = yaml.safe_load(text)
    written = [*sections, *(f"{name}.{key}" for name, keys in sections.items() for key in keys_of(keys))]
    assert sorted(written) == sorted(known_keys())


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in known_keys() if "." in key and f"`{key}`" not in manual] == []


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_examples_load(device):
    assert load_config(ROOT / f"configs/{device}.yaml").model.device == device.replace("gpu", "cuda")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows(load, encoding):
    text = CAMERA + "  name: Einfahrt Süd\n"
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


def test_text_copied_from_a_web_page(load):
    assert load(CAMERA.replace(" ", "\N{NO-BREAK SPACE}")) == load(CAMERA)


@pytest.mark.parametrize("name", ["007", "no", "Einfahrt Süd", "1.10", "12:30", "2024-01-01"])
def test_names_stay_as_typed(load, name):
    config = load(f"{CAMERA}  name: {name}\n")
    assert config.camera.name == name


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("model.device", "CUDA", "cuda"),
        ("model.backbone", "ResNet-50", "resnet50"),
        ("model.threads", "'2'", 2),
        ("model.server", "8001", "127.0.0.1:8001"),
        ("model.server", "grpc://triton:8001", "triton:8001"),
        ("model.server", "'[::1]:8001'", "[::1]:8001"),
        ("picture.jpeg_quality", "070", 70),
        ("finetune.idle_seconds", '"1.5"', 1.5),
        ("finetune.enabled", "No", False),
        ("retention.size", "1.5 GB", 1_500_000_000),
        ("retention.size", "500M", 500_000_000),
        ("camera.rotation", "'-90'", 270),
        ("camera.pixel_aspect", "12:11", 12 / 11),
        ("camera.transport", "UDP", "udp"),
        ("camera.fingerprint", "sha256 Fingerprint=" + ":".join(["AB"] * 32), "ab" * 32),
        ("camera.fingerprint", "01" * 32, "01" * 32),
        ("camera.username", "0123", "0123"),
        ("camera.name", "Su\u0308d", "Süd"),
        ("select.ignore", "[[[0, 0], ['1', 0], [1, .5]]]", [[(0, 0), (1, 0), (1, 0.5)]]),
    ],
)
def test_values_as_people_type_them(load, key, typed, meant):
    section, name = key.split(".")
    header = "" if section == "camera" else f"{section}:\n"
    assert getattr(getattr(load(f"{CAMERA}{header}  {name}: {typed}\n"), section), name) == meant


@pytest.mark.parametrize(
    "name",
    [
        "Anna's door",
        "Door #2",
        "In/Out",
        "मुख्य द्वार",
        "ประตูหน้า",
        "Su\u0308d",
        "a: b, c",
        "password desk",
        "🚪",
    ],
)
def test_a_zones_name_is_any_text(load, name):
    config = load(f'{CAMERA}select:\n  zones:\n    "{name}": [[0, 0], [1, 0], [1, 1]]\n')
    assert list(config.select.zones) == [name.replace("u\u0308", "ü")]


@pytest.mark.parametrize(
    ("line", "is_on"), [("", False), ("clips:", True), ("clips: {}", True), ("clips: ~", False)]
)
def test_clips_are_kept_only_if_the_key_is_there(load, line, is_on):
    assert bool(load(CAMERA + line).clips) == is_on


def test_paths_are_relative_to_the_file(load, tmp_path):
    (tmp_path / "clip.mp4").touch()
    config = load("camera:\n  url: clip.mp4\n  password_file: secret\nstate_dir: ~/state\n")
    assert config.camera.url == str(tmp_path / "clip.mp4")
    assert config.camera.password_file == tmp_path / "secret"
    assert config.state_dir == Path.home() / "state"


def test_default_name_and_state_folder(load, monkeypatch, tmp_path):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    assert load(CAMERA).state_dir.parts[-2:] == ("edge-summarizer", "gate")
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    assert load(CAMERA).state_dir == tmp_path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "camera.url is missing"),
        ("camera:\n  ulr: x\n", "unknown key camera.ulr. Did you mean camera.url?"),
        (CAMERA + "backbone: resnet50\n", "Did you mean model.backbone?"),
        (CAMERA + "  url: rtsp://192.0.2.11\n", "line 3 repeats the key url"),
        (CAMERA + CAMERA, "line 3 repeats the key camera"),
        (CAMERA + "\tname: x\n", "line 3 has a tab"),
        (CAMERA + "  name: ../x\n", "camera.name should have"),
        (CAMERA + "model:\n  device: gpu\n", "model.device should be 'auto', 'cuda' or 'cpu'"),
        (CAMERA + "retention:\n  size: 1,5 GB\n", "retention.size should be a size"),
        (CAMERA + "retention:\n  size: 2\n", "retention.size should be greater"),
        (CAMERA + "retention:\n  days: nan\n", "retention.days should be a finite number"),
        (
            CAMERA + "select:\n  ignore: [[[0, 0], [640, 0], [1, 1]]]\n",
            "select.ignore[0][1][0] should be less",
        ),
        (CAMERA + "metrics:\n  listen: localhost\n", "metrics.listen should be HOST:PORT"),
        ("camera:\n  url: missing.mp4\n", "missing.mp4"),
        (CAMERA + "state_dir: ~nosuchuser/x\n", "state_dir starts with the home folder of an unknown user"),
        (CAMERA + "  password_file: ~nosuchuser/x\n", "camera.password_file starts with the home folder"),
        ("camera:\n  url: ~nosuchuser/x.mp4\n", "camera.url is neither a file"),
        (CAMERA + 'state_dir: "cameras\\01"\n', "state_dir should be a path"),
        (CAMERA + "  fingerprint: ab:cd\n", "camera.fingerprint should be"),
        (CAMERA + "  name: gate\n    more\n", "line 4 is read as part of another key's value"),
        (CAMERA + "select:\n  zones:\n    Süd: []\n    Su\u0308d: []\n", "line 6 repeats the key Süd"),
        (CAMERA + 'select:\n  zones:\n    "a\\nb": []\n', "select.zones.'a\\nb' should have at least 3"),
        (CAMERA + f"select:\n  zones:\n    {'x' * 65}: []\n", "this name should have at most 64"),
        ("a: &a [*a]\n", "too many values"),
        (f"```yaml\n{CAMERA}```\n", "line 1 has a backtick"),
        ("- camera\n", "should hold `key: value` lines"),
        ("a: " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes_are_named_in_one_line(load, text, message):
    with pytest.raises(ConfigError) as error:
        load(text)
    assert message in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        "url: 'rtsp://admin:hunter2@host",
        "url: rtsp://admin:hunter2: x@host",
        "url:rtsp://admin:hunter2@host",
        "url: admin:hunter2@host/stream",
        "url: host/stream?password=hunter2",
        "url: [rtsp://admin:hunter2@host]",
        "password: hunter2",
        "password: *hunter2",
        "password hunter2: x",
        *(
            f"url: rtsp://host\n  {above}\n    {password}"
            for above in ("name: gate", "transport: tcp", "transport:", "password_file: a", "rotation: 90")
            for password in ("password: hunter2", "password:hunter2", "password = hunter2", "hunter2")
        ),
        "url: rtsp://host\n  name:\n    password:hunter2",
    ],
)
def test_no_mistake_shows_the_password(load, line):
    with pytest.raises(ConfigError) as error:
        load(f"camera:\n  {line}\n")
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("leaf", ["[0, 0]", "x" * 20_000], ids=["many", "long"])
def test_aliases_cannot_multiply_a_small_file(load, leaf):
    polygon = f"&polygon [&point {leaf}{', *point' * 1000}]"
    with pytest.raises(ConfigError, match="aliases written out"):
        load(f"{CAMERA}select:\n  ignore: [{polygon}{', *polygon' * 100}]\n")


def test_a_few_aliases_work(load):
    config = load(f"{CAMERA}select:\n  ignore: [[&corner [0, 0], [1, 0], [1, 1]], [*corner, [0, 1], [1, 1]]]")
    assert config.select.ignore[1][0] == (0, 0)


def test_settings_need_no_camera(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text("picture:\n  max_side: 640\n")
    config = load_settings(path, Path("Hof Süd.mp4"))
    assert (config.camera.name, config.picture.max_side) == ("Hof Süd", 640)


def test_a_bare_port_listens_on_loopback():
    assert HostPort.parse("9555") == HostPort.parse(":9555") == ("127.0.0.1", 9555)
    assert HostPort.parse("[::1]:9555") == ("[::1]", 9555)
