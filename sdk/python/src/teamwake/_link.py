"""The conversation with one coordinator, which outlives its connections.

Each end counts the messages that it has received, and keeps those that it has sent until the other
has counted them. So a message is handled once and in order, or else the link ends.
"""

import asyncio
import contextlib
import json
from collections.abc import Callable
from typing import Any

import aiohttp

from ._errors import TeamwakeError
from ._records import encode
from ._servers import NETWORK_ERRORS

MESSAGE_BYTES = 256 << 20
LONGEST_PING_PAUSE = 1.0
"""A ping's answer frees what was sent, so a long lease must not make pings rare."""
NO_ANSWER = (
    "it has had no answer for two thirds of the lease, which also happens if the event loop is "
    "blocked for that long"
)

Socket = aiohttp.ClientWebSocketResponse
Handler = Callable[[int | None, str, Any], None]


def frame(**fields: Any) -> str:
    text = encode({"jsonrpc": "2.0", **fields})
    # The other end would refuse it, and it would be sent again for ever.
    if len(text) > MESSAGE_BYTES:
        raise TeamwakeError("limit_exceeded", f"a message has at most {MESSAGE_BYTES} bytes")
    return text


def refusal(error: Any) -> TeamwakeError:
    return TeamwakeError(error["data"]["code"], error["message"])


class Link:
    def __init__(self, lease: float, asked_at: float) -> None:
        self.lease = lease
        self.received = 0
        self.end_cause: str | None = None
        self._now = asyncio.get_running_loop().time
        self._began = self._answered_at = asked_at
        self._counted = 0
        self._outbox: list[str] = []
        self._has_output = asyncio.Event()
        self._last_id = 0
        self._waiting: dict[int, tuple[str | None, asyncio.Future[Any]]] = {}

    @property
    def lapses_at(self) -> float:
        """When the agents must end, unless the coordinator has answered."""
        return self._answered_at + self.lease * 2 / 3

    def notify(self, method: str, **params: Any) -> None:
        self._send(frame(method=method, params=params))

    def answer(self, id: int | None, result: Any) -> None:
        if id is not None:
            self._send(frame(id=id, result=result))

    def refuse(self, id: int | None, message: str) -> None:
        if id is not None:
            self._send(frame(id=id, error={"code": -32000, "message": message}))

    async def request(self, method: str, **params: Any) -> Any:
        if self.end_cause is not None:
            raise TeamwakeError("turn_over", f"the turn is over, because {self.end_cause}")
        self._last_id += 1
        id, response = self._last_id, asyncio.get_running_loop().create_future()
        self._send(frame(id=id, method=method, params=params))
        self._waiting[id] = (params.get("turn"), response)
        try:
            return await response
        except asyncio.CancelledError:
            # Also if the result has arrived, so that the mail in it does not count as read.
            self.notify("request/cancel", id=id)
            raise
        finally:
            del self._waiting[id]

    def give_up_requests(self, turn: str) -> None:
        """For the calls of tasks that an agent has left behind."""
        for id, (owner, response) in self._waiting.items():
            if owner == turn:
                self.notify("request/cancel", id=id)
                _fail(response, TeamwakeError("turn_over", "the turn is over"))

    def end(self, cause: str) -> None:
        """The first cause stands."""
        if self.end_cause is None:
            self.end_cause = cause

    def fail_requests(self) -> None:
        for _, response in self._waiting.values():
            _fail(response, TeamwakeError("turn_over", "the turn is over"))

    async def carry(self, socket: Socket, counted: int, asked_at: float, handle: Handler) -> None:
        """Returns when the connection has broken or is silent, or the link has ended."""
        self._note_answer(asked_at, counted)
        senders = [asyncio.create_task(work(socket)) for work in (self._write, self._ping)]
        try:
            with contextlib.suppress(TimeoutError):
                await self._read(socket, handle)
        finally:
            for sender in senders:
                sender.cancel()

    async def _read(self, socket: Socket, handle: Handler) -> None:
        while self.end_cause is None:
            async with asyncio.timeout_at(self._answered_at + self.lease / 3):
                message = await socket.receive()
            if message.type != aiohttp.WSMsgType.TEXT:
                return
            # After a freeze, a message can be ready before the timer that has run out is.
            if self._now() >= self.lapses_at:
                return self.end(NO_ANSWER)
            self._receive(json.loads(message.data), handle)

    def _receive(self, message: Any, handle: Handler) -> None:
        method, params = message.get("method"), message.get("params")
        if method == "link/pong":
            self._note_answer(self._began + params["at_ms"] / 1000, params["received"])
        elif method == "link/end":
            self.end(params["cause"])
        elif method is None:
            self.received += 1
            self._on_response(message)
        elif not method.startswith("link/"):
            self.received += 1
            handle(message.get("id"), method, params)

    def _on_response(self, message: Any) -> None:
        _, response = self._waiting.get(message["id"], (None, None))
        if response is None or response.done():
            return
        if "error" in message:
            response.set_exception(refusal(message["error"]))
        else:
            response.set_result(message["result"])

    def _note_answer(self, asked_at: float, counted: int) -> None:
        self._answered_at = max(self._answered_at, asked_at)
        if counted > self._counted:
            del self._outbox[: counted - self._counted]
            self._counted = counted

    def _send(self, text: str) -> None:
        if self.end_cause is None:
            self._outbox.append(text)
            self._has_output.set()

    async def _write(self, socket: Socket) -> None:
        sent = self._counted
        with contextlib.suppress(*NETWORK_ERRORS):
            while True:
                self._has_output.clear()
                while sent < self._counted + len(self._outbox):
                    await socket.send_str(self._outbox[sent - self._counted])
                    sent += 1
                await self._has_output.wait()

    async def _ping(self, socket: Socket) -> None:
        with contextlib.suppress(*NETWORK_ERRORS):
            while True:
                await asyncio.sleep(min(self.lease / 10, LONGEST_PING_PAUSE))
                ping = {"at_ms": int(1000 * (self._now() - self._began)), "received": self.received}
                await socket.send_str(frame(method="link/ping", params=ping))


def _fail(response: asyncio.Future[Any], error: TeamwakeError) -> None:
    if not response.done():
        response.set_exception(error)
