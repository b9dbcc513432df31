import os
import re
from pathlib import Path

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.settings import Settings, load_settings
from tests.harness import ROOT

DOCS = ROOT / "docs/reference/settings.md"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://sam:hunter2@db/app"),
        ("DATABASE_URL", "postgresql://sam:hunter2/app"),
        ("TOOLS_DATABASE_URL", "hunter2"),
        ("REDIS_URL", "redis://sam:hunter2/0"),
        ("JWKS_URL", "hunter2"),
        ("MODEL_BASE_URL", "hunter2:8080/v1"),
        ("KAFKA_SERVERS", "kafka://sam:hunter2@broker"),
        ("CORS_ORIGINS", '["hunter2"'),
        ("DEFAULT_TIMEZONE", "hunter2"),
        ("RUNS_PER_MINUTE", "hunter2"),
        ("LEASE_SECONDS", "inf"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(cli, name, value):
    result = cli("token", "sam", **{name: value})
    assert result.exit_code == 1
    assert result.output.startswith(f"SURELOOP_{name}: ")
    assert "hunter2" not in result.output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_env_file_is_read_however_it_was_saved(encoding, newline):
    text = "SURELOOP_MODEL=openai/模型\nSURELOOP_LOG_LEVEL=DEBUG\nSHOP_KEY=k\nSURELOOP_JWT_ISSUER=file\n"
    Path(".env").write_text(text, encoding, newline=newline)
    os.environ["SURELOOP_JWT_ISSUER"] = "environment"
    settings = load_settings()
    assert (settings.model, settings.log_level, settings.jwt_issuer) == (
        "openai/模型",
        "debug",
        ("environment",),
    )
    assert os.environ["SHOP_KEY"] == "k"


def test_an_env_file_in_an_unknown_encoding_is_refused():
    Path(".env").write_text("SURELOOP_MODEL=模型", "gbk")
    with pytest.raises(SetupError, match="Save it again as UTF-8"):
        load_settings()


def test_a_folder_called_env_is_not_a_settings_file():
    Path(".env").mkdir()
    assert load_settings().model is None


@pytest.mark.parametrize("given", ["[::1]:1,b:2", "[::1]:1, b:2", "[::1]:1 b:2", '["[::1]:1", "b:2"]'])
def test_a_list_may_have_commas_or_spaces_or_be_json(given):
    os.environ["SURELOOP_KAFKA_SERVERS"] = given
    assert load_settings().kafka_servers == ("[::1]:1", "b:2")


def test_only_a_near_miss_of_a_setting_is_pointed_out(caplog):
    os.environ.update(SURELOOP_JWT_SECERT="x", SURELOOP_GATEWAY_PORT="1", SURELOOP_TOKEN="x")
    load_settings()
    assert caplog.messages == ["SURELOOP_JWT_SECERT is not a setting. Did you mean SURELOOP_JWT_SECRET?"]


def test_the_docs_list_every_setting_with_its_default():
    def written(default):
        return ",".join(default) if isinstance(default, tuple) else default

    rows = re.findall(r"^\| `SURELOOP_(\w+)` \| (.+?) \| .+ \|$", DOCS.read_text(), re.MULTILINE)
    assert dict(rows) == {
        name.upper(): "none" if field.default in (None, ()) else f"`{written(field.default)}`"
        for name, field in Settings.model_fields.items()
    }
