"""Every operation, mixed at random. GRAPHMATCH_EXAMPLES sets the number of runs."""

import io
import os
from math import inf
from random import Random

from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

from graphmatch import InputError, NoMatch
from graphmatch.jobspecs import read_request
from graphmatch.model.resources import is_within_path
from tests.operations.jobs.helpers import request_licenses, request_nodes, take_snapshot
from tests.reference import Reference

TICK = 10  # all times are multiples, so the reference can try every start
CORES = {"type": "Core", "count": 2}
POWERED = {"type": "Node", "contains": ["Core", {"type": "Power", "count": 4}]}
REQUESTS = [
    request_nodes(1),
    request_nodes(2),
    request_nodes(4),
    request_nodes(1, spares=1),
    request_nodes(1, **{"job-resources": request_licenses(3)}),
    request_nodes(
        1, **{"job-resources": request_licenses(3, phase={"offset": 10, "length": 10, "every": 20})}
    ),
    request_nodes(1, **{"job-resources": {"type": "Node", "phase": {"offset": -10}}}),
    {"rspec": {"type": "Node", "count": "1-3"}},
    {"rspec": "Rack"},
    {"rspec": request_licenses(2)},
    {"rspec": {"type": "Switch", "contains": {"type": "Node", "count": 2}}},
    {"tasks": 3, "rspec": "Core"},
    {"tasks": 2, "rspec": CORES, "spares": 1},
    {"tasks": 2, "rspec": ["Core", {"type": "Memory", "count": 3}]},
    {"tasks": 2, "rspec": POWERED},
]
PATHS = [
    "/rack0",
    "/rack1",
    *(f"/rack{n // 3}/node{n}{part}" for n in range(6) for part in ("", "", "/core0", "/memory0")),
    "/matlab",
    "/pdu0",
]
HOLDS_QUERY = """
MATCH (j:Job)-[h:HOLDS|HELD]->(r) WHERE j.kind IS NULL AND j.state <> 'reserved' AND h.phase IS NULL
RETURN j.id AS id, r.path AS path, h.amount AS amount, h.start AS start,
       CASE type(h) WHEN 'HELD' THEN h.end END AS end
"""

INTERVALS = range(TICK, 6 * TICK, TICK)
DURATIONS = [20, 30, 40, 60, 90, 0]
INDEXES = range(60)
OWNERS = [None, "ada", "ada", "bob"]
LIMITS = [None, {"node": 2}, {"core": 5}, {"license": 2, "rack": 1}, {"memory": 20, "power": 8}]
STEPS = []


def register_step(weight, **choices):
    """Add the decorated method to STEPS `weight` times, with its argument `choices`.

    Hypothesis favours the first values and a few rules, so one rule samples STEPS uniformly.
    """

    def register(method):
        STEPS.extend([(method, choices)] * weight)
        return method

    return register


def build_cluster_description(extra_nodes):
    parts = [{"type": "core", "count": 2}, {"type": "memory", "size": 8}]
    node = {"type": "node", "contains": parts}
    return {
        "resources": [
            {"type": "rack", "count": 2, "contains": [node | {"count": 3}]},
            *[node] * extra_nodes,
            {"type": "switch", "count": 2},
            {"type": "license", "name": "matlab", "size": 4},
            {"type": "power", "names": "pdu[0-1]", "size": 10},
            {"type": "power", "name": "feed", "size": 16},
        ],
        "links": [
            "(switch0)-[has-a]->(node[0,1,3])",
            "(switch1)-[has-a]->(node[2,4,5])",
            "(rack0)-[uses]->(pdu0)",
            "(rack1)-[uses]->(pdu1)",
            "(pdu[0-1])-[uses]->(feed)",
        ],
    }


def get_task_ranks(job):
    return sorted(rank for slot in job.slots for rank in slot.tasks)


class JobStateMachine(RuleBasedStateMachine):
    def __init__(self, cluster):
        super().__init__()
        cluster.reset()
        cluster.load(build_cluster_description(0))
        self.cluster, self.now = cluster, 0
        self.state = take_snapshot(cluster)
        self.resized = set()
        self.holds_by_time = {}  # the holds during each tick, by its start time
        self.run_operation(
            "allocate", request_nodes(2, 150, **{"job-resources": request_licenses(2)})
        )  # a parent job

    @property
    def live_jobs(self):
        return [job for job in self.state[0] if job.state != "released" and job.kind == "job"]

    def select_job(self, index, preferred_state=None):
        jobs = (
            [job for job in self.live_jobs if job.state == preferred_state]
            or self.live_jobs
            or self.state[0]
        )
        return jobs[index % len(jobs)] if jobs else None

    def run_operation(self, operation, *arguments, **options):
        """Return the result of `operation`, or None if it failed. Assert its invariants."""
        before = self.state
        try:
            result = getattr(self.cluster, operation)(*arguments, now=self.now, **options)
        except (NoMatch, InputError) as error:
            assert getattr(error, "reason", None) != "undecided"
            assert take_snapshot(self.cluster) == before
            return None
        self.state = jobs, events = take_snapshot(self.cluster)
        earlier = {job.id: job for job in before[0]}
        notified_job_ids = {event.job for event in events if event not in before[1]}
        assert notified_job_ids >= {job.id for job in jobs if job != earlier.get(job.id)}
        assert not hasattr(result, "holds") or result in jobs
        for event in events:
            if event.kind in ("grown", "shrunk", "extended"):
                self.resized.add(event.job)
            elif event.kind in ("started", "moved", "replaced") and event not in before[1]:
                self.assert_satisfies_request(next(job for job in jobs if job.id == event.job))
        return result

    def assert_satisfies_request(self, job):
        if job.request and not (job.parent or job.id in self.resized):
            request = read_request(job.request)
            if not (request.alternatives[0].spares or any(hold.during for hold in job.holds)):
                # Resources that the job kept may be down.
                faults = Reference(self.cluster.inventory()).find_faults(request, job)
                assert faults in ([], ["it is on something that is down"])

    def modify_job(self, operation, job, *arguments, **options):
        return job and self.run_operation(operation, job.id, *arguments, **options)

    def select_held_path(self, job, index):
        held = [path for slot in job.slots for path in slot.resources]
        held += [hold.path for hold in job.holds]
        held += [
            path for path in PATHS if any(is_within_path(held_path, path) for held_path in held)
        ]
        return held[index % len(held)]

    @rule(random=st.randoms(use_true_random=True))
    def run_random_step(self, random):
        method, choices = random.choice(STEPS)
        arguments = {name: random.choice(values) for name, values in choices.items()}
        note(f"{self.now}: {method.__name__} {arguments}")
        method(self, **arguments)

    @register_step(4, seconds=[TICK, TICK, 2 * TICK, 5 * TICK])
    def advance_time(self, seconds):
        self.holds_by_time[self.now] = {
            (job.id, hold.path, hold.amount)
            for job in self.live_jobs
            for hold in job.holds
            if job.state == "allocated" and not hold.during
        }
        self.now += seconds
        self.cluster.allocate_many([request_nodes(99)], now=self.now)  # expires due jobs
        self.state = take_snapshot(self.cluster)

    @register_step(3, request=REQUESTS, duration=DURATIONS, lease=[None, *INTERVALS], owner=OWNERS)
    def allocate(self, request, duration, lease, owner):
        self.run_operation("allocate", request | {"duration": duration}, lease=lease, owner=owner)

    @register_step(2, limits=LIMITS, owners=[["ada"], ["ada", "bob"]])
    def set_quota(self, limits, owners):
        if limits:
            self.cluster.set_quota(owners[-1], limits, owners)
        else:
            self.cluster.delete_quota(owners[-1])
        self.state = take_snapshot(self.cluster)

    @register_step(3, seed=range(10**6), backfill=["fcfs", "easy", "easy", 2], job=INDEXES)
    def schedule(self, seed, backfill, job):
        rng, release = Random(seed), [self.select_job(job)] if self.live_jobs else []
        orders = [
            self.cluster.order(request | {"duration": rng.choice(DURATIONS)}, owner=owner)
            for request, owner in zip(rng.sample(REQUESTS, 4), rng.sample(OWNERS, 4), strict=True)
        ]
        decisions = self.run_operation("schedule", orders, backfill=backfill, release=release)
        for order, decision in zip(orders, decisions, strict=True):
            assert decision.reason not in ("undecided", "deferred")
            if decision.job:
                assert decision.job in self.live_jobs
                self.assert_satisfies_request(decision.job)
            elif decision.estimated_start is not None:
                # Nothing that the pass started delays it.
                options = {"owner": order.owner, "dry_run": True, "now": self.now}
                earliest = self.cluster.reserve(order.request, **options)
                assert self.now <= earliest.start <= decision.estimated_start

    @register_step(
        4,
        request=REQUESTS[:2] + REQUESTS[7:],
        duration=[0, 0, 10, 20],
        parent=INDEXES,
        reserve=[False, True],
    )
    def allocate_nested(self, request, duration, parent, reserve):
        within = self.select_job(parent, "allocated")
        self.run_operation(
            "allocate", request | {"duration": duration}, within=within, reserve=reserve
        )

    @register_step(1, request=REQUESTS, duration=INTERVALS, delay=INTERVALS, owner=OWNERS)
    def reserve_at(self, request, duration, delay, owner):
        request = request | {"duration": duration}
        self.run_operation("reserve", request, start=self.now + delay, owner=owner)

    @register_step(
        3, request=[request for request in REQUESTS if "spares" not in request], duration=INTERVALS
    )
    def reserve_earliest(self, request, duration):
        request = request | {"duration": duration + TICK}
        reference = Reference(self.cluster.inventory(), self.state[0])
        parsed_request = read_request(request)
        last = max([self.now, *(job.end or 0 for job in reference.jobs)])
        starts = range(self.now, int(last) + 1, TICK)
        # A reservation assumes that overruns end immediately, so the reference ignores them.
        expected = next(
            (
                s
                for s in starts
                if reference.find_fitting_alternative(parsed_request, s, -1) is not None
            ),
            None,
        )
        fits_now = reference.find_fitting_alternative(parsed_request, self.now) is not None
        job = self.run_operation("reserve", request)
        assert (job and job.start) == expected
        assert not job or (job.state == "allocated") == fits_now

    @register_step(1, path=PATHS, delay=[0, 0, 20], duration=INTERVALS)
    def adopt(self, path, delay, duration):
        start = self.now + delay
        self.run_operation(
            "adopt",
            f"a{self.state[1][-1].id if self.state[1] else 0}",
            [path],
            start,
            start + duration,
        )

    @register_step(1, path=PATHS, delay=INTERVALS, duration=INTERVALS)
    def maintain(self, path, delay, duration):
        self.run_operation("maintain", path, self.now + delay, duration=duration)

    @register_step(2, job=INDEXES)
    def start(self, job):
        job = self.select_job(job, "reserved")
        if (started := self.modify_job("start", job)) and job.state == "reserved":
            assert (started.state, started.start) == ("allocated", self.now)

    @register_step(4, job=INDEXES)
    def release(self, job):
        self.modify_job("release", self.select_job(job))

    @register_step(1)
    def renew(self):
        self.modify_job(
            "renew", next((job for job in self.live_jobs if job.lease), self.select_job(0))
        )

    @register_step(2, job=INDEXES, seconds=INTERVALS)
    def extend(self, job, seconds):
        job = self.select_job(job)
        if longer := self.modify_job("extend", job, seconds):
            assert (longer.end, longer.slots) == (job.end + seconds, job.slots)

    @register_step(4, job=INDEXES, growth=[1] * 10 + [2] + REQUESTS)
    def grow(self, job, growth):
        job = self.select_job(job)
        if grown := self.modify_job("grow", job, growth):
            assert get_task_ranks(grown)[: len(get_task_ranks(job))] == get_task_ranks(job)
            assert len(set(get_task_ranks(grown))) == len(get_task_ranks(grown))
            for hold in job.holds:
                assert any(
                    is_within_path(hold.path, new.path) or is_within_path(new.path, hold.path)
                    for new in grown.holds
                )

    @register_step(3, job=INDEXES, path_index=INDEXES, final=[False, True])
    def shrink(self, job, path_index, final):
        if job := self.select_job(job, "allocated"):
            path = self.select_held_path(job, path_index)
            shrunk = self.modify_job("shrink", job, path, final=final)
            if shrunk and shrunk.state != "released":
                assert not any(is_within_path(hold.path, path) for hold in shrunk.holds)
                assert set(get_task_ranks(shrunk)) <= set(get_task_ranks(job))

    @register_step(4, job=INDEXES, path_index=INDEXES)
    def replace(self, job, path_index):
        if job := self.select_job(job):
            path = self.select_held_path(job, path_index)
            if changed := self.modify_job("replace", job, path):
                assert not any(is_within_path(hold.path, path) for hold in changed.holds)
                assert get_task_ranks(changed) == get_task_ranks(job)
                assert [len(s.tasks) for s in changed.slots] == [len(s.tasks) for s in job.slots]

    @register_step(3, path=PATHS, status=["down", "drained", "up", "up"])
    def set_status(self, path, status):
        change = self.run_operation("set_status", PATHS if status == "up" else path, status)
        for job in self.live_jobs if status != "up" else ():
            if any(is_within_path(hold.path, path) for hold in job.holds if not hold.during):
                assert job.id in (change.hit if job.state == "allocated" else change.stuck)

    @register_step(2, operation=["load", "prune", "restore"], extra=[0, 1])
    def run_admin_operation(self, operation, extra):
        live_jobs, quotas = self.live_jobs, self.cluster.quotas()
        if operation == "prune":
            self.cluster.prune(3 * TICK, now=self.now)
            self.holds_by_time = {
                at: held for at, held in self.holds_by_time.items() if at >= self.now - 3 * TICK
            }
        elif operation == "load":
            try:
                self.cluster.load(build_cluster_description(extra))
            except InputError:
                assert any("node6" in hold.path for job in self.state[0] for hold in job.holds)
        else:
            backup = io.BytesIO()
            self.cluster.export_backup(backup)
            self.cluster.import_backup(io.BytesIO(backup.getvalue()), replace=True)
        self.state = take_snapshot(self.cluster)
        assert (self.live_jobs, self.cluster.quotas()) == (live_jobs, quotas)

    @invariant()
    def check_graph(self):
        assert self.cluster.check() == []

    def teardown(self):
        holds = self.cluster.query(HOLDS_QUERY)
        for timestamp, expected in self.holds_by_time.items():
            assert expected == {
                (hold["id"], hold["path"], hold["amount"])
                for hold in holds
                if hold["start"] <= timestamp < (inf if hold["end"] is None else hold["end"])
            }


def test_random_operations_keep_the_stored_state_consistent(cluster):
    limits = settings(
        max_examples=int(os.environ.get("GRAPHMATCH_EXAMPLES", 5)),
        stateful_step_count=50,
        phases=[Phase.generate],  # shrinking would take hours on a real database
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: JobStateMachine(cluster), settings=limits)
