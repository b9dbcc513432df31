"""An unsafe set-up stops start-up, and `check` and `doctor` say the same."""

import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.settings import load_settings
from tests.cli.support import write
from tests.harness.sites import SECRET, sureloop

KEYS = "http://127.0.0.1:1/keys"


def refusal():
    with pytest.raises(SetupError) as raised:
        load_settings()
    return str(raised.value)


@pytest.mark.parametrize("name", ["SURELOOP_JWT_SECRET", "SURELOOP_SERVICE_SECRET"])
@pytest.mark.parametrize(
    "weak",
    [
        "hunter2",
        "k3Zr9q7Vd2m5Xw1pk3Zr9q7Vd2m5Xw1",
        "ab" * 30,
        "please-CHANGE-ME-before-going-to-production",
        "your-super-long-secret-key-goes-right-here",
        "a-string-secret-at-least-256-bits-long",
        "<paste the output of openssl rand here>",
        "$(head -c 48 /dev/urandom | base64 -w0)",
    ],
)
def test_a_weak_secret_is_refused_without_being_quoted(name, weak):
    os.environ[name] = weak
    message = refusal()
    assert message.startswith(name)
    assert message.endswith("openssl rand -hex 32")
    assert weak not in message


def test_generated_secrets_and_long_phrases_are_taken():
    for strong in (secrets.token_hex(16), secrets.token_hex(24), SECRET, "山重水复疑无路柳暗花明又一村"):
        os.environ.update(SURELOOP_JWT_SECRET=strong, SURELOOP_SERVICE_SECRET=strong[::-1])
        assert load_settings().jwt_secret.get_secret_value() == strong


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"jwks_url": KEYS, "jwt_issuer": "us"}, "Set SURELOOP_JWT_AUDIENCE"),
        ({"jwks_url": KEYS, "jwt_audience": "app", "jwt_issuer": " , "}, "Set SURELOOP_JWT_ISSUER"),
        ({"jwt_secret": "hunter2"}, "openssl rand"),
        ({"jwt_secret": SECRET, "service_secret": SECRET}, "are the same"),
        ({"kafka_servers": "127.0.0.1:1"}, "Set SURELOOP_TOOLS_DATABASE_URL"),
        (
            {"kafka_servers": "127.0.0.1:1", "tools_database_url": "sqlite:///own.db"},
            "Set SURELOOP_TOOLS_DATABASE_URL",
        ),
    ],
)
def test_dev_check_and_doctor_agree(cli, closed_port, settings, remedy):
    write(Path("agents/clerk.yaml"), "instructions: Help.\ntools: [shop.*]\n")
    tool = '@shop.tool(effect="write")\nasync def pay() -> int:\n    "Pays."\n    return 1\n'
    write(Path("tools/shop.py"), f'from sureloop import Toolset\nshop = Toolset("shop")\n{tool}')
    settings = {
        name: value.replace("127.0.0.1:1", f"127.0.0.1:{closed_port}") for name, value in settings.items()
    } | {"model": "anthropic/some-model", "model_api_key": "unused"}
    for command in (["dev", "--port", 0], ["check"], ["doctor", "--timeout", 2]):
        result = cli(*command, **settings)
        assert (result.exit_code, remedy in result.output) == (1, True), (command, result.output)
    assert not Path(".sureloop").exists()


def test_tools_that_only_read_need_no_shared_ledger_on_kafka(cli):
    write(Path("agents/clerk.yaml"), "instructions: Help.\ntools: [shop.*]\n")
    tool = '@shop.tool(effect="read")\nasync def count() -> int:\n    "Counts."\n    return 1\n'
    write(Path("tools/shop.py"), f'from sureloop import Toolset\nshop = Toolset("shop")\n{tool}')
    assert cli("check", kafka_servers="127.0.0.1:1").exit_code == 0


@pytest.mark.parametrize(
    "line",
    [
        "set SURELOOP_JWT_SECRET=hunter2",
        "setx SURELOOP_JWT_SECRET hunter2",
        '$env:SURELOOP_JWT_SECRET="hunter2"',
        '$env:SURELOOP_JWT_SECRET = "hunter2"',
        "SURELOOP_JWT_SECRET: hunter2",
        "SURELOOP_JWT_SECRET:hunter2",
        "SURELOOP_JWT_SECRET＝hunter2",
        "\u200bSURELOOP_JWT_SECRET=hunter2",
        '"SURELOOP_JWT_SECRET=hunter2"',
        "- SURELOOP_JWT_SECRET=hunter2",
        'SURELOOP_JWT_SECRET="hunter2',
        "SURELOOP_JWT_SECRET",
        "SURELOOP_JWT_SECRET=${hunter2}",
        "SHOP=1SURELOOP_JWT_SECRET=hunter2",
        'SHOP="1\nSURELOOP_JWT_SECRET=hunter2"',
        "hunter2",
    ],
)
def test_a_line_that_cannot_be_read_is_named_by_its_number(line):
    Path(".env").write_text(f"# Ours\nFIRST=1\n\n\n{line}\n", "utf-8", newline="\r\n")
    message = refusal()
    assert message.startswith(".env, line 5: ")
    assert "hunter2" not in message
    assert "FIRST" not in os.environ


def test_every_usual_kind_of_line_is_read():
    os.environ.update(PASSED_ON="outer", BASE="outer")
    text = (
        "  # a comment\nexport A=1 # why\nB = 'two words'\nC=\nPASSED_ON\n"
        'PEM="one\ntwo"\nFLAGS="-e SURELOOP_MODEL=x"\nBASE=inner\nspring.profile-name=p\n'
        "\ufeffNAME=m\nSURELOOP_MODEL=${BASE}/${NAME}${NONE:-}"
    )
    Path(".env").write_text(text, "utf-8")
    assert load_settings().model == "outer/m"
    read = [os.environ[name] for name in ("A", "B", "C", "PASSED_ON", "PEM", "spring.profile-name")]
    assert read == ["1", "two words", "", "outer", "one\ntwo", "p"]


def test_utf16_that_was_appended_to_utf8_is_refused():
    Path(".env").write_bytes(b"A=1\n" + f"SURELOOP_JWT_SECRET={SECRET}\r\n".encode("utf-16-le"))
    assert "Save it again as UTF-8" in refusal()


@pytest.mark.parametrize("utf8_mode", ["", "0"])
def test_utf8_is_read_in_the_c_locale(utf8_mode):
    secret = "山重水复疑无路柳暗花明又一村"
    Path(".env").write_text(f"# 密钥\nSURELOOP_JWT_SECRET={secret}\nSHOP=Zoë\n", "utf-8-sig", newline="\r\n")
    program = (
        "import os; from sureloop_platform.settings import load_settings; load_settings(); "
        "print(ascii([load_settings().jwt_secret.get_secret_value(), os.environb[b'SHOP'].decode()]))"
    )
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": utf8_mode}
    result = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert result.stdout.strip() == ascii([secret, "Zoë"]), result.stderr


def test_a_gateway_stops_with_one_line(tmp_path):
    result = sureloop("serve", "gateway", "--port", 0, env={"SURELOOP_JWKS_URL": KEYS}, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "Set SURELOOP_JWT_AUDIENCE" in line
    assert "SURELOOP_JWT_ISSUER" in line
