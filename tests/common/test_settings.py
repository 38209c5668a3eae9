"""counterhouse.toml, variables and options."""

import pytest

from counterhouse.common.errors import UserError
from counterhouse.common.settings import Settings, load_settings


def test_options_beat_variables_which_beat_the_settings_file(lab, monkeypatch):
    (lab.folder / "team/dumps").mkdir(parents=True)
    lab.write("team/counterhouse.toml", 'warehouse = "from-file"\nsources = ["dumps"]'.encode("utf-8-sig"))
    lab.run("--config", "team/counterhouse.toml")
    monkeypatch.setenv("COUNTERHOUSE_WAREHOUSE", "from-variable")
    lab.run("--config", "team/counterhouse.toml")
    lab.run("--config", "team/counterhouse.toml", "--warehouse", "from-option")
    made = {str(path.parent.relative_to(lab.folder)) for path in lab.folder.rglob("counterhouse.duckdb")}
    assert made == {"team/from-file", "from-variable", "from-option"}


def test_a_mistake_in_the_settings_names_its_line(lab):
    lab.write("counterhouse.toml", '# ours\nwarehose = "x"')
    assert "counterhouse.toml:2: unknown key 'warehose'; did you mean 'warehouse'" in lab.cli("run", status=2).err


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("sources", "a,b", ["a", "b"]),
        ("sources", '["a,b"]', ["a,b"]),
        ("sources", "", ["from-file"]),
        ("catalogs", "[]", []),
        ("retired_hosts", "7", ["7"]),
        ("path_pattern", "{host}", "{host}"),
        ("schedule", "0 3,4 * * *", {"cron": "0 3,4 * * *", "timezone": "UTC"}),
        (
            "notify",
            "a://1,2 b://",
            [{"url": url, "min_severity": "warning", "causes": None} for url in ("a://1,2", "b://")],
        ),
        (
            "notify",
            '[{"url": "a://", "causes": "spec"}]',
            [{"url": "a://", "min_severity": "warning", "causes": ["spec"]}],
        ),
    ],
)
def test_a_variable_replaces_its_key(lab, monkeypatch, key, value, expected):
    lab.write("counterhouse.toml", 'sources = "from-file"\nschedule = {cron = "0 0 * * *", timezone = "Asia/Tokyo"}')
    monkeypatch.setenv(f"COUNTERHOUSE_{key.upper()}", value)
    assert load_settings().model_dump()[key] == expected


@pytest.mark.parametrize(("name", "value"), [("COUNTERHOUSE_SOURCES", "[a"), ("COUNTERHOUSE_SILENT_AFTER", "soon")])
def test_a_mistake_in_a_variable_names_it(lab, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=f"^{name}: "):
        load_settings()


def test_settings_that_were_passed_on_do_not_read_the_environment(monkeypatch):
    monkeypatch.setenv("COUNTERHOUSE_HEARTBEAT_URL", "secret")
    assert Settings.model_validate_json("{}").heartbeat_url is None


@pytest.mark.parametrize("data", [b"# a\n# caf\xe9\n", b"\xef\xbb\xbf# a\n\xe9"])
def test_a_file_that_is_not_utf8_is_refused_with_its_line(lab, data):
    lab.write("counterhouse.toml", data)
    with pytest.raises(UserError, match=r"counterhouse\.toml:2: is not UTF-8"):
        load_settings()
