"""A job's routes: drawn as text, and as a list of hops for a network controller."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphmatch.model.errors import format_name_list
from graphmatch.model.jobs import Job, Slot
from graphmatch.model.routes import format_latency
from graphmatch.writers.text import escape_unprintable

_MAX_LISTED_RESOURCES = 8


def build_route_document(job: Job) -> dict[str, Any]:
    """Return the routes of `job`, with the tasks and resources of each stage in its hop."""

    def describe_stages(route: Mapping[str, Any], indexes: Sequence[int]) -> list[dict[str, Any]]:
        return [
            {
                **stage,
                "tasks": [rank for slot in slots for rank in slot.tasks],
                "resources": [path for slot in slots for path in slot.resources],
            }
            for stage, slots in _iter_stage_slots(job, route, indexes)
        ]

    routes = [
        {
            **{key: value for key, value in route.items() if key not in ("stages", "visits")},
            "hops": [
                {**hop, "stages": describe_stages(route, hop["stages"])} for hop in route["hops"]
            ],
            "final_stages": describe_stages(route, route["final_stages"]),
        }
        for route in job.routes
    ]
    return {"job": job.id, "start": job.start, "end": job.end, "routes": routes}


def draw_routes(job: Job) -> Iterator[str]:
    """Yield the lines that show each route of `job` from top to bottom."""
    for route in job.routes:
        name = f" {route['name']}" if "name" in route else ""
        caveat = ", perhaps not the lowest" if "may_be_longer" in route else ""
        lines = [f"Route{name}: {format_latency(route['latency'])}{caveat}"]
        for hop in route["hops"]:
            lines += _draw_site(job, route, hop["from"], hop["stages"])
            lines.append(
                f"  ↓ {hop['bandwidth']:g} {route['unit']}, {format_latency(hop['latency'])}"
            )
        lines += _draw_site(job, route, route["to"], route["final_stages"])
        yield from map(escape_unprintable, ["", *lines])


def _draw_site(job: Job, route: Mapping[str, Any], name: str, indexes: Sequence[int]) -> list[str]:
    lines = [f"  {name}"]
    for stage, slots in _iter_stage_slots(job, route, indexes):
        paths = [path for slot in slots for path in slot.resources]
        names = [path.removeprefix(stage["at"] + "/") for path in paths]
        lines.append(f"      {stage['label']}: {format_name_list(names, _MAX_LISTED_RESOURCES)}")
    return lines


def _iter_stage_slots(
    job: Job, route: Mapping[str, Any], indexes: Sequence[int]
) -> Iterator[tuple[Mapping[str, Any], list[Slot]]]:
    for stage in (route["stages"][index] for index in indexes):
        yield stage, [slot for slot in job.slots if slot.label == stage["label"]]
