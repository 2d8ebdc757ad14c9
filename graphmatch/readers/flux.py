"""Constants and conventions that Flux's formats share."""

from graphmatch.model.resources import Resource, parse_name_index

CONTAINMENT = "containment"
DEFAULT_ROOT_NAME = "cluster0"  # Fluxion's name for the cluster if the input has no root


def get_pool_size(size: int | None, unit: str | None) -> int | None:
    """Return the pool size, or None if the resource is not a pool.

    Flux gives every resource a size, so a pool is one with a `unit` or a `size` other than 1.
    """
    size = 1 if size is None else size
    return size if unit or size != 1 else None


def is_explicit_name(name: str, resource_type: str) -> bool:
    """Return whether `name` differs from the generated form, `resource_type` plus an index."""
    return parse_name_index(name, resource_type) is None


def make_broker(parent_path: str, rank: int) -> Resource:
    """Return the container for the node of `rank`, whose host has other ranks too.

    It makes the node's path unique, while its name remains the host name.
    """
    return Resource(f"{parent_path}/broker{rank}", f"broker{rank}", "broker")
