"""A real Prometheus with the shipped files, which scrapes more often so that a test need not wait."""

import math
import shutil
import signal
from contextlib import contextmanager, suppress

import httpx
import yaml

from sureloop.runtime.child import Process
from sureloop_cli.servers import free_port
from tests.harness.sites import HTTP
from tests.harness.waiting import until
from tests.system.deploy.files import PROMETHEUS
from tests.system.deploy.programs import program


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"

    def api(self, path, **params):
        answer = HTTP.get(f"http://{self.address}/api/v1/{path}", params=params).json()
        assert answer["status"] == "success", (params, answer)
        return answer["data"]

    def query(self, expression):
        """The labels of each result that is a number. A ratio or a quantile of nothing is not one."""
        results = self.api("query", query=expression)["result"]
        return [result["metric"] for result in results if math.isfinite(float(result["value"][1]))]

    def wait_for_scrapes(self):
        """Until each target has been scraped since this was called."""
        now = self.api("query", query="time()")["result"][1]
        until(lambda: self.query(f"min(timestamp(up) * up) > {now}"), what="a scrape of every target")

    def is_ready(self):
        with suppress(httpx.TransportError):
            return HTTP.get(f"http://{self.address}/-/ready").is_success


@contextmanager
def scraping(stack, folder):
    config = yaml.safe_load(stack.local((PROMETHEUS / "prometheus.yml").read_text()))
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    # Jobs that are found through DNS belong to profiles that are not running.
    config["scrape_configs"] = [job for job in config["scrape_configs"] if "static_configs" in job]
    # As the PodMonitor would find the tool team's runner.
    config["scrape_configs"].append(
        {"job_name": "sureloop-shop", "static_configs": [{"targets": [stack.local("shop:8000")]}]}
    )
    targets = [target for job in config["scrape_configs"] for target in job["static_configs"][0]["targets"]]
    assert set(targets) <= set(stack.addresses.values())
    shutil.copytree(PROMETHEUS, folder)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    prometheus = Prometheus()
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data")
    command = [program("prometheus"), *options, f"--web.listen-address={prometheus.address}"]
    process = Process(command, folder / "log", signal.SIGKILL, cwd=folder)
    try:
        until(lambda: prometheus.is_ready() or process.exit_code is not None, what="Prometheus")
        assert process.exit_code is None, (folder / "log").read_text()
        yield prometheus
    finally:
        process.kill()
