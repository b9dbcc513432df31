"""Speech to text, for a file or live. Nothing is stored."""

from fastapi import APIRouter, Request, WebSocket

from sureloop_gateway.asr import language_hint, no_asr
from sureloop_gateway.forms import documented_form, read_form
from sureloop_gateway.gateway import throttle
from sureloop_gateway.routes.dependencies import TheGateway, TheLinks, TheUser
from sureloop_gateway.runs.content import check_size
from sureloop_gateway.voice.session import serve_socket
from sureloop_platform.http.requests import while_connected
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
    locale = gateway.caller(user).locale
    language = language_hint(form.fields.get("language") or request.query_params.get("language"), locale)
    return await while_connected(request, gateway.asr.transcribe(form.data, user.id, language))


@router.websocket("/v1/transcriptions/stream")
async def transcribe_live(socket: WebSocket, gateway: TheGateway, links: TheLinks) -> None:
    await serve_socket(socket, gateway, links)
