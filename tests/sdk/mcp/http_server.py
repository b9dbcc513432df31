"""The notes server over streamable HTTP or the older SSE, behind a key."""

import socket
import threading

import uvicorn
from starlette.responses import Response

from sureloop import McpToolset
from sureloop_cli.servers import free_port
from tests.sdk.mcp.notes_server import notes_server

KEY = "k3y-of-the-notes-team"


class HttpServer:
    """In a thread, on a port that it can come back to. `status` answers calls as a proxy in front might."""

    def __init__(self, folder, *, sse=False):
        self.folder, self.port, self.status = folder, free_port(), None
        # The keys that it takes, and the headers of each request.
        self.keys, self.seen = {KEY}, []
        self.sse, self.url = sse, f"http://127.0.0.1:{self.port}/{'sse' if sse else 'mcp'}"

    def start(self, release=1, *, with_sessions=False):
        notes = notes_server(self.folder, release)
        app = notes.sse_app() if self.sse else notes.streamable_http_app()

        async def guarded(scope, receive, send):
            headers = dict(scope.get("headers", ()))
            status = self.status if headers.get(b"mcp-method") == b"tools/call" else None
            if with_sessions and headers.get(b"mcp-method") == b"server/discover":
                status = 400  # Only the older protocol has sessions.
            if scope["type"] == "http":
                self.seen.append({name.decode(): value.decode() for name, value in headers.items()})
                if self.seen[-1].get("authorization") not in {f"Bearer {key}" for key in self.keys}:
                    status = 401
            await (Response(status_code=status) if status else app)(scope, receive, send)

        self.server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=0))
        listener = socket.create_server(("127.0.0.1", self.port))
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()

    def toolset(self, key=KEY):
        return McpToolset("notes", url=self.url, headers={"Authorization": f"Bearer {key}"})
