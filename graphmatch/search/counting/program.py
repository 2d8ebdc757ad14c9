"""Writes a request as an integer program over classes of nodes."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from graphmatch.model.anchors import ResourceRef
from graphmatch.model.plans import PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.counting.comparison_rows import ComparedValue, add_comparison_rows
from graphmatch.search.counting.contexts import Context, get_role, list_allowed_counts
from graphmatch.search.counting.items import WHOLE, Item
from graphmatch.search.counting.node_classes import Access, NodeClass, Supply, find_supply
from graphmatch.search.counting.patterns import Pattern
from graphmatch.search.linear_program import LinearProgram
from graphmatch.search.pool_allocator import TOLERANCE, PoolLimit

type Terms = dict[int, float]  # a weight for each variable


class CountingProgram:
    """The program for `classes`, each with the patterns that `select_patterns` returns for it."""

    def __init__(
        self,
        search: BacktrackingSearch,
        contexts: Sequence[Context],
        items: Sequence[Item],
        classes: Sequence[NodeClass],
        select_patterns: Callable[[NodeClass], Sequence[Pattern]],
    ) -> None:
        self._search, self._items = search, items
        self.program = program = LinearProgram(search.candidates.spend)
        # The variables: how many matches a context has; how many nodes of a class get a pattern;
        # how many matches of a bundle they take in one context; and how many of each other item.
        self.context_variables = {
            context: program.add_variable(context.maximum, cost=bool(context.match.anchor))
            for context in contexts
        }
        program.group_variables += self.context_variables.values()
        self.pattern_variables: dict[NodeClass, dict[Pattern, int]] = {}
        self.access_variables: dict[NodeClass, dict[Access, int]] = {}
        self.item_variables: dict[tuple[NodeClass, Item], int] = {}
        self._matches: dict[tuple[PlanNode, Context], Terms] = defaultdict(dict)
        self._totals: dict[PlanNode, Terms] = {counted: {} for counted in search.root.shares}
        self._demands: dict[Supply, Terms] = defaultdict(dict)
        self._compared: list[tuple[ComparedValue, int, float]] = []
        self._root_variable = self.context_variables[contexts[0]]
        program.add_row({self._root_variable: 1}, 1, 1)
        for node_class in classes:
            self._add_class(node_class, select_patterns(node_class))
        for context in contexts:
            self._add_context(context)
        self._add_single_use_rows(contexts)
        for counted, terms in self._totals.items():
            self._add_count_rows(terms, search.root.shares[counted], self._root_variable)
        for item in items:
            if item.bundle in search.candidates.plan.conditional_nodes and not item.counted:
                self._add_condition_rows(item.bundle)
        add_comparison_rows(program, self._compared)
        self._add_pool_rows()
        if (power := search.candidates.plan.power) is not None:
            watts = {
                variable: node_class.watts
                for node_class, variables in self.pattern_variables.items()
                for variable in variables.values()
            }
            self._add_limit_row(watts, power)

    def _add_class(self, node_class: NodeClass, patterns: Sequence[Pattern]) -> None:
        program, node_count = self.program, len(node_class.nodes)
        variables = {each: program.add_variable(node_count, node_class.cost) for each in patterns}
        self.pattern_variables[node_class], self.access_variables[node_class] = variables, {}
        if len(variables) > 1:
            program.add_row(dict.fromkeys(variables.values(), 1), maximum=node_count)
        for index, item in enumerate(self._items):
            row: Terms = {
                variable: -pattern[index]
                for pattern, variable in variables.items()
                if pattern[index]
            }
            if not row:
                continue
            most = -min(row.values()) * node_count
            accesses = [access for access in node_class.accesses if access.bundle is item.bundle]
            if item.counted:
                variable = self.item_variables[node_class, item] = program.add_variable(most)
                row[variable] = 1
                self._add_item_terms(item, variable, accesses)
            else:
                for access in accesses:
                    variable = self._add_access(node_class, access, most)
                    row[variable] = 1
                    self._add_item_terms(item, variable, [access])
            # A pattern's other items depend on its exact number of matches of such a bundle.
            is_exact = item.bundle.analysis.share_bounds and not item.counted
            program.add_row(row, 0 if is_exact else -math.inf, 0)

    def _add_access(self, node_class: NodeClass, access: Access, most: float) -> int:
        """Add and return the variable for the matches, at most `most`, of `access`."""
        program, (bundle, context, _, link_targets, *_) = self.program, access
        variable = self.access_variables[node_class][access] = program.add_variable(most)
        self._matches[bundle, context][variable] = 1
        self._compared += [(value, variable, most) for value in access.compared_values]
        enclosing = context
        while enclosing.parent and not enclosing.match.anchor:
            enclosing = enclosing.parent
        # These rows are what keeps the relaxation from using all nodes of a fraction of a switch.
        # The row of the bundle's count implies them if that count is at most `most`.
        counts = list_allowed_counts(bundle, self._search.bounds)
        is_implied = enclosing is context and counts and counts[-1] <= min(most, WHOLE - 1)
        if enclosing.parent and not is_implied:
            program.add_row({variable: 1, self.context_variables[enclosing]: -most}, maximum=0)
        if bundle.type in NODE_TYPES and most > len(node_class.nodes):
            weights = {variable: 1, self.context_variables[context]: -len(node_class.nodes)}
            program.add_row(weights, maximum=0)
        for targets in link_targets:
            terms = {self.context_variables[target]: -most for target in targets}
            program.add_row(terms | {variable: 1}, maximum=0)
        return variable

    def _add_item_terms(self, item: Item, variable: int, accesses: Sequence[Access]) -> None:
        """Add what `variable` many of `item` contribute to totals and draw from pools."""
        for counted, terms in self._totals.items():
            if amount := item.matches.get(counted):
                terms[variable] = amount
        supplies: dict[PlanNode, Supply] = {}
        for access in accesses:
            for pool, supply in access.supplies:
                supplies[pool] = supplies.get(pool, frozenset()) | supply
        for pool, supply in supplies.items():
            if amount := item.amounts.get(pool):
                terms = self._demands[supply]
                terms[variable] = terms.get(variable, 0) + amount

    def _add_context(self, context: Context) -> None:
        search, variable = self._search, self.context_variables[context]
        if context.match.plan_node.total:
            self._totals[context.match.plan_node][variable] = 1
        for plan_node in context.match.plan_node.children:
            role = get_role(plan_node)
            if role == "pool" and not plan_node.analysis.is_in_nodes:
                terms = self._demands[find_supply(search, plan_node, context.match)]
                amount = search.bounds.get_requested_count(plan_node)
                terms[variable] = terms.get(variable, 0) + amount
            elif role in ("bundle", "group"):
                terms = self._matches[plan_node, context]
                for child in context.children.get(plan_node, ()):
                    terms[self.context_variables[child]] = 1
                    if not plan_node.is_slot and context.parent:
                        weights = {self.context_variables[child]: 1, variable: -1}
                        self.program.add_row(weights, maximum=0)
                self._add_count_rows(terms, list_allowed_counts(plan_node, search.bounds), variable)

    def _add_count_rows(self, terms: Terms, values: Sequence[int], parent_variable: int) -> None:
        """Make `terms` a sum of one of `values` for each match that `parent_variable` counts."""
        program = self.program
        if len(values) == 1 or (values and isinstance(values, range)):
            step = values[1] - values[0] if len(values) > 1 else 1
            weights = terms | {parent_variable: -values[0]}
            if step > 1:
                weights[program.add_variable()] = -step
            program.add_row(weights, 0, 0 if len(values) == 1 or step > 1 else math.inf)
            if len(values) > 1 and values[-1] < WHOLE:
                program.add_row(terms | {parent_variable: -values[-1]}, maximum=0)
        else:
            choices = {program.add_variable(): -value for value in values}
            program.add_row(terms | choices, 0, 0)
            program.add_row(dict.fromkeys(choices, 1) | {parent_variable: -1}, 0, 0)

    def _add_single_use_rows(self, contexts: Sequence[Context]) -> None:
        """Let each exclusive or distinct group be matched once, over all its contexts."""
        users: dict[ResourceRef | None, Terms] = defaultdict(dict)
        for context in contexts:
            if context.match.plan_node.is_exclusive or context.match.plan_node.distinct:
                users[context.match.parent_resource][self.context_variables[context]] = 1
        for terms in users.values():
            if len(terms) > 1:
                self.program.add_row(terms, maximum=1)

    def _add_condition_rows(self, bundle: PlanNode) -> None:
        """Give `bundle` enough nodes that pass each `at_least`, and all the nodes of its window."""
        variables = {
            variable: access
            for class_variables in self.access_variables.values()
            for access, variable in class_variables.items()
            if access.bundle is bundle
        }
        for index, (count, _) in enumerate(bundle.at_least):
            passing = [v for v, access in variables.items() if access.passed_minimums[index]]
            self.program.add_row(dict.fromkeys(passing, 1), minimum=count)
        window = self._search.candidates.windows.get(bundle, ())
        self.program.add_row(dict.fromkeys(variables, 1), minimum=len(window))

    def _add_pool_rows(self) -> None:
        """Bound the draws from each pool. A demand with several pools is split among them."""
        draws: dict[PoolLimit, Terms] = defaultdict(dict)
        split_limits: set[PoolLimit] = set()
        for supply, demand in self._demands.items():
            options = [sorted(limits, key=_get_limit_key) for limits in supply]
            options.sort(key=lambda limits: list(map(_get_limit_key, limits)))
            flows: list[Terms] = [demand]
            if len(options) != 1:
                variables = [self.program.add_variable(is_integer=False) for _ in options]
                self.program.add_row(demand | dict.fromkeys(variables, -1), 0, 0)
                flows = [{variable: 1} for variable in variables]
                split_limits.update(*supply)
            for limits, flow in zip(options, flows, strict=True):
                for limit in limits:
                    for variable, amount in flow.items():
                        draws[limit][variable] = draws[limit].get(variable, 0) + amount
        get_amount = self._search.candidates.pool_allocator.get_uncommitted_amount
        for limit, terms in draws.items():
            self._add_limit_row(terms, get_amount(limit), limit not in split_limits)

    def _add_limit_row(
        self, terms: Mapping[int, float], limit: float, is_integral: bool = True
    ) -> None:
        """Bound `terms` by `limit`. If their variables are integers, round `limit` down."""
        amounts = set(terms.values()) - {0}
        unit = max(amounts, default=1)
        if is_integral and len(amounts) > 1 and not any(amount % 1 for amount in amounts):
            unit = math.gcd(*map(int, amounts))
        maximum = (limit + TOLERANCE) / unit * (1 + TOLERANCE)
        if is_integral and not any(amount % unit for amount in amounts):
            maximum = math.floor(maximum)
        weights = {variable: amount / unit for variable, amount in terms.items() if amount}
        self.program.add_row(weights, maximum=maximum)


def _get_limit_key(limit: PoolLimit) -> tuple[object, ...]:
    """Return a sort key that does not depend on memory addresses, so that answers repeat."""
    anchor, part, view = limit
    return anchor.position, part, view.windows
