"""The deployment files, as their own tools read them."""

import json
import shutil
import subprocess
import sys
from functools import cache

import yaml

from tests.harness import ROOT
from tests.system.deploy.programs import output_of

# The longest timeout that the manual says a stop waits for, with its time to report.
LONGEST_WRITE_SECONDS = 600 + 3
SERVICES = ("gateway", "agent-loop", "tool-runner", "storage", "asr")
K8S = ROOT / "deploy/k8s"
PROMETHEUS = ROOT / "deploy/observability/prometheus"
GRAFANA = ROOT / "deploy/observability/grafana"


def make_secrets(folder):
    """Runs the script in a copy, since a developer's own `.env` is none of our business."""
    script = "deploy/compose/make_secrets.py"
    (folder / script).parent.mkdir(parents=True, exist_ok=True)
    for name in (script, "docker-compose.yml"):
        shutil.copy(ROOT / name, folder / name)
    return subprocess.run([sys.executable, folder / script], capture_output=True, text=True)


def compose_config(folder, *options):
    return (
        "docker-compose",
        "-f",
        ROOT / "docker-compose.yml",
        "--env-file",
        folder / ".env",
        *options,
        "config",
    )


def render_compose(folder, *options, settings=None):
    if settings:
        (folder / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in settings.items()))
    assert make_secrets(folder).returncode == 0
    services = json.loads(output_of(*compose_config(folder, *options), "--format=json"))["services"]
    for service in services.values():
        service["environment"] = {k: v for k, v in service.get("environment", {}).items() if v is not None}
    return services


@cache
def build(folder):
    return list(yaml.safe_load_all(output_of("kustomize", "build", folder)))


def of_kind(resources, *kinds):
    return {item["metadata"]["name"]: item for item in resources if item["kind"] in kinds}


def containers(resources):
    """Each one's command, and its environment with `secret` for what comes from a Secret."""
    found = {}
    for name, workload in of_kind(resources, "Deployment", "Job").items():
        [container] = workload["spec"]["template"]["spec"]["containers"]
        environment = {}
        for source in container["envFrom"]:
            if "configMapRef" in source:
                environment |= of_kind(resources, "ConfigMap")[source["configMapRef"]["name"]]["data"]
        environment |= {entry["name"]: entry.get("value", "secret") for entry in container.get("env", ())}
        found[name.removeprefix("sureloop-")] = {"command": container["command"], "environment": environment}
    return found


def alerts():
    groups = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboards():
    return {path.name: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))}
