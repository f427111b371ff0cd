"""What an agent is handed for one turn."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from ._link import Link
from ._records import decode, encode
from .types import (
    ActionKind,
    Envelope,
    Mail,
    Permissions,
    ThreadContext,
    ToolDefinition,
    ToolStatus,
    Usage,
)


class Tools:
    """teamwake's tools. They act as the turn's thread, and only while the turn runs."""

    def __init__(self, link: Link, turn: str, definitions: list[Any]) -> None:
        self._link = link
        self._turn = turn
        self.definitions = [decode(ToolDefinition, tool) for tool in definitions]
        """Those that the agent's role has, to hand to a model."""

    async def call(
        self, name: str, arguments: Mapping[str, Any] | str = "{}", *, key: str | None = None
    ) -> Any:
        """Calls a tool, and returns its result as JSON values. The arguments may be JSON text.

        A refusal is a `TeamwakeError`, whose message tells a model what to do instead. If a turn of
        this thread has called the tool with this `key`, that result is returned and nothing done.
        """
        return await self._link.request(
            "turn/tool", turn=self._turn, name=name, arguments=arguments, key=key
        )


class Journal:
    """The thread's list of JSON entries. It survives a crash in mid-turn."""

    def __init__(self, link: Link, session: int, turn: str) -> None:
        self._link = link
        self._session = session
        self._turn = turn

    async def read(self) -> list[Any]:
        """All entries, oldest first."""
        entries = await self._link.request("session/journal", session=self._session)
        return [json.loads(entry) for entry in entries]

    async def append(self, entry: Any) -> None:
        """When this returns, the entry is on disk, and so is all that the turn has reported."""
        await self._link.request("turn/journal", turn=self._turn, entries=[encode(entry)])

    async def replace(self, entries: list[Any]) -> None:
        """Puts these entries in the place of all earlier ones."""
        if not isinstance(entries, list):
            raise TypeError(f"the entries must be a list, and not `{type(entries).__name__}`")
        texts = [encode(entry) for entry in entries]
        await self._link.request("turn/journal", turn=self._turn, entries=texts, replaces=True)


class RunningTool:
    """A call of one of the agent's own tools, which its transcript shows as running."""

    def __init__(self, report: Callable[[ToolStatus, str], None]) -> None:
        self._report = report

    def complete(self, result: str) -> None:
        """Ends the call with its result."""
        self._report("completed", result)

    def fail(self, cause: str) -> None:
        """Ends the call with the cause of its failure."""
        self._report("failed", cause)


class Steer:
    """Mail whose sender wants it to reach the running turn."""

    def __init__(self, offer: Any, answer: Callable[[bool], None]) -> None:
        self.mail = [decode(Mail, mail) for mail in offer["mail"]]
        """The items, with their whole bodies."""
        self.text: str = offer["text"]
        """The same, for a model."""
        self._answer: Callable[[bool], None] | None = answer

    def accept(self) -> None:
        """Makes the items part of this turn. Otherwise they stay in the inbox for the next."""
        self._settle(True)

    def _settle(self, accepted: bool) -> None:
        answer, self._answer = self._answer, None
        if answer is not None:
            answer(accepted)


class Turn:
    """One turn: why it runs, what to tell the model, and the tools that are bound to it.

    If it is to end early, its task is cancelled. Return or raise within five seconds.
    """

    def __init__(self, link: Link, session: Any, run: Any) -> None:
        self.envelope = decode(Envelope, run["envelope"])
        """Why this turn runs, exactly as it is stored."""
        self.thread = decode(ThreadContext, session["thread"])
        """Who the thread is."""
        self.text: str = run["text"]
        """The prompt for a model. It says all that the envelope says, and cuts long bodies."""
        self.mail = [decode(Mail, mail) for mail in run["mail"]]
        """The envelope's items with their whole bodies, for an agent that is code."""
        self.resumes: str | None = run["resumes"]
        """If it goes on with work that failed or was cut off: the first turn that tried it."""
        self.earlier_requests: list[str] = run["owed"]
        """The requests that earlier turns have had, and that its reply may end too."""
        self.model: str | None = run["model"]
        """The model to use, or None for the agent's own default."""
        self.mode: str | None = run["mode"]
        """The mode to use, or None for the agent's own default."""
        self.permissions: Permissions = run["permissions"]
        """The policy that `ask_permission` follows."""
        self.needs_plan: bool = run["needs_plan"]
        """Whether the agent may change nothing, because its plan is not approved yet."""
        self.tools = Tools(link, run["turn"], session["tools"])
        self.journal = Journal(link, run["session"], run["turn"])
        self._link = link
        self._call_numbers = itertools.count()
        self._offers: asyncio.Queue[Steer | None] | None = None
        self._offered: list[Steer] = []

    def report(self, text: str | None = None, *, usage: Usage | None = None) -> None:
        """Reports more of what the agent says, or usage to add. It never waits."""
        notes: list[Any] = []
        if text is not None:
            notes.append({"progress": {"text": str(text)}})
        if usage is not None:
            notes.append({"progress": {"usage": _checked(usage)}})
        self._note(*notes)

    def heartbeat(self) -> None:
        """Tells the watchdog that the agent is alive, when there is nothing to report."""
        self._note()

    def begin_tool(self, title: str, arguments: str = "") -> RunningTool:
        """Records a call of a tool of the agent's own. teamwake's tools record themselves."""
        number = next(self._call_numbers)

        def report(status: ToolStatus, result: str) -> None:
            call = {"title": str(title), "arguments": str(arguments), "result": str(result)}
            self._note({"call": [number, call | {"status": status}]})

        self._note({"progress": {"tool": str(title)}})
        report("running", "")
        return RunningTool(report)

    async def ask_permission(
        self,
        title: str,
        *,
        detail: str = "",
        kind: ActionKind = "other",
        read_only: bool = False,
        outside: bool = False,
    ) -> bool:
        """Whether the agent may do something. Under the policy `ask`, this waits for the host."""
        action = {"title": title, "detail": detail, "kind": kind}
        flags = {"read_only": read_only, "outside": outside}
        allowed: bool = await self._link.request(
            "turn/permission", turn=self.envelope.turn, action=action | flags
        )
        return allowed

    async def steering(self) -> AsyncIterator[Steer]:
        """The mail that senders want to reach this turn, for as long as this is being iterated.

        An offer that is not accepted before the next is asked for stays in the inbox.
        """
        offers = self._offers = asyncio.Queue[Steer | None]()
        try:
            while offer := await offers.get():
                yield offer
                offer._settle(False)
        finally:
            self._stop_steering()

    def _note(self, *notes: Any) -> None:
        self._link.notify("turn/progress", turn=self.envelope.turn, notes=notes)

    def _offer(self, offer: Any, answer: Callable[[bool], None]) -> None:
        if self._offers is None:
            return answer(False)
        self._offered.append(Steer(offer, answer))
        self._offers.put_nowait(self._offered[-1])

    def _stop_steering(self) -> None:
        offers, self._offers = self._offers, None
        if offers is not None:
            while not offers.empty():
                offers.get_nowait()
            offers.put_nowait(None)
        while self._offered:
            self._offered.pop()._settle(False)

    def _end(self) -> None:
        self._stop_steering()
        self._link.give_up_requests(self.envelope.turn)


def _checked(usage: Usage) -> Usage:
    """A note has no answer, so one that the runtime would refuse must fail here."""
    if not isinstance(usage, Usage):
        raise TypeError("`usage` must be a `teamwake.Usage`")
    tokens = (usage.input_tokens, usage.output_tokens)
    if not all(type(count) is int and 0 <= count < 1 << 64 for count in tokens):
        raise ValueError(f"tokens must be whole numbers, 0 or more: {usage}")
    return Usage(input_tokens=tokens[0], output_tokens=tokens[1], cost=float(usage.cost))
