"""A little of everything that the dashboards show and the alerts watch."""

import asyncio
from datetime import UTC, datetime

from aiokafka import AIOKafkaProducer

from benchmarks.speech.clips import spoken
from sureloop.testing import Call, HttpError
from tests.harness.client import Chat, approve
from tests.harness.voice import audio_part


def work(stack, model, dashscope):
    def ending(*steps):
        model.add(*steps)
        run = Chat(stack, "clerk").say("Go.")
        model.verify()
        return run.outcome, run.error_codes[:1]

    chat = Chat(stack, "assistant")
    dashscope.hears("Book a meeting tomorrow at three.")
    model.add(Call("create_calendar_event", {"title": "Meeting", "start_at": "tomorrow at 3pm"}), "Booked.")
    asking = chat.say([audio_part(spoken("webm"))])
    assert chat.resume(approve(asking.interrupts[0])).text == "Booked."
    assert chat.history() == chat.history()

    assert ending(Call("broken"), Call("ship"), "Sorry.") == ("success", ["tool_failed"])
    assert ending(*(Call("stock", {"item": item}) for item in range(5))) == ("step_limit", [])
    assert ending(*[Call("broken")] * 4) == ("loop_detected", ["tool_failed"])
    assert ending(HttpError(401)) == ("model_failed", [])

    reminded = Chat(stack, "clerk")
    model.add("It is time.")
    reminder = {"agent": "clerk", "message": "Remind me.", "at": datetime.now(UTC).isoformat()}
    reminded.request(
        "POST", "/v1/schedules", json=reminder | {"threadId": reminded.thread}
    ).raise_for_status()
    reminded.wait_for_answer("It is time.")

    dashscope.refusals.append("InvalidParameter")
    refused = chat.request("POST", "/v1/transcriptions", files={"file": ("a.webm", spoken("webm"))})
    assert refused.is_server_error


def send_an_unreadable_event(servers):
    async def send():
        async with AIOKafkaProducer(bootstrap_servers=servers) as producer:
            await producer.send_and_wait("sureloop.results", b"not an event", key=b"any")

    asyncio.run(send())
