"""Speech to text, for a file or live. Nothing is stored."""

import asyncio

from fastapi import APIRouter, Request, WebSocket

from sureloop_gateway.asr import language_hint, no_asr
from sureloop_gateway.forms import documented_form, read_form
from sureloop_gateway.gateway import promptly, throttle
from sureloop_gateway.problems import Problem
from sureloop_gateway.routes.needs import TheGateway, TheLinks, TheUser
from sureloop_gateway.runs.content import check_size
from sureloop_gateway.stream.sse import departure
from sureloop_gateway.voice.session import serve_socket
from sureloop_platform.speech import Transcript

router = APIRouter(tags=["speech"])


@router.post("/v1/transcriptions", openapi_extra=documented_form("language"))
async def transcribe(request: Request, gateway: TheGateway, user: TheUser) -> Transcript:
    """`language` is a tag such as zh-CN, or `auto`. By default it is the user's locale."""
    if gateway.asr is None:
        raise no_asr()
    await throttle(gateway, f"speech:{user.id}", "ask for {} transcriptions")
    form = await read_form(request, "audio")
    check_size(len(form.data), "audio", "file")
    async with promptly():
        locale = (await gateway.caller(user)).locale
    language = language_hint(form.fields.get("language") or request.query_params.get("language"), locale)
    # Nothing else would stop the work, or free the user's session, when the client has gone.
    work = asyncio.create_task(gateway.asr.transcribe(form.data, user.id, language))
    leaving = asyncio.create_task(departure(request.receive))
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Problem(400, "caller_left", "The caller left before the transcript was ready.")
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


@router.websocket("/v1/transcriptions/stream")
async def transcribe_live(socket: WebSocket, gateway: TheGateway, links: TheLinks) -> None:
    await serve_socket(socket, gateway, links)
