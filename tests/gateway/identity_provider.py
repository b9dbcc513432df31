"""An identity provider on loopback, and the keys that it publishes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.harness.client import new_id

CLAIMS = {"sub": "ann", "exp": 2**32, "aud": "sureloop", "iss": "provider"}


class Key:
    def __init__(self, algorithm):
        self.id, self.algorithm = new_id(), algorithm
        self.private = (
            rsa.generate_private_key(65537, 2048)
            if algorithm == "RS256"
            else ec.generate_private_key(ec.SECP256R1())
        )
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.private.public_key(), as_dict=True)
        self.jwk = public | {"kid": self.id}

    def sign(self, kid=None, **changes):
        claims = {name: value for name, value in (CLAIMS | changes).items() if value is not None}
        return jwt.encode(claims, self.private, self.algorithm, {"kid": kid or self.id})


class Provider(ThreadingHTTPServer):
    def __init__(self, *keys):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/keys"
        self.fetches = 0
        self.publish(*keys)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, *keys):
        self.answer = 200, json.dumps({"keys": [key.jwk for key in keys]})

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        status, body = self.server.answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())
