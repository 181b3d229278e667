from pathlib import Path

import pytest

from wordgraft.service.config import Config, ConfigError


def test_overrides_take_precedence_and_empty_variables_are_ignored(monkeypatch):
    variables = {"PORT": "81", "HOST": "a", "DATA": "d", "REPLICA": "true", "THREADS": ""}
    for name, value in variables.items():
        monkeypatch.setenv(f"WORDGRAFT_{name}", value)
    expected = Config(data=Path("d"), host="b", port=81, replica=True)
    assert Config.from_environment(host="b", port=None) == expected


def test_kubernetes_service_address_is_not_a_listen_port(monkeypatch):
    monkeypatch.setenv("WORDGRAFT_PORT", "tcp://127.0.0.1:80")
    assert Config.from_environment().port == 8000
    assert Config.from_environment(port=81).port == 81


@pytest.mark.parametrize("key", ["12345", "null", "true"])
def test_key_is_not_parsed_as_json(monkeypatch, key):
    monkeypatch.setenv("WORDGRAFT_ADMIN_KEY", key)
    assert Config.from_environment().admin_key == key


@pytest.mark.parametrize(
    ("name", "value"), [("PORT", "http"), ("PORT", "70000"), ("THREADS", "0"), ("REPLICA", "maybe")]
)
def test_invalid_value_error_names_the_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORDGRAFT_{name}", value)
    with pytest.raises(ConfigError, match=f"WORDGRAFT_{name}"):
        Config.from_environment()


def test_repr_omits_secrets():
    config = Config(admin_key="secret", read_key="secret", database_url="postgres://a:secret@h")
    assert "secret" not in repr(config)
