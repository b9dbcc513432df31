"""A user's app with a microphone."""

import base64
import json
from contextlib import contextmanager

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.speech.clips import frames, quiet
from tests.harness.sites import token


def audio_part(data, mime_type="audio/webm;codecs=opus", **metadata):
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": mime_type}
    return {"type": "audio", "source": source, "metadata": metadata}


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, **frame):
        self.connection.send(json.dumps(frame))

    def speak(self, audio, pause=2):
        for frame in frames(audio + quiet(pause)):
            self.connection.send(frame)

    def until(self, *types):
        """The frames up to the first of these types."""
        got = [json.loads(self.connection.recv(120))]
        while got[-1]["type"] not in types:
            assert got[-1]["type"] != "error", got[-1]
            got.append(json.loads(self.connection.recv(120)))
        return got

    def error(self):
        """The error that the socket closes with."""
        error = self.until("error")[-1]
        try:
            self.connection.recv(60)
        except ConnectionClosed:
            return error
        raise AssertionError("The socket stayed open")


@contextmanager
def bare_socket(site, **options):
    url = site.gateways[0].url.replace("http", "ws") + "/v1/transcriptions/stream"
    with connect(url, proxy=None, open_timeout=60, max_queue=None, **options) as connection:
        yield Socket(connection)


@contextmanager
def listening(chat, *, converse=False, **start):
    with bare_socket(chat.site) as socket:
        named = {"agent": chat.agent, "threadId": chat.thread} if converse else {}
        socket.send(**{"type": "start", "token": token(chat.user), **named, **start})
        socket.until("ready")
        yield socket
