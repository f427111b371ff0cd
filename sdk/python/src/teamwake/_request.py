"""The handle of a request."""

from dataclasses import dataclass, field

from ._client import Client, path
from ._records import decode
from .types import Outcome, RequestState


@dataclass(frozen=True)
class Request:
    """A request for work, which ends in exactly one outcome."""

    _client: Client = field(repr=False)
    id: str
    """By this, `Runtime.request` finds it after a restart."""

    async def outcome(self) -> Outcome:
        """Waits for its outcome, through any outage. A failure is one too: see its `status`."""
        while True:
            state = decode(RequestState, await self._client.wait(path("requests", self.id)))
            if state.outcome is not None:
                return state.outcome

    async def try_outcome(self) -> Outcome | None:
        """Its outcome, if it has ended."""
        return decode(RequestState, await self._client.get(path("requests", self.id))).outcome

    async def retry(self, *, key: str | None = None) -> "Request":
        """Asks again for one that failed or was interrupted, as a new request."""
        retried = await self._client.post_keyed(path("requests", self.id, "retry"), key=key)
        return Request(self._client, retried["request"])
