"""Which server to try next, and for how long to go on trying."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Iterable

import aiohttp

from ._errors import TeamwakeError

log = logging.getLogger("teamwake")

NETWORK_ERRORS = (aiohttp.ClientError, OSError)
FIRST_PAUSE = 0.02
LONGEST_PAUSE = 0.5
WARN_EVERY = 30.0


class Passing(Exception):
    """A failure that another try, or another server, may not have."""

    def __init__(self, cause: TeamwakeError) -> None:
        self.cause = cause


def unreachable(url: str, cause: object) -> Passing:
    text = str(cause) or "there was no answer in time"
    return Passing(TeamwakeError("unreachable", f"{url} cannot be reached: {text}"))


class Servers:
    """A leader and its standbys. The first is the one that answered last."""

    def __init__(self, urls: Iterable[str]) -> None:
        self.urls = [url.rstrip("/") for url in urls]
        self.end: TeamwakeError | None = None
        """Once it is set, all that is tried fails with it."""

    def pass_over(self, url: str) -> None:
        if self.urls[:1] == [url]:
            self.urls.append(self.urls.pop(0))


class Tries:
    """The tries of one call. Its patience counts from the first failure."""

    def __init__(self, servers: Servers, patience: float = math.inf) -> None:
        self._servers = servers
        self._patience = patience
        self._url = ""
        self.reset()

    def reset(self) -> None:
        self._failing_since: float | None = None
        self._warnings = 0
        self._pause = FIRST_PAUSE

    def url(self) -> str:
        self._check_open()
        if not self._servers.urls:
            raise Passing(TeamwakeError("unreachable", "the server is being started again"))
        self._url = self._servers.urls[0]
        return self._url

    def failing_for(self) -> float:
        return 0 if self._failing_since is None else time.monotonic() - self._failing_since

    async def wait_after(self, failure: Passing) -> None:
        """Raises the failure's cause if there is to be no further try."""
        self._check_open()
        self._servers.pass_over(self._url)
        self._failing_since = self._failing_since or time.monotonic()
        failing_for = self.failing_for()
        if failing_for >= self._patience:
            raise failure.cause from None
        if failing_for // WARN_EVERY > self._warnings:
            self._warnings += 1
            log.warning("teamwake keeps trying: %s", failure.cause)
        # Random, so that the clients of a server do not all come back at once.
        await asyncio.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, LONGEST_PAUSE)

    def _check_open(self) -> None:
        if end := self._servers.end:
            raise TeamwakeError(end.code, end.message) from None
