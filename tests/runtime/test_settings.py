from pathlib import Path

import pytest

from replan.plans.errors import Refused
from replan.runtime.settings import Settings, load_settings

TYPED = {
    "REPLAN_HOME": "~/my home",
    "REPLAN_TOOLS": "ops, db.tools",
    "REPLAN_SANDBOX_PATHS": "/opt/a,b:/opt/c",
    "REPLAN_SLOTS": "nodes=8, models=2",
    "REPLAN_RATES": "models=0.5",
    "REPLAN_MODEL_PRICES": "3,15",
    "REPLAN_MODEL_KEY": "key-of-the-model",
    "REPLAN_TEMPORAL_TLS": "true",
    "REPLAN_LOG_LEVEL": "DEBUG",
    "REPLAN_DATABASE_URL": "postgresql://me:key-of-the-database@db/replan",
    "REPLAN_SECRET_Token": "key-of-a-node\n$HOME",
}


@pytest.fixture
def load(monkeypatch):
    def load(variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return load_settings()

    return load


def test_values_are_read_as_people_type_them(load):
    settings = load(TYPED)
    assert settings.home == Path.home() / "my home"
    assert settings.tools == ["ops", "db.tools"]
    assert settings.sandbox_paths == [Path("/opt/a,b"), Path("/opt/c")]
    assert (settings.slots, settings.rates) == ({"nodes": 8, "models": 2}, {"models": 0.5})
    assert (settings.model_prices.input, settings.model_prices.output) == (3, 15)
    assert settings.secrets == {"Token": "key-of-a-node\n$HOME"}
    assert "key-of" not in f"{settings} {settings!r}"


@pytest.mark.parametrize("variables", [{}, TYPED])
def test_settings_survive_the_trip_to_another_process(load, variables):
    settings = load(variables)
    assert load(settings.environment()).model_dump() == settings.model_dump()


def test_the_environment_wins_over_the_users_file_and_the_current_folder_is_not_read(load, tmp_path, monkeypatch):
    (tmp_path / "replan").mkdir()
    text = "# mine\nREPLAN_MODEL=none\nREPLAN_TASK_QUEUE=file\nREPLAN_TOOLS=ops\nREPLAN_SECRET_A='from ${file}'\n"
    (tmp_path / "replan/settings.env").write_text(text)
    for name in (".env", "settings.env"):
        (tmp_path / name).write_text("REPLAN_MODEL_URL=http://elsewhere")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REPLAN_SETTINGS")
    settings = load({"XDG_CONFIG_HOME": tmp_path, "REPLAN_TASK_QUEUE": "mine", "REPLAN_TOOLS": ""})
    assert (settings.model, settings.task_queue, settings.tools, settings.model_url) == ("none", "mine", [], None)
    assert settings.secrets == {"A": "from ${file}"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REPLAN_SLOTS", "nodes"),
        ("REPLAN_SLOTS", "nodes=0"),
        ("REPLAN_RATES", "nodes=nan"),
        ("REPLAN_QUEUES", ","),
        ("REPLAN_MODEL_PRICES", "3"),
        ("REPLAN_MODEL_MAX_TOKENS", "many"),
        ("REPLAN_MODEL_URL", "localhost:8000"),
        ("REPLAN_DATABASE_URL", "mysql://me:hidden@db"),
        ("REPLAN_TEMPORAL_CERT", "cert.pem"),
        ("REPLAN_SECRET_PIN", "hidden"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_not_shown(load, name, value):
    with pytest.raises(Refused, match=name) as refusal:
        load({name: value})
    assert "hidden" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("REPLAN_MODEL=a\nREPLAN_MODLE=b", ":2: REPLAN_MODLE is not"),
        ("REPLAN_MODEL=a\n\n\nmodel: b", ":4: write each"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_is_refused_by_its_line(load, tmp_path, text, why):
    if text:
        (tmp_path / "mine").write_text(text)
    with pytest.raises(Refused, match=why):
        load({"REPLAN_SETTINGS": tmp_path / "mine"})


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`REPLAN_{name.upper()}`" not in manual] == ["secrets"]
