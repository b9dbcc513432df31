"""Objects in an S3 bucket, through the `minio` SDK."""

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name

from sureloop.runtime.errors import SetupError
from sureloop.runtime.tls import new_context
from sureloop_platform.settings import Settings
from sureloop_storage.objects.port import outage

T = TypeVar("T")

_CONNECTIONS = 16
_TIMEOUT_SECONDS = 10
# Larger than any file, since the parts of an upload that was cut short would outlive an erasure.
_PART_BYTES = 64 * 1024 * 1024
_LONGEST_LINK_SECONDS = 7 * 86_400


class S3Objects:
    def __init__(self, url: str, settings: Settings) -> None:
        self.bucket = settings.s3_bucket
        try:
            check_bucket_name(self.bucket, strict=True)
        except ValueError:
            raise SetupError(
                "SURELOOP_S3_BUCKET: expected 3 to 63 lower-case letters, digits, dots or hyphens."
            ) from None
        self._client = _client("S3_URL", url, settings)
        # A signature covers the host, so links need a client of their own. It sends nothing.
        public = settings.s3_public_url
        self._signer = _client("S3_PUBLIC_URL", public, settings) if public else self._client
        self.signs_links = bool(public)
        self._link_life = timedelta(seconds=min(max(settings.link_seconds, 1), _LONGEST_LINK_SECONDS))
        # Not the loop's own threads, which a slow bucket would take from every other job.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "s3")

    async def prepare(self) -> None:
        def prepare() -> None:
            try:
                if not self._client.bucket_exists(self.bucket):
                    self._client.make_bucket(self.bucket)
            except S3Error as error:
                if error.code == "BucketAlreadyOwnedByYou":
                    return
                if error.response.status >= 500 or error.code == "OperationAborted":
                    raise
                raise SetupError(
                    f"Cannot use the bucket {self.bucket}: {error.code}. Check SURELOOP_S3_ACCESS_KEY, "
                    "SURELOOP_S3_SECRET_KEY, SURELOOP_S3_BUCKET and SURELOOP_S3_REGION."
                ) from None

        await self._do(prepare)

    async def check(self) -> None:
        if not await self._do(lambda: self._client.bucket_exists(self.bucket)):
            raise outage(f"there is no bucket {self.bucket}. Run: sureloop migrate")

    async def write(self, path: str, data: bytes) -> None:
        await self._do(
            lambda: self._client.put_object(
                self.bucket, path, io.BytesIO(data), len(data), part_size=_PART_BYTES
            )
        )

    async def read(self, path: str) -> bytes | None:
        def read() -> bytes | None:
            try:
                response = self._client.get_object(self.bucket, path)
            except S3Error as error:
                if error.code == "NoSuchKey":
                    return None
                raise
            try:
                return response.read()
            finally:
                response.close()
                response.release_conn()

        return await self._do(read)

    async def delete(self, path: str) -> None:
        await self._do(lambda: self._client.remove_object(self.bucket, path))

    def link(self, path: str, content_type: str, disposition: str) -> str:
        return self._signer.presigned_get_object(
            self.bucket,
            path,
            self._link_life,
            {"response-content-type": content_type, "response-content-disposition": disposition},
        )

    async def _do(self, work: Callable[[], T]) -> T:
        def guarded() -> T:
            try:
                return work()
            except (MinioException, urllib3.exceptions.HTTPError, OSError) as error:
                raise outage(error) from error

        return await asyncio.get_running_loop().run_in_executor(self._threads, guarded)


def _client(setting: str, url: str, settings: Settings) -> Minio:
    if not (settings.s3_access_key and settings.s3_secret_key):
        raise SetupError("With SURELOOP_S3_URL, set SURELOOP_S3_ACCESS_KEY and SURELOOP_S3_SECRET_KEY too.")
    trust: dict[str, Any] = {"ssl_context": new_context(settings.ca_file)} if settings.ca_file else {}
    try:
        parts = urlsplit(url)
        # The SDK adds the bucket's name by itself, and refuses any other path.
        path = parts.path.rstrip("/").removesuffix(f"/{settings.s3_bucket}")
        return Minio(
            parts.netloc + path,
            access_key=settings.s3_access_key,
            secret_key=settings.s3_secret_key.get_secret_value(),
            secure=parts.scheme == "https",
            # Without a region the SDK asks the server for it, even to sign a link.
            region=settings.s3_region,
            # The SDK's own waits 300 s and retries five times. Our callers retry.
            http_client=urllib3.PoolManager(
                maxsize=_CONNECTIONS, timeout=_TIMEOUT_SECONDS, retries=False, **trust
            ),
        )
    except ValueError:
        raise SetupError(
            f"SURELOOP_{setting}: expected https://host[:port], with no path or password, "
            "and a region's name in SURELOOP_S3_REGION."
        ) from None
