"""Where an API is, and so where the author's credentials may go."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from yarl import URL

from sureloop.protocol.text import shorten
from sureloop.protocol.values import ToolSpec
from sureloop.tools.context import ToolContext
from sureloop.tools.headers import Headers, checked, for_call, for_listing
from sureloop.tools.masks import Masks, check_not_secret
from sureloop.tools.openapi import client
from sureloop.tools.openapi.document import Document
from sureloop.tools.openapi.inputs import credentials_in, header_key, inputs_of
from sureloop.tools.openapi.operations import Operation, operations_of, servers_of
from sureloop.tools.openapi.requests import Request, Writer

_CONNECT_SECONDS = 5
_FETCH_SECONDS = 60
_MAX_SPEC_BYTES = 64 * 1024 * 1024


class Api:
    def __init__(
        self,
        toolset: str,
        spec_url: str | None,
        base_url: str | None,
        headers: Headers,
        not_secret: Collection[str],
    ) -> None:
        for name, url in (("spec", spec_url), ("base_url", base_url)):
            if url is not None and not _origin(url):
                raise ValueError(
                    f"`{name}` starts with http:// or https://, and has no spaces, # or password"
                )
        check_not_secret(not_secret)
        self._toolset = toolset
        self._spec_url = spec_url
        self._given_url = base_url
        self._base_url = base_url or ""
        self._headers_of = headers if callable(headers) else None
        self._headers = {} if callable(headers) else checked(headers)
        self._not_secret = not_secret
        self.masks = self._masks_with(self._headers)

    async def fetch_spec(self, state: Any) -> bytes:
        """With the API's credentials only if it is at the API's own origin. Raises `ValueError`."""
        url, headers = self._spec_url or "", {}
        if self._given_url is None or _origin(self._given_url) == _origin(url):
            headers = await for_listing(self._headers_of, state) if self._headers_of else self._headers
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                response = await client.send(
                    "GET", URL(url), headers, None, f"{_origin(url)}/", _CONNECT_SECONDS, _MAX_SPEC_BYTES
                )
        except (client.Failed, TimeoutError) as failure:
            raise ValueError(f"its specification cannot be fetched ({str(failure) or 'timeout'})") from None
        if response.status != 200:
            raise ValueError(f"its specification cannot be fetched (HTTP {response.status})")
        if response.body is None:
            raise ValueError(f"its specification is over {_MAX_SPEC_BYTES // 2**20} MiB")
        return response.body

    def read(
        self, source: bytes | Mapping[str, Any], called: str
    ) -> tuple[dict[str, Operation], list[str], Callable[[str], Writer]]:
        """The operations, remarks, and what prepares one of them. That too raises `ValueError`."""
        try:
            document = Document(source)
        except ValueError as error:
            raise ValueError(f"{called} {error}") from None
        operations, remarks = operations_of(document)
        servers = servers_of(document.root)
        self._base_url = self._given_url or self._named_by(servers)
        taken = {
            *credentials_in(document),
            *(("header", header_key(name)) for name in self._headers),
            *(("query", name) for name in URL(self._base_url).query),
        }
        in_query = {name for place, name in taken if place == "query"}
        here = set(map(_place, (*servers, self._base_url)))

        def writer_of(key: str) -> Writer:
            operation = operations[key]
            if servers and (own := operation.servers) and here.isdisjoint(map(_place, own)):
                raise ValueError(
                    f"it is served at {shorten(own[0], 100)}. Give it a toolset with that `base_url`"
                )
            try:
                inputs = inputs_of(document, operation, taken, headers_vary=self._headers_of is not None)
            except RecursionError:
                raise ValueError("its schema is nested too deeply") from None
            except (LookupError, TypeError, AttributeError):
                raise ValueError("its parameters or its body are not written as OpenAPI says") from None
            return Writer(operation, inputs, operations.values(), in_query)

        return operations, remarks, writer_of

    async def call(self, request: Request, ctx: ToolContext, tool: ToolSpec) -> Any:
        # A write that is not sent in good time must end as not run, and not be cut off as unknown.
        headers, masks, seconds = self._headers, self.masks, tool.timeout / 3
        if self._headers_of:
            headers = await for_call(self._toolset, self._headers_of, ctx, seconds)
            masks = self._masks_with(headers)
        if tool.effect != "read":
            request = replace(request, headers=request.headers | {"Idempotency-Key": ctx.call_id})
        response = await client.call(self._base_url, request, headers, masks, min(seconds, _CONNECT_SECONDS))
        # A large result takes a while to search for secrets, in which leases must still be renewed.
        return await asyncio.to_thread(client.value_of, response, masks, reads=tool.effect == "read")

    def _named_by(self, servers: list[str]) -> str:
        """Whoever writes the specification must not choose where the credentials go."""
        url = urljoin(self._spec_url or "", servers[0] if servers else "/")
        if not _origin(url) or "{" in url:
            raise ValueError("its specification does not say where the API is. Set `base_url`")
        is_free = self._spec_url is None and not (self._headers or self._headers_of)
        if not (is_free or _origin(url) == _origin(self._spec_url or "")):
            raise ValueError(
                f"its specification says that the API is at {shorten(url, 200)}. If so, set `base_url` to it"
            )
        return url

    def _masks_with(self, headers: Mapping[str, str]) -> Masks:
        return Masks(headers.items(), [self._spec_url or ""], self._given_url or "", self._not_secret)


def _place(url: str) -> str:
    return re.sub(r"^(https?:)?//|/*(\?.*)?$", "", url)


def _origin(url: str) -> str | None:
    """None for what is no plain web address."""
    try:
        is_plain = re.fullmatch(r"https?://[^\s/?#@]+([/?][^\s#]*)?", url)
        return str(URL(url).origin()) if is_plain else None
    except ValueError:
        return None
