"""The simulated users. They ask everything of a gateway, but read the log to choose what to ask."""

import asyncio
import base64
import json
from contextlib import aclosing, suppress

import httpx

from sureloop.protocol.values import Thread
from sureloop.runtime.errors import wait_out
from sureloop_gateway.views.messages import interrupts_of
from tests.harness import transcript
from tests.system.proof import office
from tests.system.proof.causes import Words
from tests.system.proof.simulation import streams
from tests.system.proof.simulation.cast import CHECKED_AGENT, text_for
from tests.system.proof.simulation.network import RETRY_SECONDS, client_of

_PATIENCE_SECONDS = 600


class User:
    """One person, who may go from one thread to another."""

    def __init__(self, person, agent, random, gateways, log, witnessed):
        self.person, self.agent = person, agent
        self._random = random
        self._http, self._witnessed = client_of(gateways), witnessed
        self._parts = (person, agent, random, self._http, log, witnessed)
        self.chats = [Chat("t0", *self._parts)]

    async def converse(self, tools, meanwhile):
        """`meanwhile` is given the user and their thread, at the start of each turn."""
        random = self._random
        for _ in range(random.randint(1, 3)):
            chat, next_id = self.chats[-1], f"t{len(self.chats)}"
            await asyncio.gather(chat.take_turn(tools), meanwhile(self, chat.thread))
            if (whim := random.random()) < 0.08:
                await chat.delete()
                self.chats.append(Chat(next_id, *self._parts))
            elif whim < 0.16:
                self.chats.append(Chat(next_id, *self._parts))
                await chat.fork(next_id)
            elif whim < 0.22:
                await self.erase()
                return

    async def erase(self):
        """Returns once it is under way."""
        self._witnessed.erased.add(self.person.id)
        for chat in self.chats:
            chat.is_deleted = True
        while True:
            with suppress(httpx.TransportError):
                if (await self._http.delete("/v1/me", headers=self.person.headers)).is_success:
                    break
            await asyncio.sleep(RETRY_SECONDS)
        if any(it.by == self.person and it.status is None for it in self._witnessed.decisions):
            self._witnessed.came_back.add(self.person.id)


class Chat:
    def __init__(self, thread_id, person, agent, random, http, log, witnessed):
        self.thread = Thread(user_id=person.id, id=thread_id)
        self.is_deleted = False
        self._person, self._agent = person, agent
        self._random = random
        self._http = http
        self._log = log
        self._witnessed = witnessed
        self._sent = 0
        self._messages, self._streams = [], []
        self._history = None
        witnessed.threads.append(self.thread)

    async def take_turn(self, tools):
        random = self._random
        plan = [random.choices(tools, k=random.randint(1, 3)) for _ in range(random.randint(0, 2))]
        is_edit = self._messages and random.random() < 0.2
        await self._say(plan, **({"replaces": random.choice(self._messages)} if is_edit else {}))
        while self._agent == "steer" and random.random() < 0.5:
            await asyncio.sleep(random.uniform(0, 0.1))
            await self._say(random.choice([[], plan]))
        while (state := await self._state()).turn and random.random() > 0.02:
            has_child = any(state.child(call.id) for call in state.turn.calls)
            if random.random() < (0.12 if has_child else 0.02):
                await self._ask("POST", "/cancel", params={"runId": state.turn.run_id})
            elif random.random() < 0.04:
                await self._say(plan, replaces=self._messages[-1])
            elif state.turn.waiting and random.random() < 0.95:
                await self._decide(state)
            await asyncio.sleep(1)
        # So that what comes next meets a pending call at any of its steps.
        await asyncio.sleep(random.uniform(0, 3) if state.pending else 0)

    async def answer_if_asked(self):
        if not self.is_deleted and (state := await self._state()).turn and state.turn.waiting:
            await self._decide(state)

    async def settle_and_check(self):
        """Once the faults have stopped, the thread must come to rest and answer one more message."""
        if not self.is_deleted:
            await self._rest()
            run_id = await self._say([["look"]], may_offend=False)
            last = (await self._rest()).last
            is_answered = last and last.run_id == run_id and last.status == "completed"
            # The checker sees to it that a quota refuses nobody too soon.
            is_barred = self._witnessed.quotas and (
                last is None or last.run_id != run_id or last.status == "failed"
            )
            if is_barred:
                self._witnessed.over_quota.add(self.thread.user_id)
            elif not is_answered:
                self._fail("did not answer a last message")
            history = await self._try(self._request("GET", "/history", params={"limit": 1000}), stream=False)
            self._look_for_unchecked(history.text)
            self._history = history.json().get("messages")
            listed = await self._http.get("/v1/threads", headers=self._person.headers)
            if not listed.is_success or "child/" in listed.text:
                self._fail(f"is in a list with a child: {listed.text}")
        if self._streams and (await asyncio.wait(self._streams, timeout=_PATIENCE_SECONDS))[1]:
            self._fail("has a stream that never ended")

    def check_streams(self, log):
        for events in (stream.result() for stream in self._streams if stream.done()):
            for fault in streams.faults_in(events, log, self.is_deleted) if events else ():
                self._fail(f"has a stream that {fault}")
            for fault in (
                streams.about_children(events, log, self._history) if events and not self.is_deleted else ()
            ):
                self._fail(f"has a stream that {fault}")

    async def fork(self, thread_id):
        await self._ask("POST", "/fork", also=(201, 409), json={"threadId": thread_id})

    async def delete(self):
        self.is_deleted = True
        for _ in range(_PATIENCE_SECONDS):
            state = await self._state()
            if not (state.exists or state.deleting or state.unerased):
                return
            if state.exists:
                await self._ask("DELETE", "")
            await asyncio.sleep(1)
        self._fail("was never erased")

    def _look_for_unchecked(self, text):
        if self._agent == CHECKED_AGENT and office.PIN in text:
            self._witnessed.unchecked.append(f"The client of {self.thread.key} was given {text}")

    async def _rest(self):
        for _ in range(_PATIENCE_SECONDS):
            if (state := await self._state()).is_idle:
                break
            if state.turn and state.turn.waiting:
                await self._decide(state)
            await asyncio.sleep(1)
        return state

    async def _say(self, plan, may_offend=True, answers=None, **options):
        self._sent += 1
        self._messages.append(message_id := f"{self.thread.id}m{self._sent}")
        words = Words(self._new_mark(), answers=answers)
        text = f"plan:{json.dumps(plan)} {words.mark}"
        if self._agent == CHECKED_AGENT:
            text += f" {office.RUDE if may_offend and self._random.random() < 0.1 else office.CARD}"
        content = [{"type": "text", "text": text}]
        if self._random.random() < 0.2:
            data = base64.b64encode(text_for(self.thread.user_id, message_id).encode()).decode()
            content.append({"type": "document", "source": {"type": "data", "value": data}})
        return await self._start(
            options, [words], messages=[{"id": message_id, "role": "user", "content": content}]
        )

    def _new_mark(self):
        return f"mark_{self._random.randbytes(4).hex()}"

    async def _decide(self, state):
        answers, words, interrupts = [], [], interrupts_of(state)
        questions = [it.tool_call_id for it in interrupts if it.reason == "input_required"]
        if questions and self._random.random() < 0.4:
            # A message does not answer a run that the user did not start.
            await self._say([], answers=questions[0] if state.turn.origin == "user" else None)
            return
        for interrupt in interrupts:
            asked = next(it for it in state.turn.questions if it.id == interrupt.id)
            if asked.call_id in questions:
                words.append(Words(self._new_mark(), is_message=False, answers=asked.call_id))
                payload = {"answer": words[-1].mark}
            else:
                payload = self._verdict_on(asked)
            answers.append({"interruptId": interrupt.id, "status": "resolved", "payload": payload})
        # Sometimes from two devices at once.
        await asyncio.gather(
            *(self._start({}, words, resume=answers) for _ in range(self._random.choice([1, 1, 2])))
        )

    def _verdict_on(self, asked):
        edit = self._random.choice([None] * 4 + [{"n": 7}, {"n": office.MOST + 1}])
        edit = edit if "n" in json.loads(asked.arguments) else None
        if approved := self._random.random() < 0.8:
            self._witnessed.approved_calls.add(asked.call_id)
            self._witnessed.approved_words[asked.call_id] = asked.question.message
            arguments = self._witnessed.approved_arguments.setdefault(asked.call_id, [])
            arguments.append(edit or json.loads(asked.arguments))
        return {"approved": approved, "editedArgs": edit}

    async def _start(self, options, words, **fields):
        """Returns once the run is accepted, and leaves a task to read its stream."""
        body = {"threadId": self.thread.id, "protocolVersion": "1.0", **fields}
        body["forwardedProps"] = {"onDisconnect": "ask", **options}
        while True:
            self._sent += 1
            run_id = f"{self.thread.id}r{self._sent}"
            self._witnessed.causes.words[self.thread.key, run_id] = words
            url = f"/v1/agents/{self._agent}/run"
            request = self._http.build_request(
                "POST", url, json=body | {"runId": run_id}, headers=self._person.headers
            )
            response = await self._try(request)
            # A 503 speaks only for its own try. An earlier one that broke off may still have got through.
            if response is not None and response.status_code == 503:
                self._witnessed.turned_away.add((self.thread.key, run_id))
                await asyncio.sleep(RETRY_SECONDS)
                continue
            response = await self._insist(request, response)
            if response.status_code == 200:
                self._witnessed.accepted.add((self.thread.key, run_id))
                self._streams.append(asyncio.create_task(self._follow(request, response)))
            elif response.status_code == 429 and self._witnessed.quotas:
                self._witnessed.over_quota.add(self.thread.user_id)
            # The message that an edit names may have been refused.
            elif b"forwardedProps.replaces" not in (problem := await _text_of(response)) and problem:
                self._fail(f"had a run refused: {problem}")
            return run_id

    async def _follow(self, request, response):
        """The run's events, over as many connections as that takes, or None if the user left for good."""
        events, last_id = [], None
        while not (self.is_deleted and response.is_error):
            with suppress(httpx.TransportError):
                async with aclosing(response):
                    async for id_, event in _events_in(response):
                        events.append(event)
                        self._look_for_unchecked(json.dumps(event))
                        last_id = id_
                        if event["type"] in transcript.ENDINGS:
                            return events
                        if self._random.random() < 0.02:
                            break
                    else:
                        return self._fail(f"has a stream that closed early: {response}, after {events[-1:]}")
            if self._random.random() < 0.2:
                return None
            await asyncio.sleep(self._random.choice([0.1, 1, 5]))
            if last_id:
                request = self._request("GET", "/events", headers={"Last-Event-ID": last_id})
            response = await self._insist(request, await self._try(request))
        return None

    async def _ask(self, method, path, also=(), **options):
        """One try, which may be lost."""
        if (response := await self._try(self._request(method, path, **options))) is not None:
            await response.aclose()
            if response.status_code not in (200, 202, 204, 404, 503, *also):
                self._fail(f"got {response} for {method} {path}")

    async def _insist(self, request, response):
        while response is None or response.status_code in (503, 504):
            await asyncio.sleep(RETRY_SECONDS)
            response = await self._try(request)
        return response

    async def _try(self, request, stream=True):
        with suppress(httpx.TransportError):
            return await self._http.send(request, stream=stream)

    def _request(self, method, path, headers=None, **options):
        url, headers = f"/v1/threads/{self.thread.id}{path}", self._person.headers | (headers or {})
        return self._http.build_request(method, url, headers=headers, **options)

    async def _state(self):
        return (await wait_out(lambda: self._log.head(self.thread))).state

    def _fail(self, what):
        self._witnessed.broken.append(f"{self.thread.key} {what}")


async def _text_of(response):
    with suppress(httpx.TransportError):
        return await response.aread()
    return b""


async def _events_in(response):
    async for line in response.aiter_lines():
        if line.startswith("id: "):
            id_ = line[4:]
        elif line.startswith("data: "):
            yield id_, json.loads(line[6:])
