"""The handles of what waits for a person or for a time. Each has the fields of its record."""

from dataclasses import InitVar, dataclass
from typing import Any

from . import types
from ._client import Client, path


@dataclass(frozen=True, kw_only=True)
class _Handle:
    client: InitVar[Client]

    def __post_init__(self, client: Client) -> None:
        # It is no field, so that a handle can be printed, compared and copied as its record can.
        object.__setattr__(self, "_client", client)

    async def _post(self, *segments: str, **body: Any) -> None:
        await vars(self)["_client"].post_keyed(path(*segments), **body)


@dataclass(frozen=True, kw_only=True)
class Approval(types.Approval, _Handle):
    """A request for permission that waits for the host."""

    async def approve(self) -> None:
        """Allows what it asks for, this once."""
        await self._post("approvals", self.id, "approve")

    async def deny(self) -> None:
        """Refuses what it asks for."""
        await self._post("approvals", self.id, "deny")


@dataclass(frozen=True, kw_only=True)
class Question(types.Question, _Handle):
    """A question that waits for a person."""

    async def answer(self, text: str) -> None:
        """Answers it, which wakes the thread that asked."""
        await self._post("questions", self.id, "answer", text=text)

    async def decline(self, reason: str | None = None) -> None:
        """Wakes the thread that asked with word that it gets no answer."""
        await self._post("questions", self.id, "decline", reason=reason)


@dataclass(frozen=True, kw_only=True)
class Timer(types.Timer, _Handle):
    """A reminder, or a prompt that recurs."""

    async def cancel(self) -> None:
        """What it has already put in an inbox stays."""
        await self._post("timers", self.id, "cancel")
