import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.speech.stand_in import StandIn
from sureloop.testing import ScriptedModel
from sureloop_cli.project.folders import BUNDLED
from tests.harness import ROOT
from tests.harness.sites import SECRET
from tests.system.deploy.files import K8S, SERVICES, build, containers, render_compose
from tests.system.deploy.prometheus import scraping
from tests.system.deploy.stack import Stack


@pytest.fixture(scope="package")
def compose(tmp_path_factory):
    """Every profile's services, with nothing in `.env` but what the script puts there."""
    return render_compose(tmp_path_factory.mktemp("compose"), "--profile=*")


@pytest.fixture(scope="package")
def model():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture(scope="package")
def dashscope():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="package")
def stack(tmp_path_factory, model, dashscope, kafka, postgres, redis, minio):
    folder = tmp_path_factory.mktemp("stack")
    project = shutil.copytree(BUNDLED, folder / "project")
    (project / "agents/clerk.yaml").write_text(
        "instructions: Keep shop.\ntools: [shop.*]\nlimits: {steps: 5}\n"
    )
    # What a user would write in `.env`.
    settings = {
        **model.env,
        **dashscope.env,
        "SURELOOP_MODEL": "openai/gpt-4o-mini",  # one with a price
        "SURELOOP_ACCEPT_SECONDS": "45",
        "STACK_PROJECT": project,
        "STACK_JWT_SECRET": SECRET,
        "STACK_S3_SECRET_KEY": minio.secret_key,
    }
    rendered = render_compose(folder, settings=settings)
    _make_databases(postgres, rendered["postgres"])

    team = containers(build(K8S / "tool-team"))["shop"]
    # The test's Kafka has one broker.
    team["environment"] |= {"SURELOOP_KAFKA_REPLICATION": "1", "SURELOOP_KAFKA_MIN_IN_SYNC": "1"}
    # Its image and its Secret.
    team["environment"]["PYTHONPATH"] = str(ROOT / "tests/system/deploy/team")
    team["environment"]["SURELOOP_TOOLS_DATABASE_URL"] = postgres.create_database("shop_team")

    servers = {
        "kafka:9092": kafka.servers,
        team["environment"]["SURELOOP_KAFKA_SERVERS"]: kafka.servers,
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "redis:6379": f"127.0.0.1:{redis.port}",
        "s3:9000": f"127.0.0.1:{minio.port}",
    }
    stack = Stack(folder, {name: rendered[name] for name in (*SERVICES, "migrate")} | {"shop": team}, servers)
    with ExitStack() as exits:
        exits.callback(stack.kill)
        # First, because it takes some seconds to find its targets.
        stack.prometheus = exits.enter_context(scraping(stack, folder / "prometheus"))
        stack.start()
        yield stack


def _make_databases(postgres, container):
    """As the image's entry point does."""
    [script] = [v["source"] for v in container["volumes"] if "docker-entrypoint-initdb.d" in v["target"]]
    command = [postgres._bin / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", script, postgres.url]
    subprocess.run(command, env=os.environ | container["environment"], check=True)
