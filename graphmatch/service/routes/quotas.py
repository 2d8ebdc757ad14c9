"""Routes that list and manage quotas."""

from typing import Annotated

from fastapi import Path, Response
from pydantic import BaseModel, Field

from graphmatch.service import bodies
from graphmatch.service.auth import Admin, Reader, ServiceDependency, create_router

router = create_router(prefix="/v1/quotas", tags=["quotas"])

QuotaName = Annotated[str, Path(min_length=1, max_length=256, examples=["chemistry"])]


class Quota(BaseModel):
    name: str
    limits: dict[str, float] = Field(description="By resource type.")
    owners: list[str]
    units: dict[str, str] = Field(description="Of the limits on pools that have a unit.")
    used: dict[str, float] = Field(description="What the owners hold now, in the same units.")
    event: int = Field(description="The id of the event that set it.")


class Quotas(BaseModel):
    quotas: list[Quota]


class QuotaDeletion(BaseModel):
    deleted: bool = Field(description="Whether the quota existed.")


@router.get("", name="quotas", response_model=Quotas)
async def list_quotas(_: Reader, service: ServiceDependency) -> Response:
    """The quotas by name, with their present use."""
    return await service.run_and_respond(lambda: {"quotas": service.cluster.quotas()})


@router.put("/{name:name}", name="set_quota", response_model=Quota)
async def set_quota(
    name: QuotaName, body: bodies.QuotaLimits, _: Admin, service: ServiceDependency
) -> Response:
    """Create or replace a quota. Jobs that already exceed it keep their resources."""
    return await service.run_and_respond(
        service.cluster.set_quota, name, body.limits, owners=body.owners
    )


@router.delete("/{name:name}", name="delete_quota", response_model=QuotaDeletion)
async def delete_quota(name: QuotaName, _: Admin, service: ServiceDependency) -> Response:
    """Delete a quota. Idempotent."""
    return await service.run_and_respond(lambda: {"deleted": service.cluster.delete_quota(name)})
