"""A local `teamwake serve`, which is started again if it dies, and ends with this process."""

import asyncio
import contextlib
import io
import os
import re
import shutil
import time
import weakref
from asyncio.subprocess import DEVNULL, PIPE
from collections import deque

from ._errors import TeamwakeError
from ._servers import Servers, log
from ._version import check_version

MOST_RESTARTS = 5
RESTART_WINDOW = 60.0
FORCED_SHUTDOWN = 20.0
RELEASE_WITHIN = 5.0
LINE_BYTES = 16 << 20

# A server ends when its stdin is closed, so no forked child may keep that open.
_lifelines: weakref.WeakSet[io.FileIO] = weakref.WeakSet()


def _close_lifelines() -> None:
    for lifeline in list(_lifelines):
        lifeline.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_lifelines)


async def find_binary(name: str) -> str:
    binary = shutil.which(name)
    if binary is None:
        where = "can be run" if os.path.dirname(name) else "is on PATH"
        raise TeamwakeError(
            "binary_missing",
            f"no program `{name}` {where}; install it with `cargo install --path .` in a checkout "
            "of teamwake, or pass its path as `binary`",
        )
    try:
        process = await asyncio.create_subprocess_exec(
            binary, "--version", stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
        )
    except OSError as error:
        raise TeamwakeError("binary_missing", f"{binary} cannot be run: {error}") from None
    printed, _ = await process.communicate()
    version = re.match(r"teamwake (\S+)", printed.decode(errors="replace"))
    if version is None:
        raise TeamwakeError("not_teamwake", f"{binary} is not the teamwake command")
    check_version(binary, version[1])
    return os.path.join(os.getcwd(), binary)


class Supervisor:
    """Keeps `servers` pointing at a server that runs."""

    def __init__(self, command: list[str], settings: str, servers: Servers) -> None:
        self._command = command
        self._settings = f"{settings}\n".encode()
        self._servers = servers
        self._cwd = os.getcwd()

    async def start(self) -> None:
        await self._launch()
        self._watching = asyncio.create_task(self._watch())

    async def stop(self, patience: float) -> None:
        """Running turns have `patience` to end."""
        self._watching.cancel()
        try:
            await asyncio.wait([self._watching])
            await self._server.stop(patience)
        finally:
            await self._server.release()

    async def _launch(self) -> None:
        self._server = await _Server.spawn(self._command, self._cwd)
        try:
            self._servers.urls = [await self._server.set_up(self._settings)]
        except BaseException:
            await self._server.release()
            raise

    async def _watch(self) -> None:
        restarts: deque[float] = deque(maxlen=MOST_RESTARTS)
        cause = await self._server.ended()
        while len(restarts) < MOST_RESTARTS or time.monotonic() - restarts[0] > RESTART_WINDOW:
            # Another program may get its port, and must not be sent the tokens.
            self._servers.urls = []
            await self._server.release()
            log.warning("teamwake's server is started again: %s", cause)
            await asyncio.sleep(0.1 * len(restarts))
            restarts.append(time.monotonic())
            try:
                await self._launch()
                cause = await self._server.ended()
            except TeamwakeError as error:
                cause = error.message
        self._servers.end = TeamwakeError("server_failed", f"the server keeps ending: {cause}")
        log.error("%s", self._servers.end)


class _Server:
    """One run of the command."""

    def __init__(self, process: asyncio.subprocess.Process, lifeline: io.FileIO) -> None:
        self._process = process
        self._lifeline = lifeline
        self._last_words: deque[str] = deque(maxlen=10)
        self._is_ready = False
        self._logging = asyncio.create_task(self._log())

    @classmethod
    async def spawn(cls, command: list[str], cwd: str) -> "_Server":
        read_end, write_end = os.pipe()
        lifeline = io.FileIO(write_end, "w")
        _lifelines.add(lifeline)
        try:
            # In a session of its own, so that Ctrl-C reaches only the program.
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=read_end,
                stdout=PIPE,
                stderr=PIPE,
                cwd=cwd,
                start_new_session=True,
                limit=LINE_BYTES,
            )
        except OSError as error:
            lifeline.close()
            raise TeamwakeError("start_failed", f"{command[0]} cannot be run: {error}") from None
        finally:
            os.close(read_end)
        return cls(process, lifeline)

    async def set_up(self, settings: bytes) -> str:
        """Returns its URL, once it listens."""
        await asyncio.to_thread(self._write, settings)
        assert self._process.stdout
        url = (await self._process.stdout.readline()).decode().strip()
        if not url:
            raise TeamwakeError("start_failed", f"teamwake did not start: {await self.ended()}")
        self._is_ready = True
        for line in self._last_words:
            log.warning("%s", line)
        return url

    async def ended(self) -> str:
        """Waits for its end, and returns the cause."""
        await asyncio.wait([self._logging])
        status = await self._process.wait()
        if status < 0:
            return f"it was ended by signal {-status}"
        said = "\n".join(self._last_words).removeprefix("error: ")
        return said if status and said else f"it exited with status {status}"

    async def stop(self, patience: float) -> None:
        # A second signal ends the server's wait for turns. Two that come together count as one.
        for wait in [patience, *[0.1] * int(10 * FORCED_SHUTDOWN)]:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()
            if await self._ends_within(wait):
                return

    async def release(self) -> None:
        """A server that still runs takes this for a crash of its parent."""
        self._lifeline.close()
        if not await self._ends_within(RELEASE_WITHIN):
            self._process.kill()
            await self._process.wait()

    async def _ends_within(self, patience: float) -> bool:
        try:
            await asyncio.wait_for(self.ended(), max(patience, 0.01))
        except TimeoutError:
            return False
        return True

    def _write(self, data: bytes) -> None:
        # If it has ended already, its stderr says why.
        with contextlib.suppress(BrokenPipeError):
            while data:
                data = data[self._lifeline.write(data) :]

    async def _log(self) -> None:
        assert self._process.stderr
        async for raw in self._process.stderr:
            line = raw.decode(errors="replace").rstrip()
            self._last_words.append(line)
            if self._is_ready:
                log.warning("%s", line)
