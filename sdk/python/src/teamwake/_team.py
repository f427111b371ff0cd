"""The handle of a team."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any, Unpack

from . import _thread, types
from ._client import Client, path
from ._errors import TeamwakeError
from ._records import decode
from ._request import Request


@dataclass(frozen=True)
class Receipt:
    """Proof that a message is in its recipient's inbox, and on disk."""

    item: str
    request: Request | None
    """Its handle as a request, unless it was quiet."""
    delivery: types.Route


@dataclass(frozen=True)
class Team:
    """A roster, a task board and a message history, led by one thread.

    A request that the host makes is its own, so the outcome does not wake the lead.
    """

    _client: Client = field(repr=False)
    id: str
    """By this, `Runtime.team` finds it after a restart."""
    lead: _thread.Thread

    def _path(self, *rest: str) -> str:
        return path("teams", self.id, *rest)

    async def info(self) -> types.TeamInfo:
        """Its identity and present state."""
        return decode(types.TeamInfo, await self._client.get(self._path()))

    async def spent(self) -> types.Spent:
        """What its members, past and present, and their descendants have used."""
        return decode(types.Spent, await self._client.get(self._path("spent")))

    async def members(self) -> list[types.Member]:
        """The latest holder of each name, in the order of the names."""
        return decode(types.Members, await self._client.get(self._path("members"))).members

    async def member(self, name: str) -> _thread.Thread:
        """The latest member of this name."""
        threads = {member.name: member.thread for member in await self.members()}
        if name not in threads:
            known = ", ".join(threads) or "none"
            raise TeamwakeError(
                "unknown_member", f"there is no member {name!r}; there are: {known}"
            )
        return _thread.Thread(self._client, threads[name])

    async def history(self, after: str | None = None) -> AsyncIterator[types.ItemInfo]:
        """The lead's mail from this team, read or not."""
        async for item in self._client.pages(self._path("messages"), after=after):
            yield decode(types.ItemInfo, item)

    async def spawn(
        self,
        name: str,
        prompt: str,
        *,
        agent: str | None = None,
        claim_task: str | None = None,
        worktree: bool | None = None,
        plan_approval: bool | None = None,
        reply_schema: dict[str, Any] | None = None,
        **options: Unpack[_thread.ThreadOptions],
    ) -> tuple[_thread.Thread, Request]:
        """Adds a member, and gives it its first request."""
        spawned = await self._client.post_keyed(
            self._path("members"),
            slow=True,
            name=name,
            prompt=prompt,
            agent=agent,
            claim_task=claim_task,
            worktree=worktree,
            plan_approval=plan_approval,
            reply_schema=reply_schema,
            **options,
        )
        member = _thread.Thread(self._client, spawned["thread"])
        return member, Request(self._client, spawned["request"])

    async def message(
        self,
        to: str,
        text: str,
        *,
        wake: bool = True,
        steer: bool = False,
        approve: bool | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Sends to a member by name, or to `lead`. `approve` passes or rejects a member's plan."""
        answer = await self._client.post_keyed(
            self._path("messages"),
            to=to,
            text=text,
            wake=wake,
            steer=steer,
            approve=approve,
            key=key,
        )
        sent = decode(types.Sent, answer)
        request = None if sent.request is None else Request(self._client, sent.request)
        return Receipt(sent.item, request, sent.delivery)

    async def broadcast(self, text: str, *, wake: bool = True, key: str | None = None) -> list[str]:
        """Sends to the lead and every member. Returns their names."""
        sent = await self._client.post_keyed(self._path("broadcast"), text=text, wake=wake, key=key)
        return decode(types.Recipients, sent).recipients

    async def tasks(self) -> list[types.Task]:
        """The board, oldest task first."""
        return decode(types.Tasks, await self._client.get(self._path("tasks"))).tasks

    async def add_tasks(
        self, tasks: Iterable[types.NewTask], *, key: str | None = None
    ) -> list[types.Task]:
        """Puts tasks on the board: all of them, or none."""
        added = await self._client.post_keyed(self._path("tasks"), tasks=list(tasks), key=key)
        return decode(types.Tasks, added).tasks

    async def claim(self, member: str, task: str | None = None) -> types.Task | None:
        """Claims a task, or else the next ready one, for a member or for `lead`."""
        claimed = await self._client.post_keyed(self._path("claim"), member=member, task_id=task)
        return decode(types.Claimed, claimed).task

    async def assign_task(self, task: str, member: str) -> types.Task:
        """Gives a task to a member or to `lead`, who is woken once it is ready."""
        return decode(types.Task, await self._change_task(task, "update", assignee=member))

    async def release_task(self, task: str) -> types.Task:
        """Takes a task from whoever holds it, so that anybody may claim it."""
        return decode(types.Task, await self._change_task(task, "update", release=True))

    async def complete_task(self, task: str, result: str | None = None) -> list[str]:
        """Completes a task. Returns the tasks that this made ready."""
        return decode(types.Ready, await self._change_task(task, "complete", result=result)).ready

    async def cancel_task(self, task: str) -> list[str]:
        """Cancels a task. Those that depend on it stop waiting, and are returned if ready."""
        return decode(types.Ready, await self._change_task(task, "cancel")).ready

    async def _change_task(self, task: str, change: str, **body: Any) -> Any:
        return await self._client.post_keyed(self._path("tasks", task, change), **body)

    async def shutdown(self, member: str) -> types.Status:
        """Stops a member by name, as `Thread.stop` does."""
        stopping = await self._client.post(self._path("members", member, "shutdown"))
        return decode(types.Stopping, stopping).status

    async def diff(self, member: str) -> types.Diff:
        """A member's changes that have not reached the lead's directory."""
        diff = await self._client.get(self._path("members", member, "diff"), slow=True)
        return decode(types.Diff, diff)

    async def merge(self, member: str) -> types.Merged:
        """Brings a member's changes into the lead's directory."""
        merged = await self._client.post_once(self._path("members", member, "merge"))
        return decode(types.Merged, merged)

    async def resume(self) -> None:
        """Lets a team that is set aside try again."""
        await self._client.post(self._path("resume"))

    async def cleanup(
        self, *, force: bool = False, acknowledge_uncommitted: bool = False
    ) -> types.CleanedUp:
        """Stops the members and archives the team. Returns the mail that the lead had not read."""
        cleaned = await self._client.post(
            self._path("cleanup"),
            slow=True,
            force=force,
            acknowledge_uncommitted=acknowledge_uncommitted,
        )
        return decode(types.CleanedUp, cleaned)

    async def purge(self, *, dry_run: bool = False) -> types.Purged:
        """Deletes an archived team: its board, its mail and its members."""
        purged = await self._client.post_once(self._path("purge"), dry_run=dry_run)
        return decode(types.Purged, purged)
