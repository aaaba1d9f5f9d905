import os

import pytest

from sparksleuth import settings
from sparksleuth.errors import UsageError


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    return os.environ


def test_defaults():
    values = {setting.name.removeprefix("SPARKSLEUTH_"): setting.get() for setting in settings.TABLE}
    assert values["LISTEN_ADDR"] == ("127.0.0.1", 8080)
    assert values["LOG_DIR"] == values["DATA_DIR"] / "logs"
    assert (values["MCP_CACHE_CAP"], values["HTTP_CLIENT_TIMEOUT"], values["AGENT_TOKEN"]) == (8, 30, None)
    assert values["ALLOW_PR_CREATION"] is False and values["ALLOWED_ROOTS"] == ()


def test_our_prefix_wins_over_an_alias(environment):
    environment.update(HARRIER_MCP_PORT="1", SPARKFORENSICS_MCP_CACHE_CAP="2", LOG_FORMAT="JSON")
    assert (settings.MCP_PORT.get(), settings.MCP_CACHE_CAP.get(), settings.LOG_FORMAT.get()) == (
        1,
        2,
        "json",
    )
    environment.update(SPARKSLEUTH_MCP_PORT="3", SPARKSLEUTH_LOG_FORMAT="")
    assert (settings.MCP_PORT.get(), settings.LOG_FORMAT.get()) == (3, "json")


@pytest.mark.parametrize(
    ("setting", "text", "value"),
    [
        (settings.LISTEN_ADDR, ":8080", ("0.0.0.0", 8080)),
        (settings.LISTEN_ADDR, "[::1]:80", ("::1", 80)),
        (settings.HTTP_CLIENT_TIMEOUT, "1m30s", 90),
        (settings.HTTP_CLIENT_TIMEOUT, " 500ms\r", 0.5),
        (settings.PR_REPO_ALLOWLIST, "Acme/ETL, b/c,", ("acme/etl", "b/c")),
        (settings.ALLOW_PR_CREATION, "True", True),
        (settings.LOG_LEVEL, "WARNING", "warn"),
        *[(settings.MCP_CACHE_CAP, text, 8) for text in ("0", "-1", "many", "nan", "inf")],
    ],
)
def test_values_as_people_write_them(environment, setting, text, value):
    environment[setting.name] = text
    assert setting.get() == value


@pytest.mark.parametrize("name", ["LISTEN_ADDR", "HTTP_CLIENT_TIMEOUT", "MAX_RESPONSE_BYTES", "AGENT_TOKEN"])
def test_a_bad_value_is_named_but_not_quoted(environment, name):
    environment[name] = "my secret"
    with pytest.raises(UsageError, match=f"^{name} must be") as caught:
        getattr(settings, name).get()
    assert "secret" not in str(caught.value)


def test_an_env_file_as_an_editor_saves_it(environment, tmp_path):
    lines = [
        "\ufeffAGENT_TOKEN = 'a$b${c}'",
        "",
        "# note",
        "export log_level=debug # why",
        "SPARKSLEUTH_MCP_PORT=1",
    ]
    (tmp_path / ".env").write_bytes("\r\n".join([*lines, "SPARKSLEUTH_DB_SALES_EU=dsn"]).encode())
    environment["HARRIER_MCP_PORT"] = "2"
    settings.load_env_file(tmp_path / ".env")
    assert (settings.AGENT_TOKEN.get(), settings.LOG_LEVEL.get()) == ("a$b${c}", "debug")
    assert (settings.MCP_PORT.get(), settings.database_dsn("sales-eu")) == (2, "dsn")


def test_the_last_line_wins_and_other_programs_variables_pass(environment, tmp_path):
    ours = "HARRIER_ALLOW_PR_CREATION=true\nHARRIER_ALLOW_PR_CREATION=\nAGENT_TOKEN=\nagent_token=a$b\n"
    others = ["AWS_ROLE_ARN", "AWS_PROFILE", "HADOOP_CONF_DIR", "SPARK_LOG_DIR", "SPARK_HOME", "https_proxy"]
    (tmp_path / ".env").write_text(ours + "".join(f"{name}=x\n" for name in others))
    settings.load_env_file(tmp_path / ".env")
    assert (settings.AGENT_TOKEN.get(), settings.ALLOW_PR_CREATION.get()) == ("a$b", False)
    assert all(environment[name] == "x" for name in others)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\nAGENT_TOKEN: secret\n", "Line 3"),
        (b"secret\n", "Line 1"),
        ("A=1".encode("utf-16"), "UTF-8"),
        (b"ALLOWED_ROOT=/secret", "did you mean ALLOWED_ROOTS"),
        (b"A=1\nshs_token=secret", "Line 2 .* did you mean SPARKSLEUTH_SHS_TOKEN"),
        (b"SPARKSLEUTH_COLOUR=secret", "not a setting"),
        (b"AGENT_TOKEN=${secret}", "needs a shell"),
        (b'AGENT_TOKEN="$(cat secret)"', "needs a shell"),
        (b"ADMIN_TOKENS=a,$secret", "needs a shell"),
    ],
)
def test_a_bad_env_file_names_the_line_and_sets_nothing(environment, tmp_path, content, cause):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(UsageError, match=cause) as caught:
        settings.load_env_file(tmp_path / ".env")
    assert "secret" not in str(caught.value) and "A" not in environment
