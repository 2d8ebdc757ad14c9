"""Adds totals, threads, comparisons and other forms to a random request document."""

import re
from itertools import dropwhile
from typing import NamedTuple

POOL_TYPES = ("memory", "storage", "power", "bandwidth", "license")
_PART_TYPES = ("core", "gpu", "socket", "memory")
_CHILDREN_KEYS = ("with", "contains")


class Entry(NamedTuple):
    """One resource request of a document, with the list that has it and its ancestors."""

    item: dict
    siblings: list
    ancestors: tuple


def list_entries(document):
    """Return the resource requests of `document`, except the far ends of links."""

    def iter_entries(items, ancestors):
        for item in items:
            yield Entry(item, items, ancestors)
            for key in _CHILDREN_KEYS:
                yield from iter_entries(item.get(key, ()), (*ancestors, item))

    entries = list(iter_entries(document.get("resources", ()), ()))
    entries += iter_entries(document.get("job-resources", ()), ())
    for group in document.get("task-groups", ()):
        entries += iter_entries(group["rspec"], ({"type": "slot", "count": group["tasks"]},))
    return entries


def generate_divided_request(rng, resource_types):
    """Return a Flux jobspec of the kind that Slurm's options give: tasks divided over nodes."""
    members = [{"type": "core", "count": rng.choice([1, 1, 2])}]
    if rng.random() < 0.4:
        members.append({"type": "memory", "count": rng.choice([1, 2, 3]), "unit": "GB"})
    total = rng.choice([2, 3, 4, 5, 6, "2-5"])
    items = [{"type": "slot", "count": rng.choice(["1+", "1+", "1-2", "2-3"]), "total": total}]
    items[0]["with"] = members
    if "socket" in resource_types and rng.random() < 0.15:
        items = [{"type": "socket", "count": "1+", "with": items}]
    if rng.random() < 0.25:
        items.append({"type": "gpu", "total": rng.randint(2, 4), "exclusive": True})
    if rng.random() < 0.25:
        items.append({"type": "memory", "count": rng.choice([2, 5]), "unit": "GB"})
    group_types = [name for name in ("switch", "rack", "partition") if name in resource_types]
    group_type = rng.choice(group_types) if group_types and rng.random() < 0.5 else None
    if len(items) > 1 or not group_type or rng.random() < 0.7:
        size = {rng.choice(["count", "total"]): rng.choice([2, 2, 3, "1+", "1-2", "2-4"])}
        items = [{"type": "node", **size, "exclusive": rng.random() < 0.2, "with": items}]
    if group_type:
        items = [{"type": group_type, "count": rng.choice([1, "1-2", "1-2", "1-3"]), "with": items}]
    options = {"duration": rng.choice([0, 20, 200])}
    if rng.random() < 0.15:
        options["power"] = f"{rng.choice([200, 350, 500])} W"
    return {"version": 1, "resources": items, "attributes": {"system": options}}


def add_total(rng, entries):
    """Give one of `entries` a total, and ranges to some of its ancestors."""
    if entries := [entry for entry in entries if entry.item["type"] not in POOL_TYPES]:
        item, _, ancestors = rng.choice(entries)
        item["total"] = rng.choice([1, 2, 2, 3, 3, 4, "1-3", "2-4"])
        if "name" not in item:
            item["count"] = rng.choice(["1-4", "1-4", "1-2", "1,3"])
        for ancestor in ancestors:
            if "name" not in ancestor and rng.random() < 0.6:
                ancestor["count"] = rng.choice([2, "1-2", "1-3"])


def add_threads(rng, entries):
    """Count some of the core requests among `entries` in threads."""
    for entry in entries:
        if entry.item["type"] != "core" or not _is_confined_to_node(entry) or rng.random() < 0.2:
            continue
        item, siblings, _ = entry
        item |= {"unit": "thread", "sharing": "exclusive"}
        if "total" not in item and rng.random() < 0.5:
            item["count"] = rng.choice([1, 1, 3, 5])
        if rng.random() < 0.15:
            item["threads-per-core"] = rng.choice([1, 2, 3])
        if [other["type"] for other in siblings].count("core") == 1 and rng.random() < 0.4:
            amount = rng.choice([500, 1000, 2000])
            siblings.append({"type": "memory", "count": amount, "unit": "MB", "per": "thread"})


def _is_confined_to_node(entry):
    """Return whether the matches of `entry` for one parent match are on one node, with no link."""
    item, siblings, ancestors = entry
    if "links" in item or any("links" in other for other in ancestors if other["type"] == "slot"):
        return False
    return any(ancestor["type"] in ("node", "socket") for ancestor in ancestors) or (
        bool(ancestors)
        and ancestors[-1]["type"] == "slot"
        and all(item["type"] in _PART_TYPES for item in siblings)
    )


def add_comparison(rng, entries):
    """Compare a property of one of `entries` with that of another, or of itself."""
    items = [
        item
        for item, _, _ in entries
        if item["type"] != "slot" and "thread" not in (item.get("unit"), item.get("per"))
    ]
    pairs = [
        (item, other)
        for item in items
        for other in items
        if not (item["type"] in POOL_TYPES and other["type"] in POOL_TYPES)
    ]
    if pairs:
        item, other = rng.choice(pairs)
        label = other.setdefault("label", f"c{next(i for i, x in enumerate(items) if x is other)}")
        key = "numa"
        if item["type"] == other["type"] and rng.random() < 0.4:
            key = {"node": "arch", "gpu": "model", "core": "fast"}.get(item["type"], key)
        comparison = f"{key} {rng.choice(['=', '=', '!='])} {label}.{key}"
        item["where"] = f"({item['where']}) and {comparison}" if "where" in item else comparison


def add_node_condition(rng, entries):
    """Require the matches of a node request to be contiguous, or some to pass a filter."""
    if entries := [entry for entry in entries if entry.item["type"] == "node"]:
        item, _, ancestors = rng.choice(entries)
        counts = [str(each.get("count", 1)) for each in (*ancestors, item)]
        counts = list(dropwhile("1".__eq__, counts))
        # A range that is matched several times needs a total to go with `at-least`.
        if ("total" in item or all(map(str.isdigit, counts[1:]))) and rng.random() < 0.6:
            condition = rng.choice(["arch = arm", "name in node[1-2]", "watts < 200"])
            item["at-least"] = [{"count": rng.choice([1, 2]), "where": condition}]
        else:
            item["contiguous"] = True


def _is_compared(item, entries):
    pattern = r"= (\w+)\.[a-z]"
    labels = re.findall(pattern, " ".join(entry.item.get("where", "") for entry in entries))
    return item.get("label") in labels or bool(re.search(pattern, item.get("where", "")))


def add_whole_pool(rng, entries):
    """Make one of the memory requests among `entries` take all that it reaches."""
    if entries := [
        entry
        for entry in entries
        if entry.item["type"] == "memory"
        and "per" not in entry.item
        and not _is_compared(entry.item, entries)
        and _is_confined_to_node(entry)
    ]:
        item = rng.choice(entries).item
        item["count"] = "all"
        for key in ("unit", "split", "name"):
            item.pop(key, None)
