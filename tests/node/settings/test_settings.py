"""The settings file, as people save and type it."""

import re
from pathlib import Path

import pytest

from node.records import ResultKind
from node.settings.base import SettingsError
from node.settings.file import load_settings
from node.settings.model import Settings

EXAMPLE = Path(__file__).parents[3] / "config" / "mammonode.toml"
CLEAN = """\
data_dir = "data"

[dicom]
ae_title = "MAMMONODE"
port = 11112

[[destinations]]
name = "pacs"
ae_title = "PACS"
host = "127.0.0.1"
port = 4242
results = ["seg"]
"""


def load(folder, content):
    (folder / "node.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder / "node.toml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("11112", '"11112"'),
        CLEAN.replace('"PACS"', '" PACS "'),
        CLEAN.replace('["seg"]', '"SEG"'),
        CLEAN.replace("[[destinations]]", "[destinations]"),
    ],
)
def test_harmless_differences_give_the_same_settings(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace('"PACS"', "\u201cPACS\u201d"), "ae_title.*line 9.*curly quotes"),
        (CLEAN.replace('"PACS"', "PACS"), 'ae_title.*line 9.*key = "text"'),
        (CLEAN.replace('"data"', '"C:\\Users\\me"'), "data_dir.*single quotes"),
        (CLEAN.replace("port = 4242", "port =\u00a04242"), "port.*invisible"),
        (CLEAN.replace("port = 11112", "prot = 11112"), "dicom: unknown key 'prot'; did you mean 'port'"),
        (CLEAN + "silent = true", r"destinations\[1\]: unknown key 'silent'; it belongs at the top"),
        (CLEAN.replace("4242", "70000"), r"destinations\[1\].port: .*65535"),
        (CLEAN.replace("4242", "true"), r"destinations\[1\].port"),
        (CLEAN.replace("port = 4242", ""), r"destinations\[1\]: port must be given"),
        (CLEAN.replace('"127.0.0.1"', '"pacs:4242"'), r"destinations\[1\].host: .*port has a key"),
        (CLEAN.replace('"PACS"', '"A_TITLE_THAT_IS_TOO_LONG"'), r"destinations\[1\].ae_title: .*16"),
        (CLEAN.replace('"seg"', '"sr"'), r"destinations\[1\].results\[1\]: .*'cad-sr'"),
        (CLEAN.replace("port = 11112", 'host = "0.0.0.0"'), "dicom.host.*allowed senders"),
        (CLEAN + '[[rules]]\ndestinations = "pac"', r"rules\[1\].destinations.*did you mean 'pacs'"),
        (CLEAN + '[[rules]]\nmatch = {Station = "A"}', r"rules\[1\].match: 'Station'"),
        (CLEAN + '[[senders]]\nae_title = "A"', r"senders\[1\].address: is missing"),
        (CLEAN + '[[destinations]]\nname = "pacs"\nurl = "https://pacs"', "same name"),
        (CLEAN + '[[destinations]]\nname = "w"\nurl = "http://pacs"\ntoken_env = "T"', "https"),
        ('database = "mysql://u:hunter2@db/x"', "database: must start with postgresql://"),
        ("database = postgresql://u:hunter2@db/x", "database.*line 1"),
    ],
)
def test_a_fault_names_its_key_and_cause_and_no_secret(tmp_path, content, message):
    with pytest.raises(SettingsError, match=message) as error:
        load(tmp_path, content)
    assert "hunter2" not in str(error.value)


def test_defaults_listen_on_loopback_only():
    settings = load_settings(None)
    assert (settings.dicom.host, settings.web.host) == ("127.0.0.1", "127.0.0.1")
    assert settings.kinds_for([]) == {ResultKind.SEG, ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR}


def test_paths_are_relative_to_the_file_and_the_database_may_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MAMMONODE_DATABASE", "postgresql://u:hunter2@db/x")
    settings = load(tmp_path, "")
    assert settings.data_dir == tmp_path / "mammonode-data"
    assert (
        settings.database.get_secret_value().endswith("@db/x") and "hunter2" not in settings.model_dump_json()
    )


def test_the_example_loads_and_shows_every_key():
    assert load_settings(EXAMPLE).dicom.port == 11112
    schema = Settings.model_json_schema()
    keys = {key for model in (schema, *schema["$defs"].values()) for key in model.get("properties", ())}
    assert {key for key in keys if not re.search(rf"\b{key}( =|\])", EXAMPLE.read_text())} == set()
