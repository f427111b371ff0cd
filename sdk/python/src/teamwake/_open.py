"""The two ways to a runtime."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from ._client import Client, path
from ._errors import TeamwakeError
from ._process import Supervisor, find_binary
from ._records import encode
from ._runtime import Runtime
from ._servers import Servers
from ._shift import Agent, Check, Functions
from ._version import check_version
from ._worker import Worker
from .types import Role

PATIENCE = 60.0
UNLIMITED_SESSIONS = 1 << 20
"""An embedded server's own limits are the only ones."""


class Opening:
    """Use it with `async with`, or await it and call `Runtime.close` yourself."""

    def __init__(self, open: Callable[[], Awaitable[Runtime]]) -> None:
        self._open = open

    def __await__(self) -> Generator[Any, None, Runtime]:
        return self._open().__await__()

    async def __aenter__(self) -> Runtime:
        self._runtime = await self._open()
        return self._runtime

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await (self._runtime.close() if kind is None else self._runtime.close(patience=0))


def start(
    *,
    data_dir: str | os.PathLike[str],
    agents: Mapping[str, Agent] | None = None,
    checks: Mapping[str, Check] | None = None,
    roles: Mapping[str, Role] | None = None,
    config: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    listen: str = "127.0.0.1:0",
    binary: str | os.PathLike[str] = "teamwake",
    patience: float = PATIENCE,
) -> Opening:
    """Runs a local server, which is started again if it dies, and ends with this process.

    It takes up whatever work `data_dir` holds. `checks` and `roles` go by the name of their agent.
    `config` is the path of a config file, or the same keys in a dict. A call is repeated for up to
    `patience` seconds while no server answers.
    """
    functions = _functions(agents, checks)

    async def open() -> Runtime:
        command = [await find_binary(os.fspath(binary)), "serve", "--embedded"]
        # The grace has no end of its own, so that `close` can choose one.
        command += [f"--data={os.fspath(data_dir)}", f"--listen={listen}", "--grace=1year"]
        token, worker_token = secrets.token_hex(24), secrets.token_hex(24)
        settings = {
            "token": token,
            "worker_token": worker_token,
            "agents": list(functions.agents),
            "checks": list(functions.checks),
            "roles": dict(roles or {}),
        }
        if isinstance(config, Mapping):
            settings["config"] = dict(config)
        elif config is not None:
            command.append(f"--config={os.fspath(config)}")
        servers = Servers([])
        supervisor = Supervisor(command, encode(settings), servers)
        await supervisor.start()
        parts = _Parts(Client(servers, token, patience), supervisor)
        # Its name stays the same, so that after a restart no thread waits for the last worker.
        return await parts.open(functions, worker_token, "host", UNLIMITED_SESSIONS)

    return Opening(open)


def connect(
    url: str | Sequence[str],
    *,
    token: str,
    worker_token: str | None = None,
    agents: Mapping[str, Agent] | None = None,
    checks: Mapping[str, Check] | None = None,
    name: str | None = None,
    sessions: int = 32,
    patience: float = PATIENCE,
) -> Opening:
    """Uses a server that is running or, of several, whichever leads.

    With `agents` or `checks` this process is a worker, and needs the `worker_token`. It then runs
    at most `sessions` turns at a time. If it has the same `name` after a restart, its threads go on
    at once.
    """
    functions = _functions(agents, checks)
    servers = Servers([url] if isinstance(url, str) else url)
    if not servers.urls or not all(map(_is_http, servers.urls)):
        raise _invalid("a server's URL must have the form http://host:port or https://host")
    if worker_token is None and (functions.agents or functions.checks):
        raise _invalid("`agents` and `checks` need the server's `worker_token`")
    token = _checked_token("token", token)
    worker_token = "" if worker_token is None else _checked_token("worker_token", worker_token)

    async def open() -> Runtime:
        parts = _Parts(Client(servers, token, patience), None)
        own_name = name or f"python-{secrets.token_hex(4)}"
        return await parts.open(functions, worker_token, own_name, sessions)

    return Opening(open)


class _Parts:
    """All that a runtime has to close."""

    def __init__(self, client: Client, supervisor: Supervisor | None) -> None:
        self._client = client
        self._supervisor = supervisor
        self._worker: Worker | None = None
        self._closing: asyncio.Task[None] | None = None

    async def open(self, functions: Functions, token: str, name: str, sessions: int) -> Runtime:
        try:
            if self._supervisor is None:
                await self._check_server()
            if functions.agents or functions.checks:
                worker = Worker(self._client, token, name, sessions, functions)
                await worker.start()
                self._worker = worker
        except BaseException:
            await self._close(0)
            raise
        return Runtime(self._client, self._close_once)

    async def _check_server(self) -> None:
        document = await self._client.get("/openapi.json")
        url = self._client.servers.urls[0]
        match document:
            case {"info": {"title": "teamwake", "version": str(version)}}:
                check_version(url, version)
            case _:
                raise TeamwakeError("not_teamwake", f"{url} does not answer as teamwake")
        # So that a wrong token fails here.
        await self._client.get(path("events", "last"))

    async def _close_once(self, patience: float) -> None:
        self._closing = self._closing or asyncio.create_task(self._close(patience))
        await self._closing

    async def _close(self, patience: float) -> None:
        try:
            if self._worker is not None:
                self._worker.is_leaving = True
            if self._supervisor is not None:
                await self._supervisor.stop(patience)
            elif self._worker is not None:
                await self._worker.drain(patience)
        finally:
            if self._worker is not None:
                await self._worker.stop()
            await self._client.close()


def _functions(agents: Mapping[str, Agent] | None, checks: Mapping[str, Check] | None) -> Functions:
    functions = Functions(dict(agents or {}), dict(checks or {}))
    for name, function in [*functions.agents.items(), *functions.checks.items()]:
        if not callable(function):
            raise _invalid(f"{name!r} needs an async function, and not `{type(function).__name__}`")
    return functions


def _is_http(url: str) -> bool:
    parts = urlsplit(url)
    is_plain = not (parts.query or parts.fragment or parts.username)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and is_plain


def _checked_token(what: str, token: str) -> str:
    """It may be the content of a file, with a byte order mark and a line's end."""
    token = token.removeprefix("\ufeff").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise _invalid(f"`{what}` must be one word of visible ASCII")
    return token


def _invalid(cause: str) -> TeamwakeError:
    return TeamwakeError("invalid_argument", cause)
