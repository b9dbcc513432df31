"""docker-compose.yml as Compose renders it, and the script that makes its secrets."""

import codecs
from pathlib import Path

import pytest
from dotenv import dotenv_values

from sureloop.bus.kafka_security import Security
from sureloop.database.engine import database_url
from sureloop.process import _CLOSING_SECONDS
from sureloop_cli.project.folders import project_agents, project_toolsets
from sureloop_platform.settings import Settings
from tests.harness import ROOT
from tests.system.deploy.files import (
    LONGEST_WRITE_SECONDS,
    SERVICES,
    compose_config,
    make_secrets,
    render_compose,
)
from tests.system.deploy.programs import attempt

SERVERS = {"kafka", "postgres", "redis", "s3"}


def test_the_default_stack_is_the_services_their_servers_and_the_migration(tmp_path):
    services = render_compose(tmp_path)
    assert services.keys() == {*SERVICES, *SERVERS, "migrate"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]


def test_the_video_profile_serves_its_toolset_and_its_key_adds_the_agent(tmp_path, compose):
    services = render_compose(tmp_path, "--profile=video-discovery", settings={"TIKHUB_API_KEY": "key"})

    def folders(service):
        mounts = {f"--dir={volume['target']}": Path(volume["source"]) for volume in service["volumes"]}
        return [mounts[word] for word in service["command"] if word.startswith("--dir")]

    assert [toolset.name for toolset in project_toolsets(folders(services["video-discovery"]))] == [
        "video_discovery"
    ]
    for name in ("gateway", "agent-loop"):
        assert project_agents(folders(services[name])).keys() == {"find_agent", *project_agents([])}
        assert folders(compose[name]) == []


def test_ports_bind_to_loopback_and_mounted_files_exist(compose):
    assert {port["host_ip"] for service in compose.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    binds = [v for service in compose.values() for v in service.get("volumes", ()) if v["type"] == "bind"]
    assert [bind for bind in binds if not (bind["read_only"] and Path(bind["source"]).exists())] == []


def test_our_image_is_built_and_never_pulled(compose):
    for name, service in compose.items():
        assert ("build" in service) != ("image" in service), name
        assert "sureloop" not in service.get("image", "")


def test_a_service_has_time_to_drain(compose):
    for name in SERVICES:
        minutes, _, seconds = compose[name]["stop_grace_period"].removesuffix("s").rpartition("m")
        grace = 60 * int(minutes or 0) + int(seconds)
        assert grace > max(Settings().drain_seconds, LONGEST_WRITE_SECONDS) + _CLOSING_SECONDS


def test_the_loop_knows_where_callbacks_arrive(tmp_path, compose):
    assert compose["agent-loop"]["environment"]["SURELOOP_PUBLIC_URL"] == "http://127.0.0.1:8000"
    services = render_compose(tmp_path, settings={"SURELOOP_PUBLIC_URL": "https://a.example"})
    assert services["agent-loop"]["environment"]["SURELOOP_PUBLIC_URL"] == "https://a.example"


def test_every_setting_that_is_named_exists():
    names = {
        word.strip(":").lower()
        for word in (ROOT / "docker-compose.yml").read_text().split()
        if word.startswith("SURELOOP_")
    }
    assert {name.removeprefix("sureloop_") for name in names} <= Settings.model_fields.keys()


def test_each_service_would_start_on_servers_that_have_no_tls(compose):
    """test_running.py cannot show this, since its servers are on loopback."""
    for name in (*SERVICES, "migrate", "video-discovery"):
        given = compose[name]["environment"].items()
        settings = Settings(**{key.removeprefix("SURELOOP_").lower(): value for key, value in given if value})
        assert (settings.unsafe(), Security.from_settings(settings).tls) == ([], None)
        for url in filter(None, (settings.database_url, settings.tools_database_url)):
            query = database_url(url, for_tools=True).query
            assert query.get("ssl") == "disable" or query.get("ssl-mode") == "DISABLED"


def test_no_secret_has_a_default(tmp_path):
    make_secrets(tmp_path)
    lines = (tmp_path / ".env").read_text().splitlines(keepends=True)
    assert len(lines) >= 8
    for line in lines:
        (tmp_path / ".env").write_text("".join(other for other in lines if other != line))
        refused = attempt(*compose_config(tmp_path))
        assert refused.returncode
        assert line.partition("=")[0] in refused.stderr
        assert "make_secrets.py" in refused.stderr


def test_each_secret_reaches_only_those_who_need_it(tmp_path):
    services = render_compose(
        tmp_path, "--profile=*", settings={"OPENAI_API_KEY": "sk-a-key", "TIKHUB_API_KEY": "tikhub-key"}
    )
    holders = {
        secret: {name for name, service in services.items() if value in str(service)}
        for secret, value in dotenv_values(tmp_path / ".env").items()
    }
    assert holders == {
        "OPENAI_API_KEY": {"agent-loop"},
        "STACK_DATABASE_PASSWORD": {"postgres", "migrate", "gateway", "agent-loop", "storage"},
        "STACK_GRAFANA_PASSWORD": {"grafana"},
        "STACK_JWT_SECRET": {"gateway"},
        "STACK_MYSQL_PASSWORD": {"mysql", "video-discovery"},
        "STACK_MYSQL_ROOT_PASSWORD": {"mysql"},
        "STACK_POSTGRES_PASSWORD": {"postgres"},
        "STACK_REDIS_PASSWORD": {"redis", "gateway", "agent-loop"},
        "STACK_S3_SECRET_KEY": {"s3", "migrate", "storage"},
        "STACK_SERVICE_SECRET": {"gateway", "agent-loop", "storage", "asr"},
        "STACK_TOOLS_DATABASE_PASSWORD": {"postgres", "migrate", "tool-runner"},
        "TIKHUB_API_KEY": {"video-discovery"},
    }


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_making_secrets_keeps_what_is_there_and_fills_what_is_empty(tmp_path, start):
    env = tmp_path / ".env"
    before = start + b"STACK_JWT_SECRET=mine\r\nSTACK_SERVICE_SECRET=''\r\nSURELOOP_MODEL=openai/a"
    env.write_bytes(before)
    services = render_compose(tmp_path)
    after = env.read_bytes()

    assert after.startswith(before)
    assert env.stat().st_mode & 0o777 == 0o600
    assert services["gateway"]["environment"]["SURELOOP_JWT_SECRET"] == "mine"
    assert len(services["gateway"]["environment"]["SURELOOP_SERVICE_SECRET"]) == 48
    assert services["agent-loop"]["environment"]["SURELOOP_MODEL"] == "openai/a"
    assert "already has every secret" in make_secrets(tmp_path).stdout
    assert env.read_bytes() == after


def test_an_env_file_in_utf_16_is_refused_and_left_alone(tmp_path):
    (tmp_path / ".env").write_text("A=1\n", encoding="utf-16")
    assert "Save it again as UTF-8" in make_secrets(tmp_path).stderr
    assert (tmp_path / ".env").read_text(encoding="utf-16") == "A=1\n"
