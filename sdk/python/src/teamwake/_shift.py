"""What is done with each message of one link: sessions, turns and checks."""

import asyncio
import inspect
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import ProviderError, TeamwakeError
from ._link import Link
from ._records import decode
from ._servers import log
from ._turn import Turn
from .types import Submission

Agent = Callable[[Turn], Awaitable[str | None]]
"""Runs a turn, and returns the reply."""
Check = Callable[[Submission], Awaitable[str | None]]
"""Returns None to pass the work, or else what the agent is to be told."""

FRESH = 1.0
"""Leave to begin that took longer than this to arrive may have been overtaken."""
END_WITHIN = 5.0
ABANDON_AFTER = 1.0


@dataclass
class Functions:
    agents: Mapping[str, Agent]
    checks: Mapping[str, Check]


@dataclass
class Running:
    session: int
    turn: Turn
    task: asyncio.Task[Any]


class Shift:
    def __init__(self, link: Link, functions: Functions) -> None:
        self._link = link
        self._functions = functions
        self._sessions: dict[int, Any] = {}
        self._turns: dict[str, Running] = {}
        self._tasks: dict[asyncio.Task[Any], int | None] = {}
        """Each with the request that it answers."""
        self._cancelled: set[asyncio.Task[Any]] = set()

    def handle(self, id: int | None, method: str, params: Any) -> None:
        match method:
            case "session/open":
                self._sessions[params["session"]] = params
                self._link.answer(id, {})
            case "session/usable":
                self._link.answer(id, True)
            case "session/close":
                self._sessions.pop(params["session"], None)
                self._answer_later(id, self._close(params["session"]))
            case "turn/run":
                self._start_turn(id, params)
            case "turn/steer" if running := self._turns.get(params["turn"]):
                running.turn._offer(params, lambda accepted: self._link.answer(id, accepted))
            case "turn/steer":
                self._link.answer(id, False)
            case "turn/cancel":
                if running := self._turns.get(params["turn"]):
                    self._cancel(running.task)
            case "check/call":
                self._answer_later(id, self._check(params))
            case "request/cancel":
                for task, request in self._tasks.items():
                    if request == params["id"]:
                        self._cancel(task)
            case _:
                self._link.refuse(id, f"there is no method `{method}`")

    async def end(self) -> None:
        """Cancels every function, and waits a while for them to end."""
        for task in self._tasks:
            self._cancel(task)
        self._link.fail_requests()
        if self._tasks:
            _, left = await asyncio.wait(self._tasks, timeout=min(END_WITHIN, self._link.lease / 3))
            if left:
                log.warning("%d of teamwake's functions ignore their cancellation", len(left))

    def _cancel(self, task: asyncio.Task[Any]) -> None:
        """Only once, since a second cancellation would cut the function's `finally` short."""
        if task not in self._cancelled:
            self._cancelled.add(task)
            task.cancel()

    def _answer_later(self, id: int | None, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        def answer(task: asyncio.Task[Any]) -> None:
            self._tasks.pop(task, None)
            self._cancelled.discard(task)
            if task.cancelled():
                return self._link.refuse(id, "it was cancelled")
            try:
                self._link.answer(id, task.result())
            except BaseException as error:
                self._link.refuse(id, _describe(error))

        task = asyncio.create_task(work)
        self._tasks[task] = id
        task.add_done_callback(answer)
        return task

    async def _close(self, session: int) -> None:
        tasks = [running.task for running in self._turns.values() if running.session == session]
        # A turn that still runs has had its five seconds. Its thread must be able to go on.
        for task in tasks:
            task.cancel()
            await asyncio.wait([task], timeout=ABANDON_AFTER)
            if not task.done():
                log.warning("an agent of teamwake's ignores its cancellation, and still runs")
                del self._tasks[task]

    def _start_turn(self, id: int | None, run: Any) -> None:
        session = self._sessions[run["session"]]
        turn = Turn(self._link, session, run)
        task = self._answer_later(id, self._run(self._functions.agents[session["provider"]], turn))
        self._turns[run["turn"]] = Running(run["session"], turn, task)
        task.add_done_callback(lambda _: self._turns.pop(run["turn"]))

    async def _run(self, agent: Agent, turn: Turn) -> Any:
        id = turn.envelope.turn
        try:
            if not await self._may_begin(id):
                return {"error": {"kind": "retryable", "message": "it is no longer wanted"}}
            self._link.notify("turn/began", turn=id)
            return {"reply": await _call(agent, turn) or ""}
        except (Exception, asyncio.CancelledError) as error:
            if asyncio.current_task() not in self._cancelled:
                log.warning("the agent %s failed in %s", turn.thread.agent, id, exc_info=error)
            return {"error": _failure(error)}
        finally:
            turn._end()

    async def _may_begin(self, turn: str) -> bool:
        """The turn may have waited in a socket, or for a blocked loop, and be stale by now."""
        while True:
            asked_at = time.monotonic()
            try:
                if not await self._link.request("turn/begin", turn=turn):
                    return False
            except TeamwakeError:
                return False
            if time.monotonic() - asked_at < FRESH:
                return True

    async def _check(self, call: Any) -> Any:
        try:
            check = self._functions.checks[call["check"]]
            refusal = await _call(check, decode(Submission, call["work"]))
        except Exception as error:
            log.warning("the check of %s failed", call["check"], exc_info=error)
            return {"end": "broken", "text": _describe(error)}
        if refusal is None:
            return {"end": "passed"}
        return {"end": "refused", "text": refusal or "The check gave no reason."}


async def _call(function: Callable[[Any], object], argument: object) -> str | None:
    pending = function(argument)
    if not inspect.isawaitable(pending):
        raise ProviderError.fatal("the function must be written with `async def`")
    result = await pending
    if result is not None and not isinstance(result, str):
        kind = type(result).__name__
        raise ProviderError.fatal(f"the function must return `str` or `None`, and not `{kind}`")
    return result


def _failure(error: BaseException) -> Any:
    if not isinstance(error, ProviderError):
        return {"kind": "retryable", "message": _describe(error)}
    wait = error.retry_after
    wait_ms = int(1000 * min(wait, 1e9)) if wait is not None and wait >= 0 else None
    return {"kind": error.kind, "message": _describe(error), "retry_after_ms": wait_ms}


def _describe(error: BaseException) -> str:
    """The cause comes first, since a list shows only the first line."""
    cause = str(error) if isinstance(error, ProviderError) else f"{type(error).__name__}: {error}"
    return f"{cause}\n\n{''.join(traceback.format_exception(error)).rstrip()}"
