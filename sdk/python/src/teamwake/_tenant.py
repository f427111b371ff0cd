"""The handle of a tenant."""

from dataclasses import dataclass, field

from ._client import Client, path
from ._records import decode
from .types import Quota, TenantInfo


@dataclass(frozen=True)
class Tenant:
    """Whom some trees belong to. Slots are shared evenly among tenants, and each has a quota."""

    _client: Client = field(repr=False)
    name: str

    async def info(self) -> TenantInfo:
        """Its quota and present state."""
        return decode(TenantInfo, await self._client.get(path("tenants", self.name)))

    async def set_quota(self, quota: Quota) -> None:
        """Replaces its quota."""
        await self._client.post(path("tenants", self.name, "quota"), **vars(quota))

    async def reset_quota(self) -> None:
        """Goes back to the quota in the config."""
        await self._client.post(path("tenants", self.name, "quota", "reset"))

    async def hold(self) -> None:
        """Starts none of its turns until `resume`."""
        await self._client.post(path("tenants", self.name, "hold"))

    async def resume(self) -> None:
        """Lifts the hold."""
        await self._client.post(path("tenants", self.name, "resume"))
