"""A stand-in for Hugging Face on loopback, serving made-up files."""

import hashlib
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEIGHTS = random.Random(0).randbytes(2_000_000)
FILES = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": WEIGHTS}


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.claimed_size = None
        self.corrupt = False
        self.honour_ranges = True
        # While this is clear, a download of the weights stalls half way.
        self.flowing = threading.Event()
        self.flowing.set()
        self.hang_up_once = False
        self.requests = 0
        self.weights_asked_from = []


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = self.file()
        self.reply(self.server.status, self.server.claimed_size or len(body))

    def do_GET(self):
        hub, body = self.server, self.file()
        if body is not WEIGHTS:
            self.reply(200, len(body))
            self.wfile.write(body)
            return
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        hub.weights_asked_from.append(start)
        start = start if hub.honour_ranges else 0
        body = (body[::-1] if hub.corrupt else body)[start:]
        self.reply(206 if start else 200, len(body))
        half = len(body) // 2
        try:
            self.wfile.write(body[:half])
            if hub.hang_up_once:
                hub.hang_up_once = False
                return
            hub.flowing.wait()
            self.wfile.write(body[half:])
        except ConnectionError:
            return

    def file(self):
        return FILES[self.path.rsplit("/", 1)[1]]

    def reply(self, status, size):
        self.server.requests += 1
        self.send_response(status)
        self.send_header("Content-Length", str(size))
        self.send_header("ETag", f'"{hashlib.sha256(self.file()).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def log_message(self, *args):
        return
