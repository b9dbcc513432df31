from io import BytesIO
from urllib.parse import urlsplit

from minio import Minio


def test_an_object_comes_back_as_it_was_put(minio):
    client = Minio(
        urlsplit(minio.url).netloc, access_key=minio.access_key, secret_key=minio.secret_key, secure=False
    )
    client.make_bucket("round-trip")
    client.put_object("round-trip", "a/b", BytesIO(b"\x00bytes"), 6)

    with client.get_object("round-trip", "a/b") as response:
        assert response.read() == b"\x00bytes"
