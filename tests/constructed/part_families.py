"""Families that constrain the parts inside a node: hardware threads, and equal properties."""

from collections import Counter, defaultdict
from functools import cache
from math import ceil

from tests.constructed.cases import Case, draw_share, scale_counts
from tests.constructed.checks import check_holds, locate_slots


def construct_threads(site, rng):
    """One or two groups of tasks are counted in threads, with memory for each thread held."""
    thread_counts = rng.sample([1, 2, 3, 5], rng.randint(1, 2))  # of a task of each group
    memory_per_thread = rng.choice([0, 2, 4])

    def count_usable_cores(node):
        if not memory_per_thread:
            return node.free.cores
        return min(node.free.cores, node.free.memory // (memory_per_thread * node.kind.threads))

    @cache
    def list_fillings(core_count, threads_per_core):
        """Return the task counts by thread count, for each division of the cores."""
        splits = range(core_count + 1) if len(thread_counts) > 1 else [core_count]
        return [
            {
                thread_count: cores * threads_per_core // thread_count
                for thread_count, cores in zip(
                    thread_counts, (split, core_count - split), strict=False
                )
            }
            for split in splits
        ]

    placed_counts, bound = Counter(), 0
    for node in site.nodes:
        fillings = list_fillings(count_usable_cores(node), node.kind.threads)
        placed_counts.update(rng.choice(fillings))
        bound += max(map(_sum_products, fillings))
    counts = scale_counts(placed_counts, draw_share(rng))
    factor = (bound + 1) / _sum_products(placed_counts)

    def build_request(counts):
        memory = {"type": "memory", "count": memory_per_thread, "unit": "GiB", "per": "thread"}
        return {
            "task-groups": [
                {
                    "name": f"threads{thread_count}",
                    "tasks": count,
                    "rspec": [{"type": "core", "count": thread_count, "unit": "thread"}]
                    + [memory] * bool(memory_per_thread),
                }
                for thread_count, count in counts.items()
            ]
        }

    def check_job(job):
        slots_by_label = locate_slots(site, job)
        assert len(slots_by_label) == len(counts), "it has other slots"
        owned_paths, debits = [], Counter()
        for thread_count, count in counts.items():
            slots = slots_by_label[f"threads{thread_count}"]
            assert len(slots) == count, f"{len(slots)} tasks of {thread_count} threads"
            core_lists_by_node = defaultdict(list)
            for slot in slots:
                core_lists_by_node[slot.node].append(slot.paths_by_type["core"])
            for node, core_lists in core_lists_by_node.items():
                cores, threads_per_core = set().union(*core_lists), node.kind.threads
                assert len(cores) == ceil(len(core_lists) * thread_count / threads_per_core), (
                    f"{len(core_lists)} tasks have {len(cores)} cores of {node.path}"
                )
                assert can_assign_threads(core_lists, thread_count, threads_per_core), (
                    f"the cores of {node.path} have too few threads for their tasks"
                )
                owned_paths += cores
                debits[f"{node.path}/memory0"] += len(cores) * threads_per_core * memory_per_thread
        check_holds(job, owned_paths, debits)

    return Case(
        build_request(counts), build_request(scale_counts(placed_counts, factor)), check_job
    )


def _sum_products(counts_by_size):
    return sum(size * count for size, count in counts_by_size.items())


def can_assign_threads(core_lists, thread_count, threads_per_core):
    """Return whether each task can have `thread_count` threads, on exactly its listed cores."""
    listed_counts = Counter(core for cores in core_lists for core in cores)
    if max(listed_counts.values()) > threads_per_core or max(map(len, core_lists)) > thread_count:
        return False
    core_lists_by_thread = {}

    def assign_thread(cores, visited_threads):
        """Find an augmenting path among the threads beyond one for each listed core."""
        for core in cores:
            for index in range(listed_counts[core], threads_per_core):
                if (thread := (core, index)) not in visited_threads:
                    visited_threads.add(thread)
                    user = core_lists_by_thread.get(thread)
                    if user is None or assign_thread(user, visited_threads):
                        core_lists_by_thread[thread] = cores
                        return True
        return False

    return all(
        assign_thread(cores, set())
        for cores in core_lists
        for _ in range(thread_count - len(cores))
    )


def construct_part_comparisons(site, rng):
    """Each GPU has cores, and perhaps a NIC, in its NUMA domain; other tasks take what is left."""
    gpu_cores, other_cores, needs_nic = rng.randint(1, 4), rng.randint(1, 4), rng.random() < 0.5
    placed_counts = Counter()
    for node in site.nodes:
        gpu_task_count = sum(
            min(socket.gpus, socket.cores // gpu_cores, nic_count if needs_nic else socket.gpus)
            for socket, nic_count in zip(node.free_by_socket, node.free_nics_by_socket, strict=True)
        )
        remaining_cores = node.free.cores - gpu_task_count * gpu_cores
        placed_counts.update(other=remaining_cores // other_cores, local=gpu_task_count)
    counts = scale_counts(+placed_counts, draw_share(rng))
    part_counts = {
        "other": {"core": other_cores},
        "local": {"gpu": 1, "core": gpu_cores} | ({"nic": 1} if needs_nic else {}),
    }

    def build_request(counts):
        groups = []
        for label, count in counts.items():
            rspec = [{"type": key, "count": number} for key, number in part_counts[label].items()]
            if label == "local":
                rspec[0]["label"] = "device"
                rspec[1:] = [item | {"where": "numa = device.numa"} for item in rspec[1:]]
            groups.append({"name": label, "tasks": count, "rspec": rspec})
        return {"task-groups": groups}

    def check_job(job):
        slots_by_label = locate_slots(site, job)
        assert {label: len(slots) for label, slots in slots_by_label.items()} == counts, (
            "it has other numbers of tasks"
        )
        for label, slots in slots_by_label.items():
            for slot in slots:
                actual_counts = {key: len(paths) for key, paths in slot.paths_by_type.items()}
                assert actual_counts == part_counts[label], f"{label} has {actual_counts}"
        for slot in job.slots:
            domains = {site.resources[path].properties["numa"] for path in slot.resources}
            assert slot.label == "other" or len(domains) == 1, f"{slot.resources} span {domains}"
        check_holds(job, [path for slot in job.slots for path in slot.resources], Counter())

    # Every domain has as many GPU tasks as fit it.
    excessive_counts = counts | {"local": placed_counts["local"] + 1}
    return Case(build_request(counts), build_request(excessive_counts), check_job)
