"""Builders of Flux's documents."""

from graphmatch.formats.hostlists import expand_hostlist


def make_r(hosts="n[0-1]", cores="0-1", gpus=None, **execution):
    children = {"core": cores} | ({"gpu": gpus} if gpus else {})
    last_rank = len(expand_hostlist(hosts)) - 1
    r_lite = [{"rank": f"0-{last_rank}" if last_rank else "0", "children": children}]
    return {"version": 1, "execution": {"R_lite": r_lite, "nodelist": [hosts], **execution}}


def make_slot(count=1, **members):
    children = [{"type": name, "count": amount} for name, amount in members.items()]
    return {"type": "slot", "count": count, "label": "task", "with": children}


def make_jobspec(resources=1, **system):
    """Return a jobspec for `resources`, or for that many slots of one core."""
    return {
        "version": 1,
        "resources": [make_slot(resources, core=1)] if isinstance(resources, int) else resources,
        "tasks": [{"command": ["true"], "slot": "task", "count": {"per_slot": 1}}],
        "attributes": {"system": {"duration": 0, **system}},
    }
