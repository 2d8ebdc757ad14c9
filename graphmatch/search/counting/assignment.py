"""Turns a solution of the program into matches, which the search checks one by one."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.counting.contexts import Context, get_role, list_allowed_counts
from graphmatch.search.counting.items import Item
from graphmatch.search.counting.node_classes import NodeClass
from graphmatch.search.counting.program import CountingProgram
from graphmatch.search.division import clip_values
from graphmatch.search.goals import SearchGoal
from graphmatch.search.state import Match


class AssignmentError(Exception):
    """The solution relies on something that the program omits, and cannot be matched."""


@dataclass(eq=False)
class _NodeLoad:
    """The items on one node. `limits` is the node's pattern."""

    node: Anchor
    node_class: NodeClass
    limits: dict[Item, int]
    counts: Counter[Item] = field(default_factory=Counter)


class Assignment:
    """Adds the matches of all groups to `search`, and lists the goals that remain."""

    def __init__(
        self,
        search: BacktrackingSearch,
        items: Sequence[Item],
        program: CountingProgram,
        values: Sequence[float],
    ) -> None:
        self._search, self._items, self._program = search, items, program
        self._values = [int(value) for value in values]
        self._base_items = {item.bundle: item for item in items if not item.counted}
        self._loads: dict[Anchor, _NodeLoad] = {}
        # One entry for each match of a bundle in a context.
        self._nodes: dict[tuple[PlanNode, Context], list[Anchor]] = defaultdict(list)
        self._parent_matches: dict[Anchor, Counter[tuple[PlanNode, Match]]] = defaultdict(Counter)
        self.other_goals: list[SearchGoal] = []  # for pools, and what the program omits
        for node_class in program.pattern_variables:
            self._assign_class(node_class)
        for item in items:
            if item.counted:
                self._divide_item(item)

    def add_groups(self, context: Context, matches: Sequence[Match]) -> None:
        """Add the groups below `matches`, which are those of `context`, and deal out its nodes."""
        search = self._search
        for plan_node in context.match.plan_node.children:
            role = get_role(plan_node)
            if role == "group":
                self._add_child_groups(plan_node, context, matches)
            elif role == "bundle":
                for match, node in self._deal(plan_node, self._nodes[plan_node, context], matches):
                    self._parent_matches[node][plan_node, match] += 1
            else:
                count = search.bounds.get_requested_count(plan_node)
                goals = [SearchGoal(plan_node, match, count) for match in matches]
                if not plan_node.analysis.is_constraint_target:
                    self.other_goals += goals
                elif not search.run_part(goals, backtrack=False):
                    raise AssignmentError

    def iter_node_goals(self) -> Iterator[list[SearchGoal]]:
        """Yield the goals of each node, which are confined to it."""
        indexes = {bundle: index for index, bundle in enumerate(self._base_items)}
        for node, counts in self._parent_matches.items():
            goals = []
            load = self._loads[node]
            for (bundle, match), count in sorted(counts.items(), key=lambda e: indexes[e[0][0]]):
                if bundle.analysis.share_bounds:
                    shares = self._take_shares(load, bundle, count)
                    goal = self._search.make_divided_goal(bundle, match, shares, (count,))
                    goals.append(goal._replace(anchor=node))
                else:
                    goals.append(SearchGoal(bundle, match, count, anchor=node))
            yield goals

    def _assign_class(self, node_class: NodeClass) -> None:
        """Give the first nodes of `node_class` their patterns, and fill these with its matches."""
        values, nodes = self._values, iter(node_class.nodes)
        loads = [
            _NodeLoad(next(nodes), node_class, dict(zip(self._items, pattern, strict=True)))
            for pattern, variable in self._program.pattern_variables[node_class].items()
            for _ in range(values[variable])
        ]
        self._loads |= {load.node: load for load in loads}
        for access, variable in self._program.access_variables[node_class].items():
            item, remaining = self._base_items[access.bundle], values[variable]
            for load in loads if remaining else ():
                count = min(remaining, load.limits[item] - load.counts[item])
                self._nodes[access.bundle, access.context] += [load.node] * count
                load.counts[item] += count
                remaining -= count

    def _divide_item(self, item: Item) -> None:
        """Divide the further matches of a total as evenly as the nodes' patterns allow.

        If they draw on shared pools, the nodes of each class keep the amount of the solution.
        """
        groups: dict[NodeClass | None, list[_NodeLoad]] = defaultdict(list)
        amounts: Counter[NodeClass | None] = Counter()
        for load in self._loads.values():
            groups[load.node_class if item.outside_pools else None].append(load)
        for (node_class, other), variable in self._program.item_variables.items():
            if other is item:
                amounts[node_class if item.outside_pools else None] += self._values[variable]
        for key, loads in groups.items():
            heap = [(0, index) for index, load in enumerate(loads) if load.limits[item]]
            for _ in range(amounts[key]):
                count, index = heapq.heappop(heap)
                loads[index].counts[item] = count + 1
                if count + 1 < loads[index].limits[item]:
                    heapq.heappush(heap, (count + 1, index))

    def _take_shares(
        self, load: _NodeLoad, bundle: PlanNode, count: int
    ) -> Mapping[PlanNode, Sequence[int]]:
        """Remove `count` matches of `bundle` from `load`, and return their shares of the totals."""
        base_count = load.counts[self._base_items[bundle]]
        taken = {
            item: -(-load.counts[item] * count // base_count)
            for item in self._items
            if item.bundle is bundle
        }
        load.counts.subtract(taken)
        return {
            counted: (sum(number * item.matches.get(counted, 0) for item, number in taken.items()),)
            for counted in bundle.analysis.share_bounds
        }

    def _add_child_groups(
        self, plan_node: PlanNode, context: Context, matches: Sequence[Match]
    ) -> None:
        candidates, recorder = self._search.candidates, self._search.recorder
        entries = [
            child
            for child in context.children[plan_node]
            for _ in range(self._values[self._program.context_variables[child]])
        ]
        child_matches: dict[Context, list[Match]] = defaultdict(list)
        pairs = list(self._deal(plan_node, entries, matches))
        if not plan_node.is_slot and len(set(pairs)) < len(pairs):
            raise AssignmentError
        for parent_match, child in pairs:
            anchor, mask = child.match.anchor, child.match.mask
            if anchor and not candidates.get_parts(plan_node, parent_match, anchor) & mask:
                raise AssignmentError
            child_matches[child].append(
                candidates.create_match(plan_node, parent_match, anchor, mask)
            )
            if not recorder.add_match(child_matches[child][-1]):
                raise AssignmentError
        for child, each in child_matches.items():
            self.add_groups(child, each)

    def _deal[T](
        self, plan_node: PlanNode, entries: Sequence[T], matches: Sequence[Match]
    ) -> Iterable[tuple[Match, T]]:
        """Pair each of `entries`, which stand for matches of `plan_node`, with a parent match."""
        values = list_allowed_counts(plan_node, self._search.bounds)
        counts = _split_count(len(entries), len(matches), values)
        parents = [
            (match, index) for match, n in zip(matches, counts, strict=True) for index in range(n)
        ]
        if not (plan_node.is_slot or plan_node.is_exclusive or plan_node.distinct):
            # Equal entries are adjacent, and must go to different parents.
            parents.sort(key=lambda parent: parent[1])
        return zip((match for match, _ in parents), entries, strict=True)


def _split_count(total: int, part_count: int, values: Sequence[int]) -> list[int]:
    """Return `part_count` of the ascending `values`, nearly equal, that add up to `total`."""
    counts = []
    for remaining_count in range(part_count, 0, -1):
        allowed = clip_values(values, -(-total // remaining_count), total)
        if not allowed:
            raise AssignmentError
        counts.append(allowed[0])
        total -= allowed[0]
    if total:
        raise AssignmentError
    return counts
