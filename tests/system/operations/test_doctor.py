import asyncio
import re
import secrets
import socket
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as HttpServer
from redis import Redis

from sureloop_cli.ops.doctor import databases
from sureloop_gateway.auth import Authenticator
from sureloop_platform.call_tokens import CallTokens, Grant
from sureloop_platform.settings import Settings
from tests.harness.webhooks import Receiver
from tests.system.operations.certificates import https_before
from tests.system.operations.support import PASSWORDS, as_env, cli, doctor, has

# Has a key, and is never contacted.
MODEL = as_env(model="anthropic/some-model", model_api_key="unused-key")


def test_a_sound_cluster_passes(secured):
    code, lines = doctor(secured.env)
    assert (code, [line for line in lines if not line.startswith("ok")]) == (0, [])
    checks = {line.removeprefix("ok ").split(":")[0] for line in lines}
    assert checks == {"database", "tools database", "kafka", "redis", "s3", "model", "secrets"}
    assert has(lines, "ok database", "with TLS")


def test_a_dev_setup_passes_before_its_first_start_and_after(laptop, tmp_path):
    assert cli("doctor", env=MODEL).stdout.endswith("Failed: 0. Warnings: 0.\n")
    assert list(tmp_path.iterdir()) == []
    code, lines = doctor(laptop.env, *laptop.data)
    assert code == 0
    assert has(lines, "ok database", "up to date")


def test_each_refusal_comes_with_its_remedy_and_without_a_secret(secured, stranger, authority):
    env = secured.env
    url = env["SURELOOP_DATABASE_URL"]
    untrusting = as_env(
        ca_file=stranger.file, database_url=url.replace(str(authority.file), str(stranger.file))
    )
    code, lines = doctor(env | untrusting)
    assert code == 1
    assert has(lines, "failed database", "not trusted", "sslrootcert")
    for check in ("kafka", "redis", "s3"):
        assert has(lines, f"failed {check}", "not trusted", "SURELOOP_CA_FILE")

    wrong = as_env(
        # The server quotes the name that it does not know.
        database_url=url.replace("postgres@", "postgres:hunter2@").replace("/test_", "/hunter2_"),
        tools_database_url=url.partition("?")[0] + "?sslmode=disable",
        kafka_password="hunter2",
        redis_url=env["SURELOOP_REDIS_URL"].replace("//", "//sam:hunter2@"),
        s3_secret_key="hunter2",
    )
    code, lines = doctor(env | wrong)
    assert code == 1
    assert has(lines, "failed database", "***", "Create the database")
    assert has(lines, "failed tools database", "sslmode in SURELOOP_TOOLS_DATABASE_URL")
    assert has(lines, "failed kafka", "SURELOOP_KAFKA_PASSWORD")
    assert has(lines, "failed redis", "password in SURELOOP_REDIS_URL")
    assert has(lines, "failed s3", "SURELOOP_S3_SECRET_KEY")
    assert not any(secret in "".join(lines) for secret in ("hunter2", *PASSWORDS.values()))


@pytest.mark.parametrize(
    ("limit", "policy", "verdict"),
    [
        ("0", "allkeys-lru", "warning redis: Its memory has no limit"),
        ("256mb", "noeviction", "warning redis: When its memory is full"),
        ("1", "noeviction", "failed redis: Its memory is full"),
    ],
)
def test_a_redis_that_cannot_make_room_is_named(tls_redis, authority, limit, policy, verdict):
    with Redis.from_url(tls_redis.url, ssl_ca_certs=authority.file) as redis:
        redis.config_set("maxmemory-policy", policy, "maxmemory", limit)
        try:
            _, lines = doctor(MODEL | as_env(redis_url=tls_redis.url, ca_file=authority.file))
        finally:
            redis.config_set("maxmemory", "256mb", "maxmemory-policy", "allkeys-lru")
    assert has(lines, verdict, "allkeys-lru")


def test_a_missing_bucket_a_replica_and_a_wrong_clock_fail(bucket, authority, new_database, monkeypatch):
    monkeypatch.setattr(databases, "time", SimpleNamespace(time=lambda: time.time() + 600))
    replica = new_database() + "&options=-c%20default_transaction_read_only%3Don"
    _, lines = doctor(
        MODEL | as_env(**bucket, s3_bucket="nonesuch", ca_file=authority.file, database_url=replica)
    )
    assert has(lines, "failed s3", "no bucket nonesuch", "sureloop migrate")
    assert has(lines, "failed database", "read-only")
    _, lines = doctor(MODEL | as_env(database_url=new_database()))
    assert has(lines, "failed database", "differ by", "NTP")


@pytest.mark.parametrize(
    ("listens", "verdict"), [(False, "Nothing listens"), (True, "No answer came in 1 s")]
)
def test_servers_that_are_down_or_silent_are_not_waited_for(listens, verdict):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen(50)
        at = f"127.0.0.1:{held.getsockname()[1]}"
        env = as_env(
            **dict.fromkeys(
                ("storage_url", "asr_url", "jwks_url", "model_base_url", "s3_url"), f"http://{at}"
            ),
            database_url=f"postgresql://sam@{at}/name",
            redis_url=f"redis://{at}",
            kafka_servers=at,
            model="openai/own",
            s3_access_key="key",
            s3_secret_key="unused",
        )
        code, lines = doctor(
            env | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{at}"}, "--timeout", 1 if listens else 60
        )
    assert code == 1
    checks = ("database", "kafka", "redis", "s3", "storage", "asr", "jwks", "model", "otlp")
    assert [check for check in checks if not has(lines, f"failed {check}", verdict)] == []


async def test_the_key_set_the_collector_and_the_models_key_are_tried(tls, authority):
    signer = CallTokens(secrets.token_hex(16))

    async def answer(request):
        if request.path == "/keys":
            return web.json_response(signer.key_set())
        known = request.path in ("/v1/traces", "/v1/models")
        return web.Response(
            status=404 if not known else 200 if "right" in request.headers["Authorization"] else 401
        )

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with HttpServer(app) as server, https_before(server.port, tls) as https:

        async def verdicts(keys, key):
            env = as_env(
                jwks_url=https + keys, jwt_audience="app", jwt_issuer="sureloop", ca_file=authority.file
            )
            env |= as_env(model="openai/own", model_base_url=server.make_url("/v1"), model_api_key=key)
            otlp = {"ENDPOINT": https, "CERTIFICATE": str(authority.file), "HEADERS": f"Authorization={key}"}
            _, lines = await asyncio.to_thread(
                doctor, env | {f"OTEL_EXPORTER_OTLP_{k}": v for k, v in otlp.items()}
            )
            return {line.split(":")[0] for line in lines} - {"ok data folder"}

        assert await verdicts("/keys", "right") == {"ok jwks", "ok model", "ok otlp"}
        assert await verdicts("/other", "wrong") == {"failed jwks", "failed model", "failed otlp"}
        # The gateway trusts what the doctor does.
        gateway = Authenticator(Settings(jwks_url=f"{https}/keys", ca_file=authority.file))
        assert (await gateway.user(signer.mint(Grant("sam", "app", "", "")))).id == "sam"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"model": "openai/gpt", "model_api_key": ""}, ("failed model", "OPENAI_API_KEY")),
        ({"model": ""}, ("failed model", "but not SURELOOP_MODEL")),
        ({"jwt_secret": "please-CHANGE-ME-before-going-to-production"}, ("failed secrets", "placeholder")),
        ({"jwt_secret": "ab" * 30}, ("failed secrets", "easy to guess")),
        ({"service_secret": "k3Zr9q7Vd2m5Xw1p"}, ("failed secrets", "shorter than 32")),
        (
            dict.fromkeys(("jwt_secret", "service_secret"), "k3Zr9q7Vd2m5Xw1p" * 2),
            ("failed secrets", "the same"),
        ),
        ({"s3_secret_key": "minioadmin"}, ("warning secrets", "SURELOOP_S3_SECRET_KEY")),
    ],
)
def test_settings_are_judged(settings, expected):
    assert has(doctor(MODEL | as_env(**settings))[1], *expected)


@pytest.mark.parametrize(
    ("service", "missing"),
    [
        ("gateway", ["KAFKA_SERVERS", "DATABASE_URL"]),
        ("tool-runner", ["KAFKA_SERVERS", "TOOLS_DATABASE_URL"]),
        ("storage", ["DATABASE_URL", "S3_URL", "SERVICE_SECRET"]),
    ],
)
def test_a_service_is_told_what_it_cannot_start_without(service, missing):
    code, lines = doctor({}, "--service", service)
    assert (code, re.findall(r"Set SURELOOP_(\w+)", "".join(lines))) == (1, missing)


def test_a_bucket_without_keys_and_tools_that_only_a_runner_can_import_fail_no_other_service(
    secured, tmp_path
):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/keyed.py").write_text("import os\nKEY = os.environ['ONLY_THE_RUNNER_HAS_THIS']")
    others = as_env(s3_access_key="", s3_secret_key="", tools_database_url="", kafka_servers="")
    code, lines = doctor(secured.env | others, "--dir", tmp_path)
    assert (code, has(lines, "warning s3", "not tried")) == (0, True)


def test_webhooks_need_a_receiver_that_answers_and_a_secret():
    with Receiver() as receiver:
        code, lines = doctor(MODEL | receiver.env)
    assert (code, receiver.tries) == (0, [])
    assert has(lines, "ok webhooks", "run.ended")
    code, lines = doctor(MODEL | as_env(webhook_url=receiver.url))
    assert code == 1
    assert has(lines, "failed webhooks", "Nothing listens")
    assert has(lines, "failed webhooks", "SURELOOP_WEBHOOK_SECRET is not set")
