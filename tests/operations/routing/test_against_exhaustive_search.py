"""Compares routes on random meshes with an enumeration of all walks, which shares no code."""

import os
import random
from collections import Counter
from itertools import combinations, pairwise, product
from math import inf

import pytest

from graphmatch import Job

MESH_COUNT = int(os.environ.get("GRAPHMATCH_CAMPAIGN", 240)) // 30


class Mesh:
    """Sites with 0 to 2 nodes. `free_cores` and `free_bandwidths` follow the booked jobs."""

    def __init__(self, rng):
        self.sites = [f"s{index}" for index in range(rng.randint(3, 5))]
        self.free_cores = {
            (site, f"{site}n{index}"): rng.randint(2, 6)
            for site in self.sites
            for index in range(rng.choice([0, 1, 1, 2]))
        } or {("s0", "s0n0"): 4}
        self.trusted = {site for site in self.sites if rng.random() < 0.6} or {"s0"}
        pairs = list(combinations(self.sites, 2))
        pairs = rng.sample(pairs, min(len(pairs), len(self.sites) + rng.randint(-1, 1)))
        self.links = [(*pair, rng.randint(3, 16), rng.randint(0, 5)) for pair in pairs]
        self.latencies, self.free_bandwidths = {}, {}
        for first, second, size, latency in self.links:
            for direction in ((first, second), (second, first)):
                self.latencies[direction], self.free_bandwidths[direction] = latency, size
        self.ends = sorted({site for site, _ in self.latencies})

    def describe(self):
        resources = [
            {
                "type": "site",
                "name": site,
                "properties": {"trusted": site in self.trusted},
                "contains": [
                    {"type": "node", "name": node, "contains": [{"type": "core", "count": count}]}
                    for (parent, node), count in self.free_cores.items()
                    if parent == site
                ],
            }
            for site in self.sites
        ]
        network = [
            {"between": [first, second], "bandwidth": f"{size} Gbit/s", "latency": f"{latency}ms"}
            for first, second, size, latency in self.links
        ]
        return {"resources": resources, "network": network}

    def apply(self, job, sign):
        for hold in job.holds:
            if hold.type == "core":
                self.free_cores[tuple(hold.path.split("/")[1:3])] -= sign
        for hop in (hop for route in job.routes for hop in route["hops"]):
            self.free_bandwidths[hop["from"], hop["to"]] -= sign * hop["bandwidth"]
        assert min([*self.free_cores.values(), *self.free_bandwidths.values()]) >= 0

    def iter_paths(self, path, target):
        if path[-1] == target:
            yield list(pairwise(path))
            return
        for source, site in self.latencies:
            if source == path[-1] and site not in path:
                yield from self.iter_paths([*path, site], target)

    def list_options(self, route):
        """Return the latency and the use of each walk. A cycle within one leg never helps."""
        options = []
        node_choices = [
            [n for n in self.free_cores if "where" not in stage or n[0] in self.trusted]
            for stage in route["stages"]
        ]
        bandwidths = [int(route["bandwidth"].split()[0])]
        for stage in route["stages"]:
            own = stage.get("bandwidth")
            bandwidths.append(int(own.split()[0]) if own else bandwidths[-1])
        for nodes in product(*node_choices):
            stops = [route["from"], *(site for site, _ in nodes), route["to"]]
            legs = [list(self.iter_paths([a], b)) for a, b in pairwise(stops)]
            for paths in product(*legs):
                use = Counter()
                for node, stage in zip(nodes, route["stages"], strict=True):
                    use[node] += stage["rspec"]["count"]
                for path, bandwidth in zip(paths, bandwidths, strict=True):
                    use.update(dict.fromkeys(path, bandwidth))
                latency = sum(self.latencies[hop] for path in paths for hop in path)
                if (
                    self.has_room(use)
                    and sum(map(len, paths)) <= route.get("max-hops", inf)
                    and latency <= float(route.get("max-latency", "infms")[:-2])
                ):
                    options.append((latency, use))
        return sorted(options, key=lambda option: option[0])

    def has_room(self, use):
        free = self.free_cores | self.free_bandwidths
        return all(amount <= free[key] for key, amount in use.items())

    def find_lowest_latency(self, routes):
        first, second = [*map(self.list_options, routes), [(0, Counter())]][:2]
        lowest = inf
        for latency, use in first:
            for other_latency, other_use in second:
                if latency + other_latency >= lowest:
                    break
                if self.has_room(use + other_use):
                    lowest = latency + other_latency
        return lowest


def make_route(rng, mesh, max_stage_count):
    stages = [
        {"rspec": {"type": "Core", "count": rng.randint(1, 3)}}
        | ({"bandwidth": f"{rng.randint(1, 5)} Gbit/s"} if rng.random() < 0.6 else {})
        | ({"where": "trusted"} if rng.random() < 0.3 else {})
        for _ in range(rng.randint(0, max_stage_count))
    ]
    source, target = rng.choices(mesh.ends, k=2) if stages else rng.sample(mesh.ends, 2)
    route = {"from": source, "to": target, "bandwidth": f"{rng.randint(1, 5)} Gbit/s"}
    if rng.random() < 0.25:
        route["max-hops"] = rng.randint(1, 4)
    if rng.random() < 0.2:
        route["max-latency"] = f"{rng.randint(2, 14)}ms"
    return route | {"stages": stages}


@pytest.mark.timeout(0 if "GRAPHMATCH_CAMPAIGN" in os.environ else 300)
def test_verdict_and_latency_equal_an_exhaustive_search(cluster):
    counts = Counter()
    for seed in range(MESH_COUNT):
        rng, jobs = random.Random(seed), []
        mesh, idle_mesh = Mesh(rng), Mesh(random.Random(seed))
        cluster.reset()
        cluster.load(mesh.describe())
        for _ in range(30):
            if jobs and rng.random() < 0.45:
                mesh.apply(cluster.release(jobs.pop(rng.randrange(len(jobs)))), -1)
            route_count = rng.choice([1, 1, 2])
            routes = [make_route(rng, mesh, 3 // route_count) for _ in range(route_count)]
            expected = mesh.find_lowest_latency(routes)
            (result,) = cluster.allocate_many([{"routes": routes}])
            if not isinstance(result, Job):
                reason = "busy" if idle_mesh.find_lowest_latency(routes) < inf else "impossible"
                assert (expected, result.reason) == (inf, reason), (seed, routes)
                assert "limit" not in result.shortfall.summary
                counts[reason] += 1
                continue
            assert sum(r["latency"] for r in result.routes) == pytest.approx(expected / 1000)
            assert "may_be_longer" not in result.routes[0]
            mesh.apply(result, 1)
            jobs.append(result)
            links = [hop["link"] for route in result.routes for hop in route["hops"]]
            nodes = [slot.resources[0].rpartition("/")[0] for slot in result.slots]
            counts.update(
                {
                    "granted": 1,
                    "link passed twice": len(set(links)) < len(links),
                    "node shared": len(set(nodes)) < len(nodes),
                }
            )
        assert not cluster.check()
    print(dict(counts))
    assert len(+counts) == 5, counts
