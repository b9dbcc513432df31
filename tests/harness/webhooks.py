"""Another system's side of Standard Webhooks, through the standard's own library."""

import json
import threading
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_T25seSB0aGVzZSB0ZXN0cyBrbm93IHRoaXMgb25lLg=="
OUTGOING_SECRET = "whsec_QW5kIHRoaXMgaXMgZm9yIHdoYXQgd2Ugc2VuZC4="


def signed(payload, id=None, *, secret=SECRET, at=None):
    """The `content` and `headers` of a request."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    id, at = id or uuid.uuid4().hex, at or datetime.now(UTC)
    headers = {
        "webhook-id": id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign(id, at, body),
    }
    return {"content": body, "headers": headers}


class Receiver(ThreadingHTTPServer):
    """`tries` has each request that the library verifies. `answer` gives its status and headers."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.env = {"SURELOOP_WEBHOOK_URL": self.url, "SURELOOP_WEBHOOK_SECRET": OUTGOING_SECRET}
        self.tries, self.taken = [], []
        self.answer = lambda event: (204, {})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def about(self, sub, kind):
        """The `data` of each that was taken, once."""
        events = {it["id"]: it for it in list(self.taken) if (it["type"], it["data"]["sub"]) == (kind, sub)}
        return [it["data"] for it in sorted(events.values(), key=lambda it: it["timestamp"])]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(OUTGOING_SECRET).verify(body, dict(self.headers)) | {"id": self.headers["webhook-id"]}
        self.server.tries.append(event)
        status, headers = self.server.answer(event)
        if status < 300:
            self.server.taken.append(event)
        with suppress(OSError):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    def log_message(self, *_):
        pass
