"""The Compose stack as local processes. Only addresses and the paths of mounts are replaced."""

import os
import re
import subprocess
import sys
from pathlib import Path

from sureloop_cli.servers import free_port
from tests.harness.sites import _BYTECODE, Service, start_all
from tests.system.deploy.files import SERVICES

BIN = Path(sys.executable).parent


class Stack:
    def __init__(self, folder, containers, servers):
        """`containers` are in Compose's form. `servers` maps each server's address to the real one."""
        self.folder, self.containers = folder, containers
        self.ports = {
            name: free_port() for name in containers if "--port=8000" in containers[name]["command"]
        }
        self.addresses = servers | {f"{name}:8000": f"127.0.0.1:{port}" for name, port in self.ports.items()}
        self.addresses["sureloop-storage.sureloop.svc:8000"] = self.addresses["storage:8000"]
        self.services = {name: self._service(name) for name in containers}
        self.gateways = [self.services["gateway"]]

    def local(self, text):
        return re.sub(r"[a-z][\w.-]*:\d+\b", lambda found: self.addresses.get(found[0], found[0]), text)

    def _service(self, name):
        container = self.containers[name]
        mounts = {v["target"]: v["source"] for v in container.get("volumes", ()) if v["type"] == "bind"}
        words = {f"--dir={target}": f"--dir={source}" for target, source in mounts.items()}
        words |= {"--host=0.0.0.0": "--host=127.0.0.1", "--port=8000": f"--port={self.ports.get(name)}"}
        program, *arguments = (words.get(word, word) for word in container["command"])
        env = {key: self.local(value) for key, value in container["environment"].items()}
        service = Service(name, [], env, self.folder)
        service.command, service.url = [BIN / program, *arguments], f"http://127.0.0.1:{self.ports.get(name)}"
        # The image's working folder.
        service.folder = mounts.get("/project", self.folder)
        return service

    def start(self):
        migrate = self.services["migrate"]
        env = os.environ | _BYTECODE | migrate.env
        subprocess.run(migrate.command, env=env, cwd=migrate.folder, check=True, timeout=120)
        start_all([self.services[name] for name in self.ports])

    def is_healthy(self, name):
        """By the check in the Compose file."""
        assert name in SERVICES
        kind, program, *arguments = self.containers[name]["healthcheck"]["test"]
        assert kind == "CMD"
        arguments = [word.replace("127.0.0.1:8000", self.addresses[f"{name}:8000"]) for word in arguments]
        return subprocess.run([BIN / program, *arguments], capture_output=True).returncode == 0

    def kill(self):
        for service in self.services.values():
            service.kill()
