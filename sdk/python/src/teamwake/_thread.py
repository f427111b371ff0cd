"""The handle of a thread."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypedDict, Unpack

from . import _team, types
from ._client import Client, path
from ._records import decode, decode_as
from ._request import Request
from ._waiting import Timer


class ThreadOptions(TypedDict, total=False):
    """What every new thread can be given."""

    model: str
    mode: str
    cwd: str | PathLike[str]
    metadata: dict[str, str]
    key: str


@dataclass(frozen=True)
class Thread:
    """One agent's conversation: an inbox and at most one running turn. A member is a thread too."""

    _client: Client = field(repr=False)
    id: str
    """By this, `Runtime.thread` finds it after a restart."""

    def _path(self, *rest: str) -> str:
        return path("threads", self.id, *rest)

    async def info(self) -> types.ThreadInfo:
        """Its identity and present state."""
        return decode(types.ThreadInfo, await self._client.get(self._path()))

    async def status(self) -> types.Status:
        """What it is doing."""
        return (await self.info()).status

    async def activity(self) -> types.Activity:
        """What it has been doing lately."""
        return decode(types.Activity, await self._client.get(self._path("activity")))

    async def left(self) -> list[types.Left]:
        """What would be left undone if its work ended now."""
        return decode(types.LeftNow, await self._client.get(self._path("left"))).left

    async def spent(self) -> types.Spent:
        """What it and its descendants have used."""
        return decode(types.Spent, await self._client.get(self._path("spent")))

    async def journal(self) -> list[Any]:
        """What its agent has stored in its journal, oldest first."""
        return decode(types.Journal, await self._client.get(self._path("journal"))).entries

    async def items(self, after: str | None = None) -> AsyncIterator[types.ItemInfo]:
        """Every item that its inbox has admitted, oldest first. Reading them covers nothing."""
        async for item in self._client.pages(self._path("items"), after=after):
            yield decode(types.ItemInfo, item)

    async def latest_items(self, before: str | None = None) -> AsyncIterator[types.ItemInfo]:
        """The same, newest first."""
        async for item in self._client.pages(
            self._path("items", "latest"), "before", before=before
        ):
            yield decode(types.ItemInfo, item)

    async def turns(self, before: str | None = None) -> AsyncIterator[types.TurnInfo]:
        """Its turns, the running one included, newest first."""
        async for turn in self._client.pages(self._path("turns"), "before", before=before):
            yield decode(types.TurnInfo, turn)

    async def requests(self, before: str | None = None) -> AsyncIterator[types.RequestInfo]:
        """What it was asked and how that ended, newest first."""
        async for request in self._client.pages(self._path("requests"), "before", before=before):
            yield decode(types.RequestInfo, request)

    async def transcript(self, after: int | None = None) -> AsyncIterator[types.Entry]:
        """What it has received, said and done, oldest first."""
        async for entry in self._client.pages(self._path("transcript"), after=after):
            yield decode_as(types.Entry, entry)

    async def prompt(
        self,
        text: str,
        *,
        reply_schema: dict[str, Any] | None = None,
        steer: bool = False,
        key: str | None = None,
    ) -> Request:
        """Asks for work. With `steer`, the text is offered to the running turn."""
        asked = await self._client.post_keyed(
            self._path("prompt"), text=text, reply_schema=reply_schema, steer=steer, key=key
        )
        return Request(self._client, asked["request"])

    async def spawn(
        self,
        prompt: str,
        *,
        name: str | None = None,
        agent: str | None = None,
        reply_schema: dict[str, Any] | None = None,
        **options: Unpack[ThreadOptions],
    ) -> tuple[Thread, Request]:
        """Starts a child. The request is the host's, so its outcome does not wake this thread."""
        spawned = await self._client.post_keyed(
            self._path("children"),
            prompt=prompt,
            name=name,
            agent=agent,
            reply_schema=reply_schema,
            **options,
        )
        return Thread(self._client, spawned["thread"]), Request(self._client, spawned["request"])

    async def create_team(
        self, name: str, *, metadata: dict[str, str] | None = None, key: str | None = None
    ) -> _team.Team:
        """Starts a team that this thread leads. It can lead one at a time."""
        team = await self._client.post_keyed(
            self._path("teams"), name=name, metadata=metadata, key=key
        )
        return _team.Team(self._client, team["id"], self)

    async def remind(self, text: str, after: float, *, key: str | None = None) -> Timer:
        """Wakes it with this text in `after` seconds. Until then its requests stay open."""
        return await self._set_timer(text=text, after_s=after, key=key)

    async def schedule(
        self, text: str, schedule: types.Schedule, *, key: str | None = None
    ) -> Timer:
        """Prompts it again and again, until that is cancelled or it stops."""
        return await self._set_timer(text=text, schedule=schedule, key=key)

    async def _set_timer(self, **body: Any) -> Timer:
        timer = await self._client.post_keyed(self._path("timers"), **body)
        return decode(Timer, timer, client=self._client)

    async def timers(self) -> list[Timer]:
        """Its reminders and recurring prompts, the next one first."""
        answer = await self._client.get(self._path("timers"))
        return [decode(Timer, timer, client=self._client) for timer in answer["timers"]]

    async def pause(self, *, tree: bool = False) -> None:
        """Interrupts the running turn, and starts no other until `resume` or a prompt."""
        await self._client.post_keyed(self._path("pause"), tree=tree)

    async def suspend(self, *, tree: bool = False) -> None:
        """A pause that ends no request. The running turn runs again after `resume`."""
        await self._client.post_keyed(self._path("suspend"), tree=tree)

    async def resume(self, *, tree: bool = False) -> None:
        """Lifts a pause or a suspension, and lets a parked thread try again."""
        await self._client.post_keyed(self._path("resume"), tree=tree)

    async def interrupt(self, *, tree: bool = False) -> None:
        """Cancels the running turn, and ends the requests that it was working on."""
        await self._client.post_keyed(self._path("interrupt"), tree=tree)

    async def stop(self) -> types.Status:
        """Stops it and its descendants for good. A running turn may finish first."""
        return decode(types.Stopping, await self._client.post(self._path("stop"))).status

    async def force_stop(self) -> None:
        """Like `stop`, but cancels a running turn now, and returns once it has stopped."""
        await self._client.post(self._path("stop"), slow=True, force=True)

    async def cover(self, item: str, turn: str) -> types.ItemState:
        """Records that a turn has used an outcome by means of your own, so it needs no wake."""
        state = await self._client.post(self._path("cover"), item=item, turn=turn)
        return decode(types.ItemState, state)

    async def set_model(self, model: str | None) -> None:
        """Sets the model from the next turn on. None means the agent's default."""
        await self._client.post(self._path("model"), value=model)

    async def set_mode(self, mode: str | None) -> None:
        """Sets the mode from the next turn on. None means the agent's default."""
        await self._client.post(self._path("mode"), value=mode)

    async def set_budget(self, budget: types.Budget) -> None:
        """Replaces the budget of the tree whose root this is."""
        await self._client.post(self._path("budget"), **vars(budget))

    async def raise_budget(self, budget: types.Budget) -> types.Raised:
        """Replaces the budget, and resumes the threads that ran out of it."""
        raised = await self._client.post(self._path("budget", "raise"), **vars(budget))
        return decode(types.Raised, raised)

    async def diff(self) -> types.Diff:
        """A member's changes that have not reached its lead's directory."""
        return decode(types.Diff, await self._client.get(self._path("diff"), slow=True))

    async def merge(self) -> types.Merged:
        """Brings a member's changes into its lead's directory."""
        return decode(types.Merged, await self._client.post_once(self._path("merge")))

    async def purge(self, *, dry_run: bool = False) -> types.Purged:
        """Deletes the tree whose root this is. Every thread in it must have stopped."""
        purged = await self._client.post_once(self._path("purge"), dry_run=dry_run)
        return decode(types.Purged, purged)
