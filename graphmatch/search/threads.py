"""Takes hardware threads from cores. The matches of one plan node share cores, unless distinct."""

from collections.abc import Callable, Iterator

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.pool_allocator import ROUNDING_FACTOR
from graphmatch.search.state import Match


def count_threads(plan_node: PlanNode, anchor: Anchor, cores: int) -> int:
    """Return how many threads the cores in the mask `cores` can give to `plan_node`."""
    return sum(
        min(threads, plan_node.threads_per_core) * (cores & mask).bit_count()
        for threads, mask in anchor.blueprint.cores_by_threads.items()
    )


def get_core_threads(plan_node: PlanNode, anchor: Anchor) -> int | None:
    """Return how many threads each core of `anchor` gives to `plan_node`; None if they differ."""
    if len(anchor.blueprint.cores_by_threads) == 1:
        return min(*anchor.blueprint.cores_by_threads, plan_node.threads_per_core)
    counts = {min(count, plan_node.threads_per_core) for count in anchor.blueprint.cores_by_threads}
    return counts.pop() if len(counts) == 1 else None


def count_thread_fits(
    candidates: Candidates, plan_node: PlanNode, parent_match: Match, count: int, limit: int
) -> int:
    """Return an upper bound, at most `limit`, on how often `count` threads fit `parent_match`."""
    source = ThreadSource(candidates, plan_node, parent_match)
    return source.count_fits(candidates, parent_match, count, limit)


class ThreadSource:
    """The cores that can give threads to `plan_node` below `parent_match`, in the current state."""

    def __init__(self, candidates: Candidates, plan_node: PlanNode, parent_match: Match) -> None:
        self._state, self._plan_node = candidates.state, plan_node
        container = parent_match.scope or parent_match.parent_resource
        assert container
        anchor = self.anchor = container[0]
        reach = anchor.blueprint.subtree_masks[container[1]]
        self.free_cores = candidates.get_parts(plan_node, parent_match, anchor)
        self.core_threads = get_core_threads(plan_node, anchor)
        entries = self._state.open_cores.get(anchor, ())
        self._open_cores = {
            part: unused
            for holder, part, unused in entries
            if holder is plan_node and reach >> part & 1
        }
        self._other_open_cores = [entry for entry in entries if entry[1] not in self._open_cores]
        self.open_threads = sum(self._open_cores.values())
        # The threads of cores that the job has lost, whose pools it still holds.
        self.prepaid_threads: int = self._state.annotations.get((plan_node, anchor), 0)

    def count_fits(
        self, candidates: Candidates, parent_match: Match, count: int, limit: int
    ) -> int:
        """Like `count_thread_fits`, for the arguments with which this source was created."""
        plan_node, get_amount = self._plan_node, candidates.pool_allocator.get_available_amount
        candidates.spend(1)
        new_threads = count_threads(plan_node, self.anchor, self.free_cores)
        core_threads = self.core_threads or 1
        for pool in plan_node.thread_pools:
            available = get_amount(pool, candidates.get_pools(pool, parent_match)) * ROUNDING_FACTOR
            affordable = available / (pool.count.min * pool.unit_scale) + self.prepaid_threads
            if affordable < new_threads:
                new_threads = int(max(0, affordable) // core_threads) * core_threads
        if plan_node.distinct:
            count += -count % core_threads
        return min(limit, (new_threads + self.open_threads) // count)

    def iter_new_cores(
        self,
        count: int,
        select_cores: Callable[[int, int], int],
        iter_subsets: Callable[[int, int], Iterator[int]],
    ) -> Iterator[int]:
        """Yield each mask of free cores that completes `count` threads with no core to spare.

        Both functions take a mask and a size. `select_cores` returns the preferred subset, and
        `iter_subsets` yields one of each kind.
        """
        plan_node, anchor = self._plan_node, self.anchor
        missing = count - self.open_threads
        if missing <= 0:
            yield 0
            return

        def is_minimal(cores: int) -> bool:
            surplus = count_threads(plan_node, anchor, cores) - missing
            return surplus >= 0 and all(
                surplus < min(threads, plan_node.threads_per_core)
                for threads, mask in anchor.blueprint.cores_by_threads.items()
                if cores & mask
            )

        fewest = -(-missing // plan_node.threads_per_core)
        sizes = range(fewest, min(missing, self.free_cores.bit_count()) + 1)
        if self.core_threads:
            yield from iter_subsets(self.free_cores, -(-missing // self.core_threads))
            return
        selections = (select_cores(self.free_cores, size) for size in sizes)
        if preferred := next(filter(is_minimal, selections), 0):
            yield preferred
        for size in sizes:
            for cores in iter_subsets(self.free_cores, size):
                if cores != preferred and is_minimal(cores):
                    yield cores

    def take_threads(self, parent_match: Match, count: int, new_cores: int) -> tuple[Match, int]:
        """Take `count` threads from the open cores, then from `new_cores`.

        Return a match below `parent_match`, which is not yet added, and the number of threads to
        debit pools for. This source then describes the new state.
        """
        state, plan_node, anchor = self._state, self._plan_node, self.anchor
        unused, new_threads = self._open_cores, 0
        for part in iter_bits(new_cores) if new_cores else ():
            unused[part] = self.core_threads or count_threads(plan_node, anchor, 1 << part)
            new_threads += unused[part]
        taken, mask = [], 0
        self.open_threads += new_threads - count
        for part, threads in list(unused.items()):
            taken.append((part, min(count, threads)))
            mask |= 1 << part
            if threads > count:
                unused[part] = threads - count
            else:
                del unused[part]
            if (count := count - threads) <= 0:
                break
        self.free_cores &= ~new_cores
        if plan_node.distinct:
            self._open_cores, self.open_threads = {}, 0
        else:
            opened = [(plan_node, part, threads) for part, threads in unused.items()]
            state.set_value(state.open_cores, anchor, (*self._other_open_cores, *opened))
        match = Match(plan_node, parent_match, anchor, mask)
        match.threads = tuple([threads for _, threads in sorted(taken)])
        if prepaid := min(new_threads, self.prepaid_threads):
            self.prepaid_threads -= prepaid
            state.set_value(state.annotations, (plan_node, anchor), self.prepaid_threads)
        return match, new_threads - prepaid


def restore_open_cores(candidates: Candidates) -> None:
    """Derive the open cores and the prepaid threads from matches that were restored."""
    state = candidates.state
    used: dict[tuple[PlanNode, Anchor], dict[int, int]] = {}
    debited: dict[tuple[PlanNode, Anchor], float] = {}
    for match in state.matches:
        plan_node = match.plan_node
        if plan_node.threads_per_core and match.anchor:
            threads_by_part = used.setdefault((plan_node, match.anchor), {})
            for part, threads in zip(iter_bits(match.mask), match.threads, strict=True):
                threads_by_part[part] = threads_by_part.get(part, 0) + threads
        elif plan_node.is_per_thread and (container := match.scope or match.parent_resource):
            key = (plan_node, container[0])
            debited[key] = debited.get(key, 0) + candidates.pool_allocator.debits[match].amount
    for (plan_node, anchor), threads_by_part in used.items():
        for part, threads in () if plan_node.distinct else threads_by_part.items():
            if (unused := count_threads(plan_node, anchor, 1 << part) - threads) > 0:
                entries = (*state.open_cores.get(anchor, ()), (plan_node, part, unused))
                state.set_value(state.open_cores, anchor, entries)
    holders = {pool: node for node in candidates.plan.nodes for pool in node.thread_pools[:1]}
    for (pool, anchor), amount in debited.items():
        if holder := holders.get(pool):
            cores = sum(1 << part for part in used.get((holder, anchor), ()))
            paid_threads = round(amount / (pool.count.min * pool.unit_scale))
            prepaid = paid_threads - count_threads(holder, anchor, cores)
            state.set_value(state.annotations, (holder, anchor), max(0, prepaid))
