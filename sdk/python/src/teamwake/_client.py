"""Calls of the HTTP API, which are repeated until the server that leads has answered."""

import asyncio
import json
import math
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any
from urllib.parse import quote

import aiohttp

from ._errors import TeamwakeError
from ._records import encode, given
from ._servers import NETWORK_ERRORS, Passing, Servers, Tries, unreachable

CONNECT_WITHIN = 5.0
ANSWER_WITHIN = 10.0
"""A leader may be frozen. Or it may only be slow, so each further try gets longer."""
SLOW_ANSWER_WITHIN = 300.0
"""For calls that run git, or wait for agents to end."""
EVENT_WITHIN = 20.0
"""An idle stream has a comment every 15 seconds."""
LONG_POLL = 5
"""It is short, since a wait that finds all `MOST_WAITS` taken comes only after one of those."""
EVENT_BYTES = 64 << 20

MOST_CALLS = 64
MOST_WAITS = 256

PASSING_STATUSES = {502, 503, 504}
PASSING_CODES = {"closed", "lease_lost", "storage", "store_unreachable"}
"""The same, for an error within a stream, which has no status."""
UNHANDLED_CODES = {"standby", "too_many_connections", "no_worker"}
"""These prove that the call had no effect."""


def path(*segments: str) -> str:
    for segment in segments:
        if not (isinstance(segment, str) and segment):
            raise TeamwakeError("invalid_argument", f"{segment!r} is no id or name")
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


class Client:
    def __init__(self, servers: Servers, token: str, patience: float) -> None:
        self.servers = servers
        self.token = token
        self.patience = patience
        # The server closes a connection that is idle for 15 seconds.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=5)
        self.session = aiohttp.ClientSession(connector=connector)
        # Apart, so that many who wait for outcomes hold up no other call.
        self._calls = asyncio.Semaphore(MOST_CALLS)
        self._waits = asyncio.Semaphore(MOST_WAITS)
        self._responses: set[aiohttp.ClientResponse] = set()

    async def close(self) -> None:
        self.servers.end = self.servers.end or TeamwakeError("closed", "the runtime is closed")
        # The session's close would leave those that are being read waiting for ever.
        for response in self._responses:
            response.close()
        await self.session.close()

    async def get(self, path: str, *, slow: bool = False, **query: Any) -> Any:
        async with self._calls:
            return await self._call(path, query=query, slow=slow)

    async def post(self, path: str, *, slow: bool = False, **body: Any) -> Any:
        """For a call that does no harm if it is repeated."""
        async with self._calls:
            return await self._call(path, body=body, slow=slow)

    async def post_keyed(self, path: str, *, key: str | None = None, **body: Any) -> Any:
        """For a call that takes an idempotency key."""
        return await self.post(path, key=str(uuid.uuid4()) if key is None else key, **body)

    async def post_once(self, path: str, **body: Any) -> Any:
        """For a call that takes no key, and whose repeat would give another answer."""
        async with self._calls:
            return await self._call(path, body=body, slow=True, once=True)

    async def wait(self, path: str) -> Any:
        """One long poll, which outlasts any outage."""
        async with self._waits:
            wait_s = 1 if self._waits.locked() else LONG_POLL
            return await self._call(path, query={"wait_s": wait_s}, forever=True)

    async def pages(self, path: str, cursor: str = "after", **query: Any) -> AsyncIterator[Any]:
        while True:
            page = await self.get(path, **query)
            for item in page["items"]:
                yield item
            if page["next"] is None:
                return
            query[cursor] = page["next"]

    async def events(self, after: int) -> AsyncGenerator[Any, None]:
        tries = Tries(self.servers)
        try:
            if after and after > (await self._call(path("events", "last"), forever=True))["seq"]:
                cause = f"there is no event {after} yet; that number must be from another store"
                raise TeamwakeError("invalid_argument", cause)
            while True:
                try:
                    async with aclosing(self._stream(tries, after)) as stream:
                        async for event in stream:
                            after = event["seq"]
                            yield event
                except Passing as failure:
                    await tries.wait_after(failure)
        except TeamwakeError as error:
            if error.code != "closed":
                raise

    async def _stream(self, tries: Tries, after: int) -> AsyncGenerator[Any, None]:
        url = tries.url()
        async with self._request(
            url, path("events"), {"after": after}, None, EVENT_WITHIN
        ) as response:
            tries.reset()
            async for line in response.content:
                # A line with no end was cut off with its connection.
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    yield _unless_error(json.loads(line.removeprefix(b"data:")))
        raise unreachable(url, "the stream of events has ended")

    async def _call(
        self,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        body: dict[str, Any] | None = None,
        slow: bool = False,
        once: bool = False,
        forever: bool = False,
    ) -> Any:
        data = None if body is None else encode(given(body)).encode()
        tries = Tries(self.servers, math.inf if forever else self.patience)
        while True:
            url = None
            try:
                url = tries.url()
                silence = _answer_within(slow, tries)
                return await self._try(url, path, query or {}, data, silence)
            except Passing as failure:
                if once and url and _may_have_arrived(failure):
                    message = f"{failure.cause}; the call may have taken effect"
                    raise TeamwakeError(failure.cause.code, message) from None
                await tries.wait_after(failure)

    async def _try(
        self, url: str, path: str, query: dict[str, Any], data: bytes | None, silence: float
    ) -> Any:
        async with self._request(url, path, query, data, silence) as response:
            answer = await response.read()
        try:
            return json.loads(answer)
        except ValueError:
            raise _foreign(url, response.status) from None

    @asynccontextmanager
    async def _request(
        self,
        url: str,
        path: str,
        query: dict[str, Any],
        data: bytes | None,
        silence: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        request = self.session.request(
            "GET" if data is None else "POST",
            url + path,
            params=given(query),
            data=data,
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_WITHIN, sock_read=silence),
            read_bufsize=EVENT_BYTES,
        )
        try:
            async with request as response:
                self._responses.add(response)
                try:
                    await _check_status(url, response)
                    yield response
                finally:
                    self._responses.remove(response)
        except NETWORK_ERRORS as error:
            raise unreachable(url, error) from error


def _answer_within(slow: bool, tries: Tries) -> float:
    if slow:
        return SLOW_ANSWER_WITHIN
    return min(ANSWER_WITHIN + tries.failing_for(), SLOW_ANSWER_WITHIN)


async def _check_status(url: str, response: aiohttp.ClientResponse) -> None:
    if response.status == 200:
        return
    try:
        cause = json.loads(await response.read())["error"]
        error = TeamwakeError(cause["code"], cause["message"])
    except (ValueError, KeyError, TypeError):
        if response.status in PASSING_STATUSES:
            raise unreachable(url, f"status {response.status}") from None
        raise _foreign(url, response.status) from None
    raise Passing(error) if response.status in PASSING_STATUSES else error


def _foreign(url: str, status: int) -> TeamwakeError:
    return TeamwakeError("not_teamwake", f"{url} does not answer as teamwake (status {status})")


def _unless_error(event: Any) -> Any:
    if "seq" in event:
        return event
    error = TeamwakeError(event["error"]["code"], event["error"]["message"])
    raise Passing(error) if error.code in PASSING_CODES else error


def _may_have_arrived(failure: Passing) -> bool:
    never_connected = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
    return not (
        isinstance(failure.__cause__, never_connected) or failure.cause.code in UNHANDLED_CODES
    )
