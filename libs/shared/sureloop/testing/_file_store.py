"""Stands in for the storage service, which the SDK does not include. Files are kept as they come."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from sureloop.protocol.values import FileRef
from sureloop.storage import MAX_RESULT_BYTES
from sureloop.tools.values import File


class FileStore:
    def __init__(self) -> None:
        self.files: dict[str, File] = {}

    def put(self, file: File) -> str:
        file_id = f"file_{secrets.token_hex(12)}"
        self.files[file_id] = File(file.data, file.mime_type, file.name, file_id)
        return file_id

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application(client_max_size=2 * MAX_RESULT_BYTES)
        app.router.add_post("/v1/files", self._store)
        app.router.add_get("/v1/files/{id}{content:(/content)?}", self._fetch)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _store(self, request: web.Request) -> web.Response:
        file = File(await request.read(), request.query.get("type"), request.query.get("name"))
        return self._describe(self.put(file))

    async def _fetch(self, request: web.Request) -> web.Response:
        if (file_id := request.match_info["id"]) not in self.files:
            problem = {"code": "file_not_found", "detail": "You have no file with this id."}
            return web.json_response(problem, status=404, content_type="application/problem+json")
        if request.match_info["content"]:
            return web.Response(body=self.files[file_id].data)
        return self._describe(file_id)

    def _describe(self, file_id: str) -> web.Response:
        file = self.files[file_id]
        described = FileRef(
            id=file_id,
            name=file.name,
            mime_type=file.mime_type or "application/octet-stream",
            size=len(file.data),
            sha256=hashlib.sha256(file.data).hexdigest(),
            bucket="test",
            path=file_id,
        )
        return web.json_response(text=described.model_dump_json())
