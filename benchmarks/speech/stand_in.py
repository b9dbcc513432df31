"""A stand-in for DashScope on loopback, which speaks fun-asr-realtime's documented protocol.

    with StandIn("Book a meeting tomorrow at three.") as dashscope:
        start_the_service(env=dashscope.env)

It takes any sound for speech. Each stretch of sound is the next scripted sentence: one more word of it comes
as a partial with each frame, and the final comes after the task's `max_sentence_silence`, or at its finish.
With nothing scripted it hears nothing, and a test can send events itself through `tasks[-1]`.
"""

import json
import socket
import threading
from collections import deque
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

KEY = "sk-stand-in"
PATH = "/api-ws/v1/inference"


class StandIn:
    def __init__(self, *sentences):
        self.sentences = deque(sentences)
        self.tasks = []
        self.handshakes = 0
        # The HTTP status and body with which the next handshakes are refused.
        self.rejections = deque()
        # The real one fails a task after 23 seconds without a frame.
        self.patience = 23
        # What the next tasks do instead of starting: fail with this error code, or "drop" the socket.
        # A code may be paired with its message.
        self.refusals = deque()
        # What the next tasks do instead of finishing: fail with this error code, "drop" or "hang".
        self.endings = deque()
        # Called with the task after each frame of audio.
        self.on_frame = lambda task: None
        self._server = serve(
            self._serve, "127.0.0.1", 0, process_request=self._admit, compression=None, ping_interval=None
        )
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        self.env = {
            "DASHSCOPE_API_KEY": KEY,
            "SURELOOP_ASR_ENGINE": "dashscope",
            "SURELOOP_ASR_BASE_URL": self.url,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        for task in self.open_tasks:
            task.drop()
        self._server.shutdown()

    def hears(self, *sentences):
        self.sentences.extend(sentences)

    @property
    def open_tasks(self):
        return [task for task in self.tasks if not task.closed]

    def _admit(self, connection, request):
        self.handshakes += 1
        if self.rejections:
            return connection.respond(*self.rejections.popleft())
        if request.path != PATH:
            return connection.respond(404, "")
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return connection.respond(401, '{"code":"InvalidApiKey","message":"Invalid API-key provided."}')
        return None

    def _serve(self, connection):
        with suppress(ConnectionClosed):
            task = Task(self, connection, json.loads(connection.recv()))
            self.tasks.append(task)
            try:
                task.run()
            finally:
                task.closed = True


class Task:
    def __init__(self, stand_in, connection, request):
        self.request = request
        self.parameters = request["payload"]["parameters"]
        self._bytes_per_ms = 2 * self.parameters["sample_rate"] // 1000
        self.audio = bytearray()
        self.frame_sizes = []
        self.finished = self.closed = False
        self._stand_in = stand_in
        self._connection = connection
        self._sentence = None
        self._sentence_id = 1
        self._words = self._begin = self._last_sound = 0

    def partial(self, text, **fields):
        self._result({"text": text, "end_time": None, "sentence_end": False} | fields)

    def final(self, text, **fields):
        usage = {"duration": len(self.audio) // self._bytes_per_ms // 1000 + 1}
        self._result({"text": text, "end_time": self._last_sound, "sentence_end": True} | fields, usage)
        self._sentence_id += 1

    def heartbeat(self):
        self.partial("", heartbeat=True, sentence_id=0)

    def fail(self, code, message="The task failed."):
        self.send("task-failed", error_code=code, error_message=message)
        self._connection.close()

    def drop(self):
        with suppress(OSError):
            self._connection.socket.shutdown(socket.SHUT_RDWR)

    def send(self, event, payload=None, **header):
        header = {"task_id": self.request["header"]["task_id"], "event": event, "attributes": {}} | header
        self._connection.send(json.dumps({"header": header, "payload": payload or {}}, ensure_ascii=False))

    def run(self):
        if self._misbehave(self._stand_in.refusals):
            return
        self.send("task-started")
        try:
            while isinstance(frame := self._connection.recv(self._stand_in.patience), bytes):
                self._hear(frame)
                self._stand_in.on_frame(self)
        except TimeoutError:
            self.fail("CLIENT_ERROR", "request timeout after 23 seconds.")
            return
        if json.loads(frame)["header"] != self.request["header"] | {"action": "finish-task"}:
            self.fail("CLIENT_ERROR", "Expected finish-task.")
        elif not self.audio:
            self.fail("NO_VALID_AUDIO_ERROR")
        elif not self._misbehave(self._stand_in.endings):
            self._end_sentence()
            self.finished = True
            self.send("task-finished")
            # The real one keeps the socket open for another task.
            self._connection.recv()

    def _misbehave(self, script):
        match script.popleft() if script else None:
            case None:
                return False
            case "drop":
                self.drop()
            case "hang":
                self._connection.recv()
            case (code, message):
                self.fail(code, message)
            case code:
                self.fail(code)
        return True

    def _hear(self, frame):
        before = len(self.audio) // self._bytes_per_ms
        self.audio += frame
        self.frame_sizes.append(len(frame))
        now = len(self.audio) // self._bytes_per_ms
        # A sample's high byte is 0 or 255 while it is near zero.
        if frame[1::2].strip(b"\x00\xff"):
            self._last_sound = now
            if self._sentence is None and self._stand_in.sentences:
                self._sentence, self._words, self._begin = self._stand_in.sentences.popleft(), 0, before
                self.partial("", sentence_begin=True)
            if self._sentence is not None and self._words < len(self._sentence.split()):
                self._words += 1
                self.partial(" ".join(self._sentence.split()[: self._words]))
        elif now - self._last_sound >= self.parameters.get("max_sentence_silence", 1300):
            self._end_sentence()

    def _end_sentence(self):
        if self._sentence is not None:
            self.final(self._sentence)
            self._sentence = None

    def _result(self, fields, usage=None):
        sentence = {
            "sentence_id": self._sentence_id,
            "begin_time": self._begin,
            "heartbeat": False,
            "words": [],
        }
        self.send("result-generated", {"output": {"sentence": sentence | fields}, "usage": usage})
