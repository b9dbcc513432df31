"""The notes that agents keep about a user."""

from fastapi import APIRouter

from sureloop.protocol.text import clean_text
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import promptly
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_platform.http.problems import Problem
from sureloop_platform.locales import iso_time
from sureloop_platform.users.memories import Memories

router = APIRouter(tags=["memory"])


class Memory(Wire):
    id: str
    text: str
    created_at: str
    thread_id: str


class MemoryList(Wire):
    memories: list[Memory]


@router.get("/v1/me/memories")
async def list_memories(gateway: TheGateway, user: TheUser) -> MemoryList:
    """All of them, the newest first."""
    async with promptly():
        notes = await Memories(gateway.ports.database).of(user.id)
    return MemoryList(
        memories=[Memory(**it._asdict() | {"created_at": iso_time(it.created_at)}) for it in notes]
    )


@router.delete("/v1/me/memories/{memory_id}", status_code=204)
async def delete_memory(memory_id: str, gateway: TheGateway, user: TheUser) -> None:
    async with promptly():
        if not await Memories(gateway.ports.database).delete(user.id, clean_text(memory_id)):
            raise Problem(404, "memory_not_found", "You have no note with this id.", field="id")
