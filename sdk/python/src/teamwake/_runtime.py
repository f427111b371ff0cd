"""The handle of a runtime."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Unpack

from . import types
from ._client import Client, path
from ._records import decode, decode_as
from ._request import Request
from ._team import Team
from ._tenant import Tenant
from ._thread import Thread, ThreadOptions
from ._waiting import Approval, Question, Timer

CLOSE_PATIENCE = 10.0


class Runtime:
    """A running teamwake. Get one from `start` or `connect`."""

    def __init__(self, client: Client, close: Callable[[float], Awaitable[None]]) -> None:
        self._client = client
        self._close = close

    @property
    def dashboard(self) -> str | None:
        """The dashboard's link, which has the token in it. None while the server is restarting."""
        urls = self._client.servers.urls
        return f"{urls[0]}/#token={self._client.token}" if urls else None

    async def close(self, patience: float = CLOSE_PATIENCE) -> None:
        """Gives this program's running turns `patience` seconds to end, and then cancels them.

        Those spend no attempt, and run again later. A server that `start` has started ends too.
        """
        await self._close(patience)

    async def create_thread(
        self,
        agent: str,
        *,
        name: str | None = None,
        tenant: str | None = None,
        budget: types.Budget | None = None,
        **options: Unpack[ThreadOptions],
    ) -> Thread:
        """Creates a thread with no parent. It idles until it is prompted."""
        info = await self._client.post_keyed(
            path("threads"), agent=agent, name=name, tenant=tenant, budget=budget, **options
        )
        return Thread(self._client, info["id"])

    async def thread(self, id: str) -> Thread:
        """The handle of a thread or a member."""
        thread = Thread(self._client, id)
        await thread.info()
        return thread

    async def team(self, id: str) -> Team:
        """The handle of a team, even an archived one."""
        info = await self._client.get(path("teams", id))
        return Team(self._client, id, Thread(self._client, info["lead"]))

    async def request(self, id: str) -> Request:
        """The handle of a request, whoever made it."""
        request = Request(self._client, id)
        await request.try_outcome()
        return request

    def tenant(self, name: str) -> Tenant:
        """The handle of a tenant. It need have no tree yet."""
        return Tenant(self._client, name)

    async def item(self, id: str) -> types.ItemInfo:
        """An item, and what has become of it."""
        return decode(types.ItemInfo, await self._client.get(path("items", id)))

    async def turn(self, id: str) -> types.TurnInfo:
        """A turn: what started it, and how it ended."""
        return decode(types.TurnInfo, await self._client.get(path("turns", id)))

    async def threads(
        self, after: str | None = None, *, root: str | None = None
    ) -> AsyncIterator[types.ThreadInfo]:
        """Every thread, or those of one root's tree, oldest first."""
        async for thread in self._client.pages(path("threads"), after=after, root=root):
            yield decode(types.ThreadInfo, thread)

    async def teams(self, after: str | None = None) -> AsyncIterator[types.TeamInfo]:
        """Every team, oldest first, archived ones included."""
        async for team in self._client.pages(path("teams"), after=after):
            yield decode(types.TeamInfo, team)

    async def events(self, after: int = 0) -> AsyncGenerator[types.Event, None]:
        """The events after this number, without a gap or a repeat, through any outage.

        Pass `last_event()` for only new ones. It ends when the runtime is closed.
        """
        async with contextlib.aclosing(self._client.events(after)) as events:
            async for event in events:
                yield decode_as(types.Event, event)

    async def last_event(self) -> int:
        """The number of the latest event, or 0 if there is none."""
        return decode(types.Last, await self._client.get(path("events", "last"))).seq

    async def approvals(self) -> list[Approval]:
        """The approvals that wait for an answer."""
        answer = await self._client.get(path("approvals"))
        return [decode(Approval, one, client=self._client) for one in answer["approvals"]]

    async def approve(self, id: str) -> None:
        """Allows what an approval asks for, this once."""
        await self._client.post_keyed(path("approvals", id, "approve"))

    async def deny(self, id: str) -> None:
        """Refuses what an approval asks for."""
        await self._client.post_keyed(path("approvals", id, "deny"))

    async def questions(self) -> list[Question]:
        """The questions that wait for a person, oldest first."""
        answer = await self._client.get(path("questions"))
        return [decode(Question, one, client=self._client) for one in answer["questions"]]

    async def answer(self, id: str, text: str) -> None:
        """Answers a question, which wakes the thread that asked it."""
        await self._client.post_keyed(path("questions", id, "answer"), text=text)

    async def decline(self, id: str, reason: str | None = None) -> None:
        """Wakes the thread that asked with word that it gets no answer."""
        await self._client.post_keyed(path("questions", id, "decline"), reason=reason)

    async def timers(self, after: str | None = None) -> AsyncIterator[Timer]:
        """Every reminder and recurring prompt, in the order of their threads."""
        async for timer in self._client.pages(path("timers"), after=after):
            yield decode(Timer, timer, client=self._client)

    async def cancel_timer(self, id: str) -> None:
        """Cancels a reminder or a recurring prompt."""
        await self._client.post_keyed(path("timers", id, "cancel"))

    async def agents(self) -> list[types.AgentInfo]:
        """Every agent with its role and its backoff."""
        return decode(types.Agents, await self._client.get(path("agents"))).agents

    async def resume_agent(self, name: str) -> None:
        """Lifts an agent's backoff after a rate limit."""
        await self._client.post(path("agents", name, "resume"))

    async def set_role(self, agent: str, role: types.Role) -> None:
        """Stores a change of an agent's role, which goes before `roles` and the config."""
        await self._client.post(path("agents", agent, "role"), **vars(role))

    async def tenants(self) -> list[types.TenantInfo]:
        """Every tenant that has had a tree, a quota or a hold."""
        return decode(types.Tenants, await self._client.get(path("tenants"))).tenants

    async def workers(self) -> list[types.WorkerInfo]:
        """The workers that are connected or awaited. A program that has functions is one."""
        return decode(types.Workers, await self._client.get(path("workers"))).workers

    async def check(self) -> list[str]:
        """Verifies the store, and returns what is wrong."""
        return decode(types.Checked, await self._client.get(path("check"), slow=True)).problems
