import os
import socket
import subprocess
import threading
from contextlib import suppress

from tests.harness.waiting import until


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


class Program:
    """A process whose output can be waited for."""

    def __init__(self, command, folder, env=None, stdin=subprocess.PIPE):
        self._log = folder / "output.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=os.environ | (env or {}), stdin=stdin, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.__exit__(*details)
        print(self.output)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_for_end_or(self, text, seconds=60, times=1):
        until(
            lambda: self.output.count(text) >= times or self.process.poll() is not None, seconds, repr(text)
        )

    def wait_for(self, text, times=1):
        self.wait_for_end_or(text, times=times)
        assert self.output.count(text) >= times


class FlakyProxy:
    """Passes requests on, and cuts the first response that holds `marker`, just after it."""

    def __init__(self, port, marker, on_cut):
        self.requests = b""
        self._port, self._marker, self._on_cut = port, marker, on_cut
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, socket.create_connection(("127.0.0.1", self._port)) as server, suppress(OSError):
            threading.Thread(target=self._forward, args=(client, server), daemon=True).start()
            while chunk := server.recv(65536):
                if self._marker and self._marker in chunk:
                    marker, self._marker = self._marker, None
                    client.sendall(chunk[: chunk.index(marker) + len(marker)])
                    self._on_cut()
                    break
                client.sendall(chunk)
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client, server):
        with suppress(OSError):
            while chunk := client.recv(65536):
                self.requests += chunk
                server.sendall(chunk)
            server.shutdown(socket.SHUT_WR)
