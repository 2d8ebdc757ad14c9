"""The ranges of a request: which are maximized, and how `work` depends on them."""

from dataclasses import replace
from math import ceil

from graphmatch.model.counts import Count
from graphmatch.model.request import SLOT, iter_resource_requests


def list_totals(resource_request):
    """Return the totals at and below `resource_request`. It is divided if there are any."""
    return [item.total for item in iter_resource_requests([resource_request]) if item.total]


def convert_ranges_to_totals(alternative):
    """Return `alternative` with each undivided range at or above an `at-least` as a total."""

    def convert_request(item):
        has_minimum = any(each.at_least for each in iter_resource_requests([item]))
        if has_minimum and item.count.is_range and not list_totals(item):
            return replace(item, total=item.count)
        return replace(item, children=tuple(map(convert_request, item.children)))

    return replace(alternative, resources=tuple(map(convert_request, alternative.resources)))


def get_range(resource_request):
    """Return the total of `resource_request` if that is a range, or else its count."""
    total = resource_request.total
    return total if total and total.is_range else resource_request.count


def list_ranges(alternative):
    """Return the resource requests that have an entry in `Job.ranges`, in its order."""
    resource_requests = iter_resource_requests(alternative.resources)
    return [item for item in resource_requests if get_range(item).is_range]


def iter_outer_ranges(resource_requests, graph, is_outer=True):
    """Yield the requests whose `get_range` is maximized over the whole cluster.

    These have a range of totals, or an undivided range that is not below a range or inside a node.
    """
    for item in resource_requests:
        if (item.total and item.total.is_range) or (
            is_outer and item.count.is_range and not list_totals(item)
        ):
            yield item
        is_in_node = item.type != SLOT and any(map(graph.find_node, graph.paths_by_type[item.type]))
        targets = [link.target for link in item.links if not isinstance(link.target, str)]
        yield from iter_outer_ranges(
            [*item.children, *targets], graph, is_outer and not (item.count.is_range or is_in_node)
        )


def pin_ranges(alternative, values):
    """Return `alternative` with its first outer ranges fixed by `values`: (request, value) pairs.

    The first value turns `work` into a duration.
    """
    values_by_id = {id(resource_request): value for resource_request, value in values}

    def pin_request(resource_request):
        if isinstance(resource_request, str):
            return resource_request
        if value := values_by_id.get(id(resource_request)):
            field_name = "total" if resource_request.total else "count"
            # Spares and comparisons treat a count of exactly 1 differently from a range that is 1.
            is_single = value == 1 and not resource_request.total
            count = Count(1, 2, operand=2) if is_single else Count.exactly(value)
            resource_request = replace(resource_request, **{field_name: count})
        return replace(
            resource_request,
            children=tuple(map(pin_request, resource_request.children)),
            links=tuple(
                replace(link, target=pin_request(link.target)) for link in resource_request.links
            ),
        )

    if alternative.work:
        alternative = replace(
            alternative, work=None, duration=ceil(alternative.work / values[0][1])
        )
    return replace(alternative, resources=tuple(map(pin_request, alternative.resources)))


def list_fixed_duration_variants(alternative, graph):
    """Return `alternative`, or if it has `work`, one variant for each value of its range."""
    if not alternative.work:
        return [alternative]
    moldable_request = next(iter_outer_ranges(alternative.resources, graph))
    moldable_range = get_range(moldable_request)
    limit = moldable_range.max or len(graph.paths_by_type[moldable_request.type])
    return [
        pin_ranges(alternative, [(moldable_request, value)])
        for value in moldable_range.list_values_up_to(limit)
    ]
