"""This process as a worker: it dials until a coordinator answers, and keeps a link up."""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from typing import Any

import aiohttp

from ._client import PASSING_STATUSES, Client, path
from ._errors import TeamwakeError
from ._link import MESSAGE_BYTES, NO_ANSWER, Link, Socket, frame, refusal
from ._servers import NETWORK_ERRORS, Passing, Tries, log, unreachable
from ._shift import Functions, Shift

PROTOCOL_VERSION = 1
GREET_WITHIN = 10.0
DRAIN_MARGIN = 10.0
"""The time that a coordinator needs after a grace, to cancel turns and store their ends."""


@dataclass
class Joined:
    socket: Socket
    welcome: Any
    asked_at: float


class Worker:
    def __init__(
        self, client: Client, token: str, name: str, sessions: int, functions: Functions
    ) -> None:
        self._client = client
        self._token = token
        self._functions = functions
        self._hello = {
            "version": PROTOCOL_VERSION,
            "name": name,
            "agents": list(functions.agents),
            "checks": list(functions.checks),
            "sessions": sessions,
            "thin": True,
        }
        self._link: Link | None = None
        self.is_leaving = False

    async def start(self) -> None:
        """Returns once a coordinator has let it in."""
        joined = await self._join(Tries(self._client.servers, self._client.patience))
        for key, field in [("remote", "unused_agents"), ("remote_check", "unused_checks")]:
            for name in joined.welcome[field]:
                await _leave_at_once(joined.socket)
                raise TeamwakeError(
                    "unknown_agent",
                    f"the server would never call the function for {name!r}; its config needs "
                    f"`{key} = true` under [agents.{name}]",
                )
        self._working = asyncio.create_task(self._work(joined))
        self._working.add_done_callback(self._on_end)
        # From here on the task owns the socket, even if it is cancelled.
        await asyncio.sleep(0)

    async def drain(self, patience: float) -> None:
        """Takes no more turns, and gives those that run `patience` to end."""
        if self._link is not None and self._link.end_cause is None:
            self._link.notify("worker/drain", grace_ms=int(1000 * min(patience, 1e9)))
            await asyncio.wait([self._working], timeout=patience + DRAIN_MARGIN)

    async def stop(self) -> None:
        """Cancels whatever still runs."""
        self._working.cancel()
        await asyncio.wait([self._working])

    def _on_end(self, working: asyncio.Task[None]) -> None:
        """No job could end without it, so its failure must end the host's waits too."""
        if not working.cancelled() and (error := working.exception()):
            log.error("teamwake's worker has failed", exc_info=error)
            self._client.servers.end = TeamwakeError("worker_failed", f"the SDK failed: {error!r}")

    async def _work(self, joined: Joined) -> None:
        # The error is the runtime's end, of which the host's own calls tell it.
        with contextlib.suppress(TeamwakeError):
            while True:
                link = self._link = Link(joined.welcome["lease_ms"] / 1000, joined.asked_at)
                shift = Shift(link, self._functions)
                try:
                    await self._stay_connected(link, shift, joined)
                finally:
                    link.end("the runtime has ended")
                    await shift.end()
                if self.is_leaving:
                    return
                log.warning("teamwake has cancelled all running turns, because %s", link.end_cause)
                joined = await self._join(Tries(self._client.servers))

    async def _stay_connected(self, link: Link, shift: Shift, joined: Joined) -> None:
        """Returns when the link has ended."""
        while joined.welcome["link"] is not None:
            try:
                await link.carry(
                    joined.socket, joined.welcome["received"], joined.asked_at, shift.handle
                )
            finally:
                await _close(joined.socket)
            if link.end_cause is not None:
                return
            resume = {"link": joined.welcome["link"], "received": link.received}
            try:
                async with asyncio.timeout_at(link.lapses_at):
                    joined = await self._join(Tries(self._client.servers), resume)
            except TimeoutError:
                return link.end(NO_ANSWER)
        await _close(joined.socket)
        link.end("its server has restarted, or has given it up")

    async def _join(self, tries: Tries, resume: Any = None) -> Joined:
        # A coordinator that is frozen takes a connection and says nothing, while another may lead.
        patience = min(GREET_WITHIN, self._link.lease / 3) if self._link else GREET_WITHIN
        while True:
            try:
                url = tries.url()
                try:
                    async with asyncio.timeout(patience):
                        return await self._greet(url, resume)
                except NETWORK_ERRORS as error:
                    raise unreachable(url, error) from error
            except Passing as failure:
                await tries.wait_after(failure)

    async def _greet(self, url: str, resume: Any) -> Joined:
        try:
            socket = await self._client.session.ws_connect(
                url + path("workers", "connect"),
                headers={"Authorization": f"Bearer {self._token}"},
                max_msg_size=MESSAGE_BYTES,
            )
        except aiohttp.WSServerHandshakeError as error:
            if error.status in PASSING_STATUSES:
                raise
            raise self._refused(_handshake_error(url, error.status)) from None
        try:
            asked_at = asyncio.get_running_loop().time()
            hello = self._hello | {"resume": resume}
            await socket.send_str(frame(id=0, method="link/hello", params=hello))
            message = await socket.receive()
            if message.type != aiohttp.WSMsgType.TEXT:
                raise unreachable(url, "the connection broke")
            answer = json.loads(message.data)
            if "error" in answer:
                cause = refusal(answer["error"])
                raise self._refused(cause) if cause.code.startswith("invalid") else Passing(cause)
            return Joined(socket, answer["result"], asked_at)
        except BaseException:
            await _close(socket)
            raise

    def _refused(self, cause: TeamwakeError) -> Exception:
        """One that has worked outlasts a refusal, since a server may be getting a new token."""
        return Passing(cause) if self._link else cause


def _handshake_error(url: str, status: int) -> TeamwakeError:
    if status in (401, 403):
        advice = "`worker_token` must be the one in the file after `serve --worker-token-file`"
        return TeamwakeError("unauthorized" if status == 401 else "forbidden", advice)
    advice = f"{url} takes no workers (status {status}); a proxy in front must pass WebSockets on"
    return TeamwakeError("unreachable", advice)


async def _leave_at_once(socket: Socket) -> None:
    with contextlib.suppress(*NETWORK_ERRORS):
        await socket.send_str(frame(method="link/end", params={"cause": "its settings are wrong"}))
    await _close(socket)


async def _close(socket: Socket) -> None:
    """The other end may be frozen, so this hardly waits for it."""
    with contextlib.suppress(*NETWORK_ERRORS):
        async with asyncio.timeout(0.05):
            await socket.close()
